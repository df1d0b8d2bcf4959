// The table of drivers.
#pragma once

#include <CL/cl_icd.h>

#include <initializer_list>
#include <string>

namespace clpulse::workarounds {

/// What cannot be probed without crashing or hanging, and so is known by name. Everything else is
/// judged by behaviour.
enum class Fault {
  /// Even a status query from a second thread is unsafe, and events do not keep their queue alive.
  not_thread_safe,
  /// It keeps a list of pending events for each thread, which no other thread may touch.
  state_per_thread,
  /// Wait lists, markers and barriers block the enqueuing thread until the work before them ends.
  /// Later commands overtake one that waits for a user event.
  enqueue_blocks,
  /// Work runs only inside a flush or a wait. A flush spins for ever on an unset user event, and a
  /// wait ignores barriers.
  runs_inside_waits,
  /// Work runs inside whichever call makes it ready. Setting a user event that a command waits for
  /// deadlocks, and so may an enqueue while another thread runs a command.
  runs_inside_enqueue,
  /// Two threads that launch one kernel abort the process.
  kernels_need_lock,
  /// A command enqueued behind a failed event never ends, or runs as if nothing had failed; and
  /// failing a command whose event has been released may touch freed memory.
  fragile_failures,
  /// A flushed batch completes as one, so a blocked command holds back those ahead of it.
  works_in_batches,
  /// A command completes together with all that is enqueued before it is first asked about.
  batches_until_asked,
  /// clFinish and blocking transfers wait only for what they flush themselves.
  waits_end_early,
  /// A status query or a wait can block until its command has ended, or even later ones have.
  queries_block,
  /// While a callback is pending, a thread of the driver's spins.
  callbacks_spin,
  /// A buffer's destructor callback runs before the last command to use it is complete.
  destroys_early,
  /// It runs in the buffer's last release, although commands that use it have not even begun.
  destroys_at_release,
  /// A small blocking write returns once its data is copied aside, before it has run.
  writes_return_early,
  /// The thread that runs a command hangs if it gives up an out-of-order queue's last reference.
  deadlocks_on_last_reference,
  /// Its threads may write to the stack frames of a call that has returned.
  writes_to_old_frames,
};

class Faults {
 public:
  constexpr Faults(std::initializer_list<Fault> faults = {}) {
    for (const Fault fault : faults) bits_ |= bit(fault);
  }
  constexpr bool has(Fault fault) const { return (bits_ & bit(fault)) != 0; }
  void add(Faults other) { bits_ |= other.bits_; }

 private:
  static constexpr unsigned bit(Fault fault) { return 1U << static_cast<unsigned>(fault); }
  unsigned bits_ = 0;
};

struct DeviceNames {
  std::string platform;
  std::string platform_version;
  std::string device;
  std::string driver_version;
  std::string device_version;
};

DeviceNames names_of(const cl_icd_dispatch& calls, cl_device_id device);
Faults faults_of(const DeviceNames& names);

}  // namespace clpulse::workarounds
