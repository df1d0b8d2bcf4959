#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <unordered_map>
#include <vector>

#include "common/guarded.hpp"
#include "poller/quirks.hpp"
#include "runtime/owned.hpp"
#include "runtime/timeline.hpp"

namespace clpulse::runtime {

class Pending;

/// What the library knows of one queue, shared by everything that refers to it. It keeps the queue
/// and its context alive.
///
/// Thread safety: any number of threads at once.
class QueueState {
 public:
  /// Throws Error for a bad handle, and UnsupportedError for a driver that needs the layer.
  static std::shared_ptr<QueueState> of(cl_command_queue queue);
  explicit QueueState(cl_command_queue queue);
  ~QueueState();

  cl_command_queue get() const { return queue_.get(); }
  cl_context context() const { return context_.get(); }
  cl_device_id device() const { return device_; }
  const poller::Quirks& quirks() const { return quirks_; }
  bool in_order() const { return (properties_ & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) == 0; }
  bool profiling() const { return (properties_ & CL_QUEUE_PROFILING_ENABLE) != 0; }
  Timeline& timeline() { return timeline_; }

  /// A command that ends after all earlier ones.
  Owned<cl_event> enqueue_marker();
  /// Holds back later commands until `event` has ended.
  Owned<cl_event> enqueue_barrier(cl_event event);
  /// Whether `enqueue_stamp` can be used.
  bool has_stamps() const { return profiling() && since_1_2_; }
  /// A command whose end time can be trusted where a marker's cannot: a tiny fill. It follows
  /// `after` if that is given.
  Owned<cl_event> enqueue_stamp(cl_event after);

  /// Numbers the commands that the library knows, in the order in which it met them.
  std::uint64_t next_place() { return places_++; }
  /// The gate at `place` has failed. That fails every later command, up to the time at which the
  /// first of them is found ended, so that one is sure to report it.
  void fail_from(std::uint64_t place, cl_int status);
  /// The status of the ended command at `place`, of which the driver said `status`.
  cl_int verdict(std::uint64_t place, cl_int status);

  /// Whether `verdict` may come to differ from the driver's word.
  bool may_overrule(std::uint64_t place);

  std::atomic<std::size_t> closed_gates = 0;
  /// A command that is adopted twice is followed and timed once.
  Guarded<std::unordered_map<cl_event, std::weak_ptr<Pending>>> adopted;
  /// By place, one entry for each callback that has yet to return.
  Guarded<std::multimap<std::uint64_t, std::weak_ptr<Pending>>> calling_back;
  /// The marker that the last Queue::query left behind.
  Guarded<std::weak_ptr<Pending>> probe;

 private:
  struct FailedSpan {
    std::uint64_t first;
    std::uint64_t end;
    cl_int status;

    bool holds(std::uint64_t place) const { return first < place && place < end; }
  };

  cl_device_id device_;
  poller::Quirks quirks_;
  cl_command_queue_properties properties_;
  bool since_1_2_;
  Owned<cl_context> context_;
  Owned<cl_command_queue> queue_;
  Guarded<Owned<cl_mem>> stamp_buffer_;
  Timeline timeline_;
  std::atomic<std::uint64_t> places_ = 0;
  Guarded<std::vector<FailedSpan>> failed_spans_;
};

}  // namespace clpulse::runtime
