// The program cache and execution profiles.

#include "c_api/handles.hpp"

namespace clpulse::c_api {

struct QueueProfiler {
  Queue queue;
  std::unique_ptr<Profiler> profiler;
};

}  // namespace clpulse::c_api

CLPULSE_HANDLE(program, clpulse::Program, CL_INVALID_PROGRAM);
CLPULSE_HANDLE(profiler, clpulse::c_api::QueueProfiler);

namespace clpulse::c_api {
namespace {

clpulse_profile profile_of(const ProfileResult& result) {
  const ExecutionProfile& from = result.profile;
  return {0,
          from.compilation_cache_hit,
          from.compile_time_ms,
          from.compute_cycle_count,
          from.compute_time_ns,
          from.compute_and_transfer_time_ns,
          from.executable_size_in_bytes,
          from.profile_cache_hit,
          result.upload_time_ns,
          static_cast<clpulse_time_source>(result.source)};
}

KernelArgument argument_of(const clpulse_argument& given) {
  if (given.memory != nullptr)
    return opencl(given.memory, "an argument's memory", CL_INVALID_MEM_OBJECT);
  if (given.bytes == 0) return cl_mem{};
  return given.value != nullptr ? KernelArgument::bytes(given.value, given.bytes)
                                : KernelArgument::local(given.bytes);
}

cl_int run_profiler(const char* call, clpulse_profiler profiler, clpulse_profile* profile,
                    ProfileResult (Profiler::*run)()) {
  return guarded(call, [&] {
    size_of(profile, "the profile");
    write_struct(profile, "the profile",
                 profile_of(std::invoke(run, *object_of(profiler)->profiler)));
  });
}

}  // namespace
}  // namespace clpulse::c_api

using namespace clpulse;
using namespace clpulse::c_api;

cl_int clpulse_program_build(cl_context context, const char* source,
                             const clpulse_build_options* options, clpulse_program* program) {
  return create(__func__, program, [&] {
    const auto given =
        options != nullptr ? read_struct(options, "the options") : clpulse_build_options{};
    opencl(context, "the context", CL_INVALID_CONTEXT);
    required(source, "the source");
    const ProgramCache cache =
        given.cache_folder != nullptr ? ProgramCache(given.cache_folder) : ProgramCache();
    const char* flags = or_empty(given.compiler_options);
    return std::make_shared<Program>(
        given.device == nullptr
            ? cache.build(context, source, flags)
            : cache.build(context, opencl(given.device, "the device", CL_INVALID_DEVICE), source,
                          flags));
  });
}

cl_int clpulse_program_get(clpulse_program program, clpulse_program_info* info) {
  return guarded(__func__, [&] {
    const auto own = object_of(program);
    write_struct(info, "the info",
                 {0, own->get(), own->cache_hit(), own->compile_time_ms(), own->binary_size(),
                  own->log().c_str()});
  });
}

cl_int clpulse_program_release(clpulse_program program) { return release(__func__, program); }

cl_int clpulse_profiler_create(clpulse_queue queue, clpulse_program program,
                               clpulse_profiler* profiler) {
  return create(__func__, profiler, [&] {
    const Queue own = *object_of(queue);
    return std::make_shared<QueueProfiler>(
        QueueProfiler{own, program != nullptr ? std::make_unique<Profiler>(own, *object_of(program))
                                              : std::make_unique<Profiler>(own)});
  });
}

cl_int clpulse_profiler_upload(clpulse_profiler profiler, cl_mem buffer, const void* from,
                               size_t bytes, size_t offset) {
  return guarded(__func__, [&] {
    object_of(profiler)->profiler->upload(opencl(buffer, "the buffer", CL_INVALID_MEM_OBJECT), from,
                                          bytes, offset);
  });
}

cl_int clpulse_profiler_launch(clpulse_profiler profiler, cl_kernel kernel,
                               const clpulse_sizes* global, const clpulse_sizes* local,
                               const clpulse_argument* arguments, size_t count) {
  return guarded(__func__, [&] {
    std::vector<KernelArgument> converted;
    for (const clpulse_argument& given : array(arguments, count, "the arguments"))
      converted.push_back(argument_of(given));
    object_of(profiler)->profiler->launch(
        opencl(kernel, "the kernel", CL_INVALID_KERNEL),
        range_of(*required(global, "the global size"), "the global size"),
        local != nullptr ? range_of(*local, "the work-group size") : Range(), converted);
  });
}

cl_int clpulse_profiler_download(clpulse_profiler profiler, cl_mem buffer, void* to, size_t bytes,
                                 size_t offset) {
  return guarded(__func__, [&] {
    object_of(profiler)->profiler->download(opencl(buffer, "the buffer", CL_INVALID_MEM_OBJECT), to,
                                            bytes, offset);
  });
}

cl_int clpulse_profiler_step(clpulse_profiler profiler, clpulse_phase phase,
                             const char* description, clpulse_operation work, void* data) {
  return guarded(__func__, [&] {
    unsigned number = 0;  // C may pass any number, which C++ must not read as the enum.
    std::memcpy(&number, &phase, sizeof phase);
    if (number > CLPULSE_PHASE_DOWNLOAD) throw BadArgument("the phase is no CLPULSE_PHASE_ value");
    required(work, "the work");
    const auto own = object_of(profiler);
    own->profiler->step(static_cast<Profiler::Phase>(number),
                        required(description, "the description"), [work, data, queue = own->queue] {
                          call_back("the step", [&] { return work(queue.get(), data); });
                        });
  });
}

cl_int clpulse_profiler_run(clpulse_profiler profiler, clpulse_profile* profile) {
  return run_profiler(__func__, profiler, profile, &Profiler::run);
}

cl_int clpulse_profiler_recall_or_run(clpulse_profiler profiler, clpulse_profile* profile) {
  return run_profiler(__func__, profiler, profile, &Profiler::recall_or_run);
}

cl_int clpulse_profiler_release(clpulse_profiler profiler) { return release(__func__, profiler); }

cl_int clpulse_profile_to_protobuf(const clpulse_profile* profile, void* bytes, size_t* length) {
  return guarded(__func__, [&] {
    size_of(profile, "the profile");
    const std::string message = ExecutionProfile{profile->compilation_cache_hit != CL_FALSE,
                                                 profile->compile_time_ms,
                                                 profile->compute_cycle_count,
                                                 profile->compute_time_ns,
                                                 profile->compute_and_transfer_time_ns,
                                                 profile->executable_size_in_bytes,
                                                 profile->profile_cache_hit != CL_FALSE}
                                    .to_protobuf();
    if (*required(length, "the length") < message.size())
      throw BadArgument("the message needs " + std::to_string(message.size()) + " bytes");
    *length = message.copy(static_cast<char*>(required(bytes, "the place for the bytes")),
                           message.size());
  });
}

cl_int clpulse_profile_from_protobuf(const void* bytes, size_t length, clpulse_profile* profile) {
  return guarded(__func__, [&] {
    const auto message = array(static_cast<const char*>(bytes), length, "the bytes");
    write_struct(profile, "the profile",
                 profile_of({ExecutionProfile::from_protobuf({message.begin(), message.end()}), 0,
                             TimeSource::unknown}));
  });
}
