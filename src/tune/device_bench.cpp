#include "tune/device_bench.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <memory>

#include "clpulse/program_cache.hpp"
#include "runtime/check.hpp"
#include "runtime/info.hpp"

namespace clpulse::tune {
namespace {

using runtime::check;
using runtime::info;

/// Calls code that belongs to the point, so that what it throws is the point's failure.
template <typename Call>
auto rejecting(Call call) try {
  return call();
} catch (const std::bad_alloc&) {
  throw;
} catch (const BuildError& error) {
  throw Rejected(fmt::format("does not build ({}): {}", error.code_name(), error.log()));
} catch (const std::exception& error) {
  throw Rejected(*error.what() != '\0' ? error.what() : "threw an exception");
}

}  // namespace

void enqueue(cl_command_queue queue, cl_kernel kernel, const Launch& launch, cl_event* event) {
  const auto& [global, local] = launch;
  if (local.dimensions() != 0 && local.dimensions() != global.dimensions()) {
    throw Error(CL_INVALID_WORK_DIMENSION,
                fmt::format("the work-group size has {} dimensions, and the global size {}",
                            local.dimensions(), global.dimensions()));
  }
  check(clEnqueueNDRangeKernel(queue, kernel, global.dimensions(), nullptr, global.data(),
                               local.data(), 0, nullptr, event),
        "launch the kernel");
}

double time_kernel(cl_command_queue queue, cl_kernel kernel, const Launch& launch) {
  std::unique_ptr<Command> command;
  const double between_marks = time_operation(queue, [&](cl_command_queue on) {
    cl_event event = nullptr;
    enqueue(on, kernel, launch, &event);
    command = std::make_unique<Command>(runtime::Owned<cl_event>(event).get());
  });
  // The kernel's own times leave out the launch, but only a driver can give them.
  const Timestamps own = command->timestamps();
  if (own.source != TimeSource::driver) return between_marks;
  return std::chrono::duration<double, std::milli>(own.duration()).count();
}

double time_operation(cl_command_queue queue, const Candidates::Operation& operation) {
  const Queue adopted(queue);
  Event start({.enable_timing = true, .blocking = true});
  Event end({.enable_timing = true, .blocking = true});
  start.record(adopted);
  operation(queue);
  end.record(adopted);
  return std::max(start.elapsed_time(end), 0.0);
}

DeviceBench::DeviceBench(cl_command_queue users, const OutputsData& outputs, TimedRun run)
    : queue_(info<cl_context>(clGetCommandQueueInfo, users, CL_QUEUE_CONTEXT),
             info<cl_device_id>(clGetCommandQueueInfo, users, CL_QUEUE_DEVICE),
             {.profiling = true}),
      outputs_(outputs),
      run_(std::move(run)),
      snapshot_(queue_.get(), outputs) {
  const bool references_alone = !outputs.references.empty() && outputs.functions.empty();
  if (references_alone && find_mismatch(queue_.get(), outputs).empty()) {
    throw Error(CL_INVALID_VALUE,
                "the outputs match the reference before anything has run, so work that does "
                "nothing would win; clear them first, or tune on other data");
  }
}

void DeviceBench::prepare(std::size_t point) {
  sample(point);
  if (const std::string mismatch = find_mismatch(queue_.get(), outputs_); !mismatch.empty()) {
    throw Rejected("wrong result: " + mismatch);
  }
  for (const auto& is_right : outputs_.functions) {
    if (!rejecting([&] { return is_right(queue_.get()); })) {
      throw Rejected("wrong result: the check returned false");
    }
  }
}

double DeviceBench::sample(std::size_t point) {
  snapshot_.restore();
  return rejecting([&] { return run_(queue_.get(), point); });
}

double DeviceBench::seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
}

}  // namespace clpulse::tune
