#pragma once

#include <string>

#include "poller/request.hpp"

namespace clpulse::poller {

/// Faults that cannot be probed without crashing or hanging, and so are known by name. Everything
/// else is judged by behaviour.
struct Quirks {
  /// Even a status query from a second thread is unsafe, and events do not keep their queue alive.
  /// The library alone must refuse.
  bool one_thread_only = false;
  /// Wait lists, markers and barriers block the enqueuing thread until the work before them ends.
  bool enqueue_blocks = false;
  /// Later commands overtake one that waits for a user event.
  bool overtakes_gates = false;
  /// Work runs only inside a flush or a wait, which spins for ever if it meets an unset user event.
  bool runs_inside_waits = false;
  /// Work runs inside whichever call makes it ready. Setting a user event that gates a command
  /// deadlocks, and so may an enqueue while another thread runs a command.
  bool runs_inside_enqueue = false;
  /// Two threads that launch one kernel abort the process.
  bool kernels_need_lock = false;
  /// A command enqueued behind a failed event never ends, or runs as if nothing had failed; and
  /// failing a command whose event has been released may touch freed memory.
  bool fragile_failures = false;

  /// A flushed batch completes as one, so a gated command holds back those ahead of it; and
  /// clFinish and blocking transfers wait only for what they flush themselves.
  bool works_in_batches = false;
  /// A buffer's destructor callback runs before the last command to use it is complete.
  bool destroys_early = false;

  /// Whether the layer makes every call from one thread.
  bool confined() const { return one_thread_only || runs_inside_enqueue; }
  bool honours_gates() const { return !overtakes_gates && !runs_inside_enqueue; }
};

struct DeviceNames {
  std::string platform;
  std::string platform_version;
  std::string device;
};

DeviceNames names_of(const Driver& driver, cl_device_id device);
Quirks quirks_of(const DeviceNames& names);

}  // namespace clpulse::poller
