#pragma once

#include <CL/cl_icd.h>

#include <span>
#include <string_view>

#include "common/enqueue_calls.hpp"
#include "core/command.hpp"

namespace clpulse::core {

class Enqueue;

/// A call of the program's that blocks.
struct Wait {
  std::string_view name;
  Instant began;
  const Queue* whole_queue = nullptr;  ///< If it waits for all of one.
  std::span<const CommandRef> commands;
  mutable Notes notes;
};

/// How a command ended.
struct Ending {
  cl_int status = CL_COMPLETE;
  std::optional<Timestamps> times;
  std::int64_t clock_offset = 0;   ///< Those times less the host's.
  bool dependency_failed = false;  ///< An event in its wait list.
  std::span<const CommandRef> dependencies;
};

/// Is told what the program does. While there is any observer, each of the program's commands is
/// followed to its end, and has a record with details unless the observer does without.
///
/// Thread safety: any number of threads call at once, never with the model's lock. Any function
/// but `ended` may throw std::bad_alloc.
class Observer {
 public:
  virtual ~Observer() = default;

  /// Its index in any Notes.
  std::size_t slot = 0;

  /// Once, while the loader initializes. It may wrap calls that the model does not describe.
  virtual void start(cl_icd_dispatch& /*table*/) {}

  /// Before the driver's call, with no lock held.
  virtual void enqueuing(Enqueue& /*request*/) {}
  /// After it, accepted or not, with no lock held. It must not throw.
  virtual void enqueue_returned(Enqueue& /*request*/, cl_int /*error*/) {}
  /// The queue's enqueue_lock is held. A command's `ended` comes after this.
  virtual void enqueued(Command& /*command*/, Enqueue& /*request*/) {}
  /// `queue` is null if the handle was bad.
  virtual void rejected(Queue* /*queue*/, const EnqueueCall& /*call*/, cl_int /*error*/) {}
  /// On the polling thread, so it must be brief.
  virtual void ended(Command& /*command*/, const Ending& /*ending*/) {}

  // An observer that is alone may launch kernels with no records, through join_series. It is then
  // told of them by these, in place of the above.

  /// They have completed. As for `ended`.
  virtual void followers_ended(Queue& /*queue*/, std::span<const Follower> /*followers*/,
                               std::span<const Ending> /*endings*/) {}
  /// It has a record after all, and will come to `ended`.
  virtual void follower_recorded(Command& /*command*/, const Follower& /*follower*/) {}

  virtual void user_event_created(Command& /*event*/) {}
  virtual void setting_user_event(Command& /*event*/, cl_int /*status*/) {}
  virtual void user_event_set(Command& /*event*/, Instant /*began*/) {}

  /// The program has flushed the queue, or is about to through a wait.
  virtual void flushed(Queue& /*queue*/) {}
  virtual void waiting(const Wait& /*wait*/) {}
  virtual void waited(const Wait& /*wait*/) {}

  /// The program asks for a status, and is told what this returns.
  virtual cl_int polled(Command& /*command*/, cl_int status) { return status; }
  /// The program is about to learn that the command has ended, other than by a wait, a poll or a
  /// callback of OpenCL's. It must not throw.
  virtual void end_revealed(Command& /*command*/) {}
  /// The library holds the event, and may use it or hand it out with no reference of the program's.
  virtual void held_by_library(Command& /*command*/) {}

  /// True if it takes the callback, to give it to register_callback later.
  virtual bool takes_callback(Command& /*command*/, const Callback& /*callback*/) { return false; }
  /// Must call `run`, once.
  virtual void around_callback(Command& /*command*/, const Callback& /*callback*/,
                               FunctionRef<void()> run) {
    run();
  }

  /// The process is ending, and the driver may be gone.
  virtual void close() {}
};

}  // namespace clpulse::core
