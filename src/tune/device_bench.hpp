#pragma once

#include <chrono>
#include <functional>

#include "clpulse/queue.hpp"
#include "tune/outputs.hpp"
#include "tune/race.hpp"

namespace clpulse::tune {

/// Runs a point once on a queue, and returns its time in milliseconds. It fails by throwing.
using TimedRun = std::function<double(cl_command_queue, std::size_t point)>;

/// Enqueues a kernel. `event` may be null. Throws Error.
void enqueue(cl_command_queue queue, cl_kernel kernel, const Launch& launch, cl_event* event);
/// Both run some work to its end on a profiling queue, and return its time on the device.
double time_kernel(cl_command_queue queue, cl_kernel kernel, const Launch& launch);
double time_operation(cl_command_queue queue, const Candidates::Operation& operation);

/// Runs points on the device of the user's queue, but on an in-order profiling queue of its own.
/// Every run starts from the outputs as they were at first, and the destructor leaves them so.
///
/// Thread safety: none. The outputs must outlive it.
class DeviceBench final : public Bench {
 public:
  /// The user's queue must have finished its work on the outputs.
  DeviceBench(cl_command_queue users, const OutputsData& outputs, TimedRun run);

  void prepare(std::size_t point) override;
  double sample(std::size_t point) override;
  double seconds() override;

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  Queue queue_;
  const OutputsData& outputs_;
  TimedRun run_;
  Snapshot snapshot_;
};

}  // namespace clpulse::tune
