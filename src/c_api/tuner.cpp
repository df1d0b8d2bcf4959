// The tuner, and what it returns.

#include <set>

#include "c_api/handles.hpp"
#include "common/guarded.hpp"

namespace clpulse::c_api {

struct TuningWithText {
  explicit TuningWithText(const Tuning& own) : tuning(own) {}
  const char* keep(std::string text) {
    return texts.lock()->insert(std::move(text)).first->c_str();
  }

  const Tuning tuning;
  Guarded<std::set<std::string>> texts;
};

}  // namespace clpulse::c_api

CLPULSE_HANDLE(tuner, clpulse::Tuner);
CLPULSE_HANDLE(tuning, clpulse::c_api::TuningWithText);

namespace clpulse::c_api {
namespace {

TuneOptions tune_options_of(const clpulse_tune_options& given) {
  TuneOptions options{.seed = given.seed,
                      .cache_folder = or_empty(given.cache_folder),
                      .retune = given.retune != CL_FALSE,
                      .look_up_only = given.look_up_only != CL_FALSE,
                      .defaults = or_empty(given.defaults)};
  if (given.max_tries != 0) options.max_tries = given.max_tries;
  if (given.max_seconds != 0) options.max_seconds = given.max_seconds;
  if (given.progress == nullptr) return options;
  options.progress = [callback = given.progress,
                      data = given.progress_data](const TuneProgress& now) {
    const clpulse_progress converted{sizeof converted, now.name.c_str(), now.tried,
                                     now.total,        now.fraction,     now.seconds,
                                     now.best.c_str(), now.best_ms,      now.finished};
    call_back("the progress callback", [&] { return callback(&converted, data); });
  };
  return options;
}

struct TuneCall {
  const Tuner& tuner;
  const clpulse_tune_request& request;
  Tuner::Shape shape;
  const Outputs& outputs;

  template <typename... Arguments>
  Tuning operator()(const Arguments&... arguments) const {
    return request.run != CL_FALSE ? tuner.run(request.queue, arguments...)
                                   : tuner.tune(request.queue, arguments...);
  }
};

cl_int tune_with(const char* name, clpulse_tuner tuner, const clpulse_tune_request* given,
                 clpulse_tuning* tuning, FunctionRef<Tuning(const TuneCall&)> body) {
  const auto call = [&] {
    const clpulse_tune_request request = read_struct(given, "the request");
    opencl(request.queue, "the request's queue", CL_INVALID_COMMAND_QUEUE);
    const auto shape = array(request.shape, request.shape_count, "the request's shape");
    return body(
        {*object_of(tuner), request, {shape.begin(), shape.end()}, *object_of(request.outputs)});
  };
  if (tuning == nullptr) return guarded(name, [&] { call(); });
  return create(name, tuning, [&] { return std::make_shared<TuningWithText>(call()); });
}

}  // namespace
}  // namespace clpulse::c_api

using namespace clpulse;
using namespace clpulse::c_api;

cl_int clpulse_progress_bar(const clpulse_progress* progress, void* /*data*/) {
  return guarded(__func__, [&] {
    size_of(progress, "the progress");
    progress_bar()({or_empty(progress->name), progress->tried, progress->total, progress->fraction,
                    progress->seconds, or_empty(progress->best), progress->best_ms,
                    progress->finished != CL_FALSE});
  });
}

cl_int clpulse_tuner_create(cl_device_id device, const clpulse_tune_options* options,
                            clpulse_tuner* tuner) {
  return create(__func__, tuner, [&] {
    return std::make_shared<Tuner>(
        opencl(device, "the device", CL_INVALID_DEVICE),
        options != nullptr ? tune_options_of(read_struct(options, "the options")) : TuneOptions());
  });
}

