#include "clpulse/profiler.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>

#include "cache/program_build.hpp"
#include "cache/program_key.hpp"
#include "runtime/info.hpp"

namespace clpulse {
namespace runtime {

struct StepTime {
  std::int64_t ns = 0;
  TimeSource source = TimeSource::driver;
};

struct ProfiledStep {
  Profiler::Phase phase;
  // Its parameter is a queue with profiling, on the same device.
  std::function<StepTime(cl_command_queue)> run;
};

}  // namespace runtime

namespace {

using runtime::info;
using runtime::ProfiledStep;
using runtime::StepTime;

template <typename Enqueue>
StepTime time_command(std::string_view doing, const Enqueue& enqueue) {
  cl_event event = nullptr;
  runtime::check(enqueue(&event), doing);
  const runtime::Owned<cl_event> owned(event);
  const Timestamps times = Command(event).timestamps();
  return {times.duration().count(), times.source};
}

// Nothing else is on the queue, so the host's wait bounds a time that the driver did not give, and
// stands in for that of a command which ended before it could be followed.
StepTime run_alone(const ProfiledStep& step, cl_command_queue queue) {
  const auto start = std::chrono::steady_clock::now();
  const StepTime time = step.run(queue);
  const auto waited = std::chrono::nanoseconds(std::chrono::steady_clock::now() - start).count();
  const bool impossible = time.source != TimeSource::driver && time.ns > waited;
  return impossible || time.source == TimeSource::unknown ? StepTime{waited, TimeSource::host}
                                                          : time;
}

// Shared, because std::function must be able to copy it.
std::shared_ptr<_cl_mem> retain_for_profile(cl_mem memory) {
  runtime::check(clRetainMemObject(memory), "use a memory object; check that it is valid");
  return {memory, runtime::Release()};
}

std::size_t size_of_memory(cl_mem memory) {
  return info<std::size_t>(clGetMemObjectInfo, memory, CL_MEM_SIZE);
}

// Flags and an image's shape decide where the data lives, and so how fast it is reached.
std::string describe_memory(cl_mem memory) {
  std::string text = fmt::format("memory {} {}", size_of_memory(memory),
                                 info<cl_mem_flags>(clGetMemObjectInfo, memory, CL_MEM_FLAGS));
  if (info<cl_mem_object_type>(clGetMemObjectInfo, memory, CL_MEM_TYPE) != CL_MEM_OBJECT_BUFFER) {
    for (const cl_image_info side : {CL_IMAGE_WIDTH, CL_IMAGE_HEIGHT, CL_IMAGE_DEPTH}) {
      text += fmt::format(" {}", info<std::size_t>(clGetImageInfo, memory, side));
    }
  }
  return text;
}

std::string describe_transfer(cl_mem buffer, const void* host, std::size_t bytes,
                              std::size_t offset) {
  if (host == nullptr) throw Error(CL_INVALID_VALUE, "the host pointer of a transfer is null");
  const std::size_t size = size_of_memory(buffer);
  if (bytes == 0 || bytes > size || offset > size - bytes) {
    throw Error(CL_INVALID_VALUE,
                fmt::format("cannot transfer {} bytes at offset {} of a buffer of {} bytes", bytes,
                            offset, size));
  }
  return fmt::format("{} at {} of {}", bytes, offset, describe_memory(buffer));
}

std::string describe_range(const Range& range) {
  return fmt::format("{}: {} {} {}", range.dimensions(), range[0], range[1], range[2]);
}

// As stored: the delimited profile, then the upload time and the source in decimal.
std::string encode_result(const ProfileResult& result) {
  return result.profile.to_delimited_protobuf() +
         fmt::format("{} {}", result.upload_time_ns, static_cast<int>(result.source));
}

std::optional<ProfileResult> decode_result(std::string_view bytes) try {
  const ExecutionProfile profile = ExecutionProfile::from_delimited_protobuf(bytes);
  long long upload = 0;
  int source = 0;
  if (std::sscanf(std::string(bytes).c_str(), "%lld %d", &upload, &source) != 2)
    return std::nullopt;
  return ProfileResult{profile, upload, static_cast<TimeSource>(source)};
} catch (const Error&) {
  return std::nullopt;
}

}  // namespace

struct __attribute__((visibility("hidden"))) Profiler::Impl {
  Queue queue;
  std::optional<Program> program;
  std::vector<ProfiledStep> steps;
  store::KeyBuilder description;
  std::string why_not_storable;

