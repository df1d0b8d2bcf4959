#pragma once

#include <chrono>
#include <functional>

#include "clpulse/queue.hpp"
#include "tune/bench.hpp"
#include "tune/outputs.hpp"

namespace clpulse::tune {

/// What a bench does with a point, on its queue. Both fail by throwing.
struct Work {
  std::function<void(cl_command_queue, std::size_t point)> build = [](auto, auto) {};
  std::function<Reading(cl_command_queue, std::size_t point)> run;
};

/// Enqueues a kernel. `event` may be null. Throws Error.
void enqueue(cl_command_queue queue, cl_kernel kernel, const Launch& launch, cl_event* event);
/// Empty if, by the device's limits, nothing speaks against the launch.
std::string why_launch_does_not_fit(cl_command_queue queue, cl_kernel kernel, const Launch& launch);
/// Both run some work to its end on a profiling queue, and time it.
Reading time_kernel(cl_command_queue queue, cl_kernel kernel, const Launch& launch);
Reading time_operation(cl_command_queue queue, const Candidates::Operation& operation);

/// Runs points on the device of the user's queue, but on an in-order profiling queue of its own.
/// Every run starts from the outputs as they were at first, and the destructor leaves them so.
///
/// Thread safety: none. The outputs must outlive it.
class DeviceBench final : public Bench {
 public:
  /// The user's queue must have finished its work on the outputs.
  DeviceBench(cl_command_queue users, const OutputsData& outputs, Work work);

  void build(std::size_t point) override;
  Reading prepare(std::size_t point) override;
  Reading sample(std::size_t point) override;
  double overhead_ms() override { return overhead_ms_; }
  double seconds() override;

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  Queue queue_;
  const OutputsData& outputs_;
  Work work_;
  Snapshot snapshot_;
  double overhead_ms_;
};

}  // namespace clpulse::tune