cl_int clpulse_tune_work_group(clpulse_tuner tuner, const clpulse_tune_request* request,
                               cl_kernel kernel, clpulse_tuning* tuning) {
  return tune_with(__func__, tuner, request, tuning, [&](const TuneCall& call) {
    return call(opencl(kernel, "the kernel", CL_INVALID_KERNEL),
                range_of(call.shape, "the global size"), call.outputs,
                range_of(call.request.default_size, "the default size"));
  });
}

cl_int clpulse_tune_space(clpulse_tuner tuner, const clpulse_tune_request* request,
                          clpulse_tunable tunable, clpulse_setup setup, void* data,
                          clpulse_tuning* tuning) {
  return tune_with(__func__, tuner, request, tuning, [&](const TuneCall& call) {
    required(setup, "the setup");
    const TunableKernel::Setup converted = [&](cl_kernel kernel,
                                               const Configuration& configuration) {
      clpulse_sizes global{};
      clpulse_sizes local = sizes_of(configuration.local());
      call_back("the setup",
                [&] { return setup(kernel, configuration.name().c_str(), &global, &local, data); });
      return Launch{range_of(global, "the global size"), range_of(local, "the work-group size")};
    };
    return call(*object_of(tunable), call.shape, converted, call.outputs);
  });
}

cl_int clpulse_tune_candidates(clpulse_tuner tuner, const clpulse_tune_request* request,
                               clpulse_candidates candidates, clpulse_tuning* tuning) {
  return tune_with(__func__, tuner, request, tuning, [&](const TuneCall& call) {
    return call(*object_of(candidates), call.shape, call.outputs);
  });
}

cl_int clpulse_tuner_release(clpulse_tuner tuner) { return release(__func__, tuner); }

cl_int clpulse_tuning_get(clpulse_tuning tuning, clpulse_tuning_info* info) {
  return guarded(__func__, [&] {
    const auto own = object_of(tuning);
    const Tuning& found = own->tuning;
    write_struct(
        info, "the info",
        {0, found.winner().name.c_str(), sizes_of(found.local()), found.trials().size(),
         found.benchmarked(), static_cast<clpulse_match>(found.match()), found.origin().c_str()});
  });
}

cl_int clpulse_tuning_trial(clpulse_tuning tuning, size_t index, clpulse_trial* trial) {
  return guarded(__func__, [&] {
    const auto own = object_of(tuning);
    const std::vector<Trial>& all = own->tuning.trials();
    if (index >= all.size())
      throw BadArgument("the tuning has only " + std::to_string(all.size()) + " trials");
    write_struct(
        trial, "the trial",
        {0, all[index].name.c_str(), all[index].time_ms.value_or(-1), all[index].failure.c_str()});
  });
}

cl_int clpulse_tuning_table(clpulse_tuning tuning, size_t rows, const char** text) {
  return guarded(__func__, [&] {
    const auto own = object_of(tuning);
    *required(text, "the place for the text") = own->keep(own->tuning.table(rows));
  });
}

cl_int clpulse_tuning_csv(clpulse_tuning tuning, const char** text) {
  return guarded(__func__, [&] {
    const auto own = object_of(tuning);
    *required(text, "the place for the text") = own->keep(own->tuning.csv());
  });
}

cl_int clpulse_tuning_release(clpulse_tuning tuning) { return release(__func__, tuning); }

cl_int clpulse_export_tunings(const char* file, const char* cache_folder, size_t* written) {
  return guarded(__func__, [&] {
    const std::size_t count = export_tunings(required(file, "the file"), or_empty(cache_folder));
    if (written != nullptr) *written = count;
  });
}

cl_int clpulse_import_tunings(const char* const* files, size_t count, const char* cache_folder,
                              size_t* added) {
  return guarded(__func__, [&] {
    std::vector<std::filesystem::path> paths;
    for (const char* file : array(files, count, "the files"))
      paths.emplace_back(required(file, "a file"));
    const std::size_t result = import_tunings(paths, or_empty(cache_folder));
    if (added != nullptr) *added = result;
  });
}
