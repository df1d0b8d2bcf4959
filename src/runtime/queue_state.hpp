#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <vector>

#include "common/guarded.hpp"
#include "runtime/backend.hpp"
#include "runtime/owned.hpp"

namespace clpulse::runtime {

class Pending;

/// What the library adds to the core's record of a queue. It keeps the queue and its context alive.
///
/// Thread safety: any number of threads at once.
class QueueState {
 public:
  /// Throws Error for a bad handle, and UnsupportedError for a driver that needs the layer.
  static std::shared_ptr<QueueState> of(cl_command_queue queue);
  /// Null if there is none. It does not use the handle.
  static std::shared_ptr<QueueState> find(cl_command_queue queue);
  explicit QueueState(cl_command_queue queue);
  ~QueueState();

  cl_command_queue get() const { return queue_.get(); }
  cl_context context() const { return context_.get(); }
  cl_device_id device() const { return device_; }
  const Limits& limits() const { return limits_; }
  bool in_order() const { return (properties_ & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) == 0; }

  // The caller owns what these three return.

  /// A command that ends after all earlier ones.
  clpulse_held enqueue_marker();
  /// Holds back later commands until `event` has ended.
  clpulse_held enqueue_barrier(cl_event event);
  /// A command whose end time can be trusted where a marker's cannot: a tiny fill. It follows
  /// `after` if that is given.
  clpulse_held enqueue_stamp(cl_event after);
  bool has_stamps() const { return has_stamps_; }

  // For Limits::cannot_fail_commands, where the library's waits report what the driver cannot.

  void note_position(std::uint64_t position);
  /// The host barrier at `position` has failed. That fails every later command, up to the time at
  /// which the first of them is found ended, so that one is sure to report it.
  void fail_from(std::uint64_t position, cl_int status);
  /// The status of the ended command at `position`, of which the driver said `status`.
  cl_int verdict(std::uint64_t position, cl_int status);
  /// Whether `verdict` may come to differ from the driver's word.
  bool may_overrule(std::uint64_t position);

  std::atomic<std::size_t> closed_barriers = 0;
  /// The marker that the last Queue::query left behind.
  Guarded<std::weak_ptr<Pending>> probe;

 private:
  struct FailedSpan {
    std::uint64_t first;
    std::uint64_t last;
    cl_int status;

    bool holds(std::uint64_t position) const { return first < position && position <= last; }
  };

  clpulse_held enqueue(cl_command_type type, cl_event after, cl_mem buffer, const char* doing);

  cl_device_id device_;
  Limits limits_;
  cl_command_queue_properties properties_;
  bool has_stamps_;
  Owned<cl_context> context_;
  Owned<cl_command_queue> queue_;
  clpulse_queue_record* record_ = nullptr;
  Guarded<Owned<cl_mem>> stamp_buffer_;
  std::atomic<std::uint64_t> newest_ = 0;
  Guarded<std::vector<FailedSpan>> failed_spans_;
};

}  // namespace clpulse::runtime
