#include "tune/problem.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <exception>
#include <list>

#include "cache/program_build.hpp"
#include "cache/program_key.hpp"
#include "runtime/info.hpp"
#include "tune/bad_argument.hpp"
#include "tune/rejection.hpp"

namespace clpulse::tune {
namespace {

using runtime::info;

/// The most recently used builds of a kernel, failed ones included. Points that differ only in
/// their work-group size share one.
class Builds {
 public:
  Builds(cl_device_id device, const KernelData& kernel) : device_(device), kernel_(kernel) {}

  cl_kernel get(cl_command_queue queue, std::size_t point) {
    constexpr std::size_t most_kept = 64;
    const std::string options = kernel_.options + kernel_.points.macros(point);
    const auto found = std::ranges::find(builds_, options, &Build::options);
    if (found != builds_.end()) {
      builds_.splice(builds_.begin(), builds_, found);
    } else {
      if (builds_.size() == most_kept) builds_.pop_back();
      builds_.push_front(build(queue, options));
    }
    if (builds_.front().error) std::rethrow_exception(builds_.front().error);
    return builds_.front().kernel.get();
  }

  Reading run(cl_command_queue queue, const TunableKernel::Setup& setup, std::size_t point) {
    constexpr int most_diagnoses = 8;  // Each costs two builds.
    cl_kernel built = get(queue, point);
    const Configuration configuration = kernel_.points.configuration(point);
    try {
      return time_kernel(queue, built, set_up(built, setup, configuration));
    } catch (const std::bad_alloc&) {
      throw;
    } catch (const std::exception& error) {
      const Rejected rejected = rejection_for(error);
      if (!is_argument_error(rejected.code)) throw;
      std::optional<std::string>& argument = builds_.front().bad_argument;
      if (!argument && ++diagnoses_ <= most_diagnoses) {
        argument =
            find_bad_argument(queue, {kernel_.source, kernel_.name, builds_.front().options},
                              rejected.code, [&](cl_kernel other) { setup(other, configuration); });
      }
      if (!argument || argument->empty()) throw;
      throw Rejected(fmt::format("{}: {}", *argument, rejected.what()), rejected.code);
    }
  }

 private:
  struct Build {
    std::string options;
    runtime::Owned<cl_kernel> kernel;
    std::exception_ptr error;
    std::optional<std::string> bad_argument;
  };

  Build build(cl_command_queue queue, const std::string& options) const try {
    const auto context = info<cl_context>(clGetCommandQueueInfo, queue, CL_QUEUE_CONTEXT);
    const auto program = runtime::compile(context, {&device_, 1}, kernel_.source, options);
    return {options, create_kernel(program.get(), kernel_.name)};
  } catch (const Error&) {
    return {options, nullptr, std::current_exception()};
  }

