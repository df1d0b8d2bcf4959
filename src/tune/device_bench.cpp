#include "tune/device_bench.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <memory>

#include "runtime/info.hpp"
#include "tune/points.hpp"
#include "tune/rejection.hpp"

namespace clpulse::tune {
namespace {

using runtime::info;
using Milliseconds = std::chrono::duration<double, std::milli>;

/// Calls code that belongs to the point, so that what it throws is the point's failure.
template <typename Call>
auto rejecting(Call call) try {
  return call();
} catch (const std::bad_alloc&) {
  throw;
} catch (const std::exception& error) {
  throw rejection_for(error);
}

double empty_run_ms(cl_command_queue queue) {
  std::array<double, 7> times{};
  for (double& time : times) time = time_operation(queue, [](cl_command_queue) {}).host_ms;
  std::ranges::sort(times);
  return times[times.size() / 2];
}

}  // namespace

void enqueue(cl_command_queue queue, cl_kernel kernel, const Launch& launch, cl_event* event) {
  const auto& [global, local] = launch;
  if (local.dimensions() != 0 && local.dimensions() != global.dimensions()) {
    throw Error(CL_INVALID_WORK_DIMENSION,
                fmt::format("the work-group size has {} dimensions, and the global size {}",
                            local.dimensions(), global.dimensions()));
  }
  const cl_int code = clEnqueueNDRangeKernel(queue, kernel, global.dimensions(), nullptr,
                                             global.data(), local.data(), 0, nullptr, event);
  if (code == CL_SUCCESS) return;
  if (code == CL_INVALID_KERNEL_ARGS)
    throw Error(code, "could not launch the kernel: an argument is not set");
  const std::string misfit = why_launch_does_not_fit(queue, kernel, launch);
  throw Error(
      code, fmt::format("could not launch the kernel with global size {} and work-group "
                        "size {}{}{}",
                        range_text(global), range_text(local), misfit.empty() ? "" : ": ", misfit));
}

std::string why_launch_does_not_fit(cl_command_queue queue, cl_kernel kernel,
                                    const Launch& launch) {
  const auto& [global, local] = launch;
  const auto device = info<cl_device_id>(clGetCommandQueueInfo, queue, CL_QUEUE_DEVICE);
  const auto needed =
      info<cl_ulong>(clGetKernelWorkGroupInfo, kernel, device, CL_KERNEL_LOCAL_MEM_SIZE);
  const auto present = info<cl_ulong>(clGetDeviceInfo, device, CL_DEVICE_LOCAL_MEM_SIZE);
  if (needed > present)
    return fmt::format("it needs {} bytes of local memory, and the device has {}", needed, present);
  if (global.dimensions() == 0) return "there is no global size";
  if (local.dimensions() == 0) return "";
  if (local.dimensions() != global.dimensions()) return "their dimensions differ";
  const auto most =
      info<std::size_t>(clGetKernelWorkGroupInfo, kernel, device, CL_KERNEL_WORK_GROUP_SIZE);
  if (local[0] * local[1] * local[2] > most)
    return fmt::format("this kernel's work-groups can have {} items", most);
  const auto limits =
      runtime::info_list<std::size_t>(clGetDeviceInfo, device, CL_DEVICE_MAX_WORK_ITEM_SIZES);
  const auto required = info<std::array<std::size_t, 3>>(clGetKernelWorkGroupInfo, kernel, device,
                                                         CL_KERNEL_COMPILE_WORK_GROUP_SIZE);
  for (std::size_t i = 0; i < 3; ++i) {
    if (local[i] > limits.at(i)) return fmt::format("dimension {} can have {} items", i, limits[i]);
    if (local[i] == 0 || global[i] % local[i] != 0)
      return fmt::format("{} does not divide {}", local[i], global[i]);
    if (required[0] != 0 && required[i] != local[i]) return "the kernel requires another size";
  }
  return "";
}

Reading time_kernel(cl_command_queue queue, cl_kernel kernel, const Launch& launch) {
  std::unique_ptr<Command> command;
  const Reading between_marks = time_operation(queue, [&](cl_command_queue on) {
    cl_event event = nullptr;
    enqueue(on, kernel, launch, &event);
    command = std::make_unique<Command>(runtime::Owned<cl_event>(event).get());
  });
  // The kernel's own times leave out the launch, but only a driver can give them.
  const Timestamps own = command->timestamps();
  if (own.source != TimeSource::driver) return between_marks;
  return {Milliseconds(own.duration()).count(), between_marks.host_ms, true};
}

Reading time_operation(cl_command_queue queue, const Candidates::Operation& operation) {
  const Queue adopted(queue);
  Event start({.enable_timing = true, .blocking = true});
  Event end({.enable_timing = true, .blocking = true});
  const auto began = std::chrono::steady_clock::now();
  start.record(adopted);
  operation(queue);
  end.record(adopted);
  end.synchronize();
  const Milliseconds on_host = std::chrono::steady_clock::now() - began;
  return {std::max(start.elapsed_time(end), 0.0), on_host.count()};
}

DeviceBench::DeviceBench(cl_command_queue users, const OutputsData& outputs, Work work)
    : queue_(info<cl_context>(clGetCommandQueueInfo, users, CL_QUEUE_CONTEXT),
             info<cl_device_id>(clGetCommandQueueInfo, users, CL_QUEUE_DEVICE),
             {.profiling = true}),
      outputs_(outputs),
      work_(std::move(work)),
      snapshot_(queue_.get(), outputs),
      overhead_ms_(empty_run_ms(queue_.get())) {
  const bool references_alone = !outputs.references.empty() && outputs.functions.empty();
  if (references_alone && find_mismatch(queue_.get(), outputs).empty()) {
    throw Error(CL_INVALID_VALUE,
                "the outputs match the reference before anything has run, so work that does "
                "nothing would win; clear them first, or tune on other data");
  }
}

void DeviceBench::build(std::size_t point) {
  rejecting([&] { work_.build(queue_.get(), point); });
}

Reading DeviceBench::prepare(std::size_t point) {
  const Reading reading = sample(point);
  if (const std::string mismatch = find_mismatch(queue_.get(), outputs_); !mismatch.empty()) {
    throw Rejected("wrong result: " + mismatch);
  }
  for (const auto& is_right : outputs_.functions) {
    if (!rejecting([&] { return is_right(queue_.get()); })) {
      throw Rejected("wrong result: the check returned false");
    }
  }
  return reading;
}

Reading DeviceBench::sample(std::size_t point) {
  snapshot_.restore();
  return rejecting([&] { return work_.run(queue_.get(), point); });
}

double DeviceBench::seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
}

}  // namespace clpulse::tune