  void add(std::string_view kind, std::string_view details, ProfiledStep step) {
    description.add(kind).add(details).add(static_cast<std::uint64_t>(step.phase));
    steps.push_back(std::move(step));
  }

  // Where the profile is kept, if it can be.
  std::optional<std::pair<store::Store, store::Key>> place() const {
    if (!program || !why_not_storable.empty()) return std::nullopt;
    const auto& built = runtime::BuiltProgram::of(*program);
    if (!built.source_key) return std::nullopt;
    store::KeyBuilder key = description;
    key.add("profile").add(*built.source_key).add(runtime::device_key(queue.device()));
    // A part of a device has the name of the whole.
    key.add(info<cl_uint>(clGetDeviceInfo, queue.device(), CL_DEVICE_MAX_COMPUTE_UNITS));
    return std::pair(built.store, key.key());
  }

  void describe_program(ExecutionProfile& profile) const {
    if (!program) return;
    profile.compilation_cache_hit = program->cache_hit();
    profile.compile_time_ms = static_cast<std::int64_t>(std::ceil(program->compile_time_ms()));
    profile.executable_size_in_bytes = static_cast<std::int64_t>(program->binary_size());
  }
};

Profiler::Profiler(const Queue& queue, const Program& program)
    : impl_(new Impl{.queue = queue, .program = program}) {}

Profiler::Profiler(const Queue& queue)
    : impl_(new Impl{.queue = queue, .why_not_storable = "give the Profiler its Program"}) {}

Profiler::~Profiler() = default;

Profiler& Profiler::upload(Ref<cl_mem> buffer, const void* from, std::size_t bytes,
                           std::size_t offset) {
  const auto run = [=, memory = retain_for_profile(buffer.get())](cl_command_queue queue) {
    return time_command("upload to a buffer; check its context and flags", [&](cl_event* event) {
      return clEnqueueWriteBuffer(queue, memory.get(), CL_FALSE, offset, bytes, from, 0, nullptr,
                                  event);
    });
  };
  impl_->add("write", describe_transfer(buffer.get(), from, bytes, offset), {Phase::upload, run});
  return *this;
}

Profiler& Profiler::download(Ref<cl_mem> buffer, void* to, std::size_t bytes, std::size_t offset) {
  const auto run = [=, memory = retain_for_profile(buffer.get())](cl_command_queue queue) {
    return time_command("download a buffer; check its context and flags", [&](cl_event* event) {
      return clEnqueueReadBuffer(queue, memory.get(), CL_FALSE, offset, bytes, to, 0, nullptr,
                                 event);
    });
  };
  impl_->add("read", describe_transfer(buffer.get(), to, bytes, offset), {Phase::download, run});
  return *this;
}

Profiler& Profiler::launch(Ref<cl_kernel> kernel, const Range& global, const Range& local,
                           const std::vector<KernelArgument>& arguments) {
  runtime::check(clRetainKernel(kernel.get()), "use a kernel; check that it is valid");
  const std::shared_ptr<_cl_kernel> retained(kernel.get(), runtime::Release());
  const auto name = runtime::info_text(clGetKernelInfo, kernel.get(), CL_KERNEL_FUNCTION_NAME);
  const auto count = info<cl_uint>(clGetKernelInfo, kernel.get(), CL_KERNEL_NUM_ARGS);
  if (!arguments.empty() && arguments.size() != count) {
    throw Error(CL_INVALID_KERNEL_ARGS,
                fmt::format("kernel {} takes {} arguments, not {}", name, count, arguments.size()));
  }
  if (global.dimensions() == 0 || (local != Range() && local.dimensions() != global.dimensions())) {
    throw Error(CL_INVALID_WORK_DIMENSION,
                fmt::format("kernel {} has a global size of {} dimensions and a local one of {}",
                            name, global.dimensions(), local.dimensions()));
  }

  store::KeyBuilder details;
  details.add(name).add(describe_range(global)).add(describe_range(local));
  std::vector<std::shared_ptr<_cl_mem>> memories;
  for (const KernelArgument& argument : arguments) {
    cl_mem memory = argument.memory_.value_or(nullptr);
    if (memory != nullptr) memories.push_back(retain_for_profile(memory));
    details.add(memory != nullptr ? describe_memory(memory) : "");
    details.add(argument.local_bytes_).add(argument.bytes_);
  }

  const auto run = [retained, memories, name, global, local, arguments](cl_command_queue queue) {
    for (cl_uint index = 0; index < arguments.size(); ++index) {
      const KernelArgument& argument = arguments[index];
      std::pair<std::size_t, const void*> value{argument.local_bytes_, nullptr};
      if (argument.memory_) value = {sizeof(cl_mem), &*argument.memory_};
      if (!argument.bytes_.empty()) value = {argument.bytes_.size(), argument.bytes_.data()};
      runtime::check(clSetKernelArg(retained.get(), index, value.first, value.second),
                     fmt::format("set argument {} of kernel {}; check its type", index, name));
    }
    return time_command(
        "launch kernel " + name + "; check its sizes and arguments", [&](cl_event* event) {
          return clEnqueueNDRangeKernel(queue, retained.get(), global.dimensions(), nullptr,
                                        global.data(), local.data(), 0, nullptr, event);
        });
  };
  if (arguments.size() != count) {
    impl_->why_not_storable = "pass the arguments of kernel " + name + " to launch()";
  }
  if (const auto& program = impl_->program;
      program &&
      program->get() != info<cl_program>(clGetKernelInfo, kernel.get(), CL_KERNEL_PROGRAM)) {
    impl_->why_not_storable = "make kernel " + name + " from the Profiler's own Program";
  }
  impl_->add("launch", details.key(), {Phase::compute, run});
  return *this;
}

Profiler& Profiler::step(Phase phase, std::string_view description, std::function<void()> work) {
  if (!work) throw Error(CL_INVALID_VALUE, "the step's work is empty; pass one that can be called");
  const auto run = [queue = impl_->queue, work = std::move(work)](cl_command_queue) {
    const Event start = queue.record_event(Event({.enable_timing = true}));
    start.synchronize();  // On an out-of-order queue the work could overtake the marker.
    work();
    const Elapsed elapsed = start.elapsed(queue.record_event(Event({.enable_timing = true})));
    return StepTime{std::llround(std::max(elapsed.milliseconds, 0.0) * 1e6), elapsed.source};
  };
  impl_->add("step", description, {phase, run});
  return *this;
}

ProfileResult Profiler::run() {
  const Queue& queue = impl_->queue;
  queue.synchronize();
  // The host's clock would count a first launch's compilation as computing. Each step runs alone,
  // so it can as well run on a queue that has the device's clock.
  const bool profiling =
      (info<cl_command_queue_properties>(clGetCommandQueueInfo, queue.get(), CL_QUEUE_PROPERTIES) &
       CL_QUEUE_PROFILING_ENABLE) != 0;
  const Queue timed = profiling ? queue : Queue(queue.context(), queue.device());

  ProfileResult result;
  ExecutionProfile& profile = result.profile;
  for (const ProfiledStep& step : impl_->steps) {
    const StepTime time = run_alone(step, timed.get());
    result.source = std::max(result.source, time.source);
    (step.phase == Phase::upload ? result.upload_time_ns : profile.compute_and_transfer_time_ns) +=
        time.ns;
    if (step.phase == Phase::compute) profile.compute_time_ns += time.ns;
  }
  const auto megahertz =
      info<cl_uint>(clGetDeviceInfo, queue.device(), CL_DEVICE_MAX_CLOCK_FREQUENCY);
  profile.compute_cycle_count = profile.compute_time_ns * megahertz / 1000;
  impl_->describe_program(profile);

  if (const auto place = impl_->place()) {
    place->first.put_profile(place->second, encode_result(result));
  }
  return result;
}

ProfileResult Profiler::recall_or_run() {
  if (!impl_->why_not_storable.empty()) {
    throw Error(CL_INVALID_OPERATION,
                "cannot tell which stored profile is this work's; " + impl_->why_not_storable);
  }
  const auto place = impl_->place();
  const auto bytes = place ? place->first.find_profile(place->second) : std::nullopt;
  auto result = bytes ? decode_result(*bytes) : std::nullopt;
  if (!result) return run();
  result->profile.profile_cache_hit = true;
  impl_->describe_program(result->profile);
  return *result;
}

}  // namespace clpulse