  cl_device_id device_;
  const KernelData& kernel_;
  std::list<Build> builds_;
  int diagnoses_ = 0;
};

bool can_launch(const store::Store& store, cl_command_queue queue, cl_device_id device,
                const KernelData& kernel, const TunableKernel::Setup& setup,
                std::size_t point) try {
  const auto context = info<cl_context>(clGetCommandQueueInfo, queue, CL_QUEUE_CONTEXT);
  const Program program = runtime::build_cached(store, context, {&device, 1}, kernel.source,
                                                kernel.options + kernel.points.macros(point));
  const auto built = create_kernel(program.get(), kernel.name);
  const Launch launch = set_up(built.get(), setup, kernel.points.configuration(point));
  return why_launch_does_not_fit(queue, built.get(), launch).empty();
} catch (const std::exception&) {
  return false;
}

std::optional<store::Key> key_if(bool storable, const store::Key& key) {
  return storable ? std::optional(key) : std::nullopt;
}

}  // namespace

runtime::Owned<cl_kernel> create_kernel(cl_program program, const std::string& name) {
  cl_int code = CL_SUCCESS;
  runtime::Owned<cl_kernel> kernel(clCreateKernel(program, name.c_str(), &code));
  runtime::check(code, "find the kernel " + name + " in its source");
  return kernel;
}

Launch set_up(cl_kernel kernel, const TunableKernel::Setup& setup,
              const Configuration& configuration) {
  Launch launch = setup(kernel, configuration);
  if (launch.local.dimensions() == 0) launch.local = configuration.local();
  return launch;
}

Problem work_group_problem(cl_device_id device, cl_kernel kernel, const Range& global,
                           const Range& default_size) {
  if (global.dimensions() == 0 || global[0] == 0 || global[1] == 0 || global[2] == 0) {
    throw Error(CL_INVALID_GLOBAL_WORK_SIZE,
                "the global size is empty, so there is nothing to tune");
  }
  const KernelIdentity identity = identify(kernel);
  Problem problem{.name = identity.name, .code = identity.key};
  const auto required = info<std::array<std::size_t, 3>>(clGetKernelWorkGroupInfo, kernel, device,
                                                         CL_KERNEL_COMPILE_WORK_GROUP_SIZE);
  if (required[0] != 0) {
    std::array<std::vector<std::size_t>, 3> only;
    for (std::size_t i = 0; i < global.dimensions(); ++i) only[i] = {required[i]};
    problem.points = std::make_shared<Points>(Space().work_group(only[0], only[1], only[2]));
  } else {
    problem.points = std::make_shared<Points>(Points::work_groups(
        global,
        runtime::info_list<std::size_t>(clGetDeviceInfo, device, CL_DEVICE_MAX_WORK_ITEM_SIZES),
        info<std::size_t>(clGetKernelWorkGroupInfo, kernel, device, CL_KERNEL_WORK_GROUP_SIZE)));
    problem.baseline = 0;
  }
  problem.key = key_if(identity.storable, identity.key + problem.points->key());
  problem.default_point = [=, points = problem.points]() -> std::size_t {
    if (default_size.dimensions() == 0) return 0;
    for (std::size_t point = 0; point < points->grid().size(); ++point) {
      if (points->configuration(point).local() == default_size) return point;
    }
    throw Error(CL_INVALID_WORK_GROUP_SIZE,
                fmt::format("the default work-group size {} does not divide the global size {}, or "
                            "does not fit the kernel",
                            range_text(default_size), range_text(global)));
  };
  problem.work.run = [=, points = problem.points](cl_command_queue queue, std::size_t point) {
    return time_kernel(queue, kernel, {global, points->configuration(point).local()});
  };
  return problem;
}

Problem space_problem(const store::Store& store, cl_device_id device, const KernelData& kernel,
                      const TunableKernel::Setup& setup) {
  // After an edit to a header, the compiler would read other code than the key stands for.
  const bool storable =
      kernel.source_key && kernel.source_key == runtime::source_key(kernel.source, kernel.options);
  const auto builds = std::make_shared<Builds>(device, kernel);
  return {
      .name = kernel.name,
      .key = key_if(storable, kernel.key),
      .code = store::KeyBuilder()
                  .add("source")
                  .add(kernel.name)
                  .add(kernel.source_key.value_or(kernel.source))
                  .key(),
      .points = {&kernel.points, [](const Points*) {}},
      .baseline = kernel.points.default_point(),
      .default_point = [&] { return kernel.points.default_point().value_or(0); },
      .is_valid =
          [&, device](cl_command_queue queue, std::size_t point) {
            return can_launch(store, queue, device, kernel, setup, point);
          },
      .work = {.build = [builds](cl_command_queue queue,
                                 std::size_t point) { builds->get(queue, point); },
               .run = [&, builds](cl_command_queue queue,
                                  std::size_t point) { return builds->run(queue, setup, point); }}};
}

Problem candidates_problem(const CandidatesData& candidates) {
  if (candidates.names.empty()) {
    throw Error(CL_INVALID_VALUE, candidates.name + " has no candidates; add at least one");
  }
  const auto run = [&](cl_command_queue queue, std::size_t point) {
    return time_operation(queue, candidates.operations[point]);
  };
  return {.name = candidates.name,
          .key = key_if(candidates.storable, candidates.key),
          .code = candidates.key,
          .points = std::make_shared<Points>(candidates.names),
          .baseline = 0,
          .work = {.run = run}};
}

}  // namespace clpulse::tune
