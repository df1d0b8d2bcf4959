#pragma once

#include <array>
#include <cstddef>
#include <memory>

#include "clpulse/command.hpp"

namespace clpulse {

class Queue;

/// Thread safety: a plain value.
struct EventOptions {
  /// Allows `elapsed_time`.
  bool enable_timing = false;
  /// `synchronize` sleeps. Otherwise it spins, and after a while leaves the wait to the driver.
  bool blocking = false;
  /// Allows `ipc_handle`. Excludes `enable_timing`.
  bool interprocess = false;
};

/// Opens an event in another process. Send it by any means, as bytes.
using IpcHandle = std::array<std::byte, 64>;

/// The time between two events, and the clock that it was read from.
///
/// Thread safety: a plain value.
struct Elapsed {
  double milliseconds = 0;
  TimeSource source = TimeSource::driver;
};

/// A point in a queue, as in CUDA. Recording captures all work enqueued so far. Recording again
/// replaces the capture, and waits already begun keep the old one. An event never recorded is
/// complete. Copies are the same event, and destroying one never waits.
///
/// Thread safety: any number of threads at once, callbacks included. Only `synchronize`,
/// `wait_for`, `elapsed_time` and `elapsed` block.
class CLPULSE_API Event {
 public:
  Event();
  /// Throws InterprocessTimingError. Makes no OpenCL call.
  explicit Event(const EventOptions& options);
  // There is no move, so that there is no empty Event.
  Event(const Event&) = default;
  Event& operator=(const Event&) = default;

  /// Opens an event of another process of this user, or throws HandleError. The handle is good
  /// while any process has the event. `blocking` is as the event's maker chose it.
  static Event from_ipc_handle(const IpcHandle& handle);
  /// Throws HandleError unless the event is an interprocess one.
  IpcHandle ipc_handle() const;

  void record(const Queue& queue);
  /// Records on this thread's current queue.
  void record();

  /// Whether the captured work is complete. Throws CommandError if it failed.
  bool query() const;
  /// Waits for the captured work and its callbacks. Throws CommandError if it failed.
  void synchronize() const;
  /// The same, but it returns false if the time runs out first, and never spins for long.
  bool wait_for(Timeout timeout) const;

  /// Waits for both events, and returns the milliseconds from this one to `end`, negative if `end`
  /// came first. Throws TimingDisabledError, NotRecordedError, DeviceMismatchError or CommandError.
  /// The first time that it must use the completion thread's clock, it says so on standard error.
  double elapsed_time(const Event& end) const;
  /// The same, but it returns which clock it used, and prints nothing.
  Elapsed elapsed(const Event& end) const;

 private:
  friend struct runtime::Access;
  struct Impl;
  std::shared_ptr<Impl> impl_;
};

}  // namespace clpulse
