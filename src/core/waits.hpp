// A wait has two steps: the driver's own, which gives the result and makes memory visible, and then
// a drain of the callbacks.
#pragma once

#include "core/observer.hpp"
#include "poller/drain.hpp"

namespace clpulse::core {

/// Spans one blocking call of the program's.
class ProgramWait {
 public:
  ProgramWait(std::string_view name, const Queue* whole_queue,
              std::span<const CommandRef> commands);
  ProgramWait(const ProgramWait&) = delete;
  ProgramWait& operator=(const ProgramWait&) = delete;
  ~ProgramWait();

  /// These drain the callbacks that were registered before the wait began.
  void drain_queue(poller::Scope scope) const;
  void drain_commands(bool succeeded) const;

 private:
  Wait wait_;
  poller::Registration began_{};
};

// These three throw std::bad_alloc.
cl_int wait_for_events(cl_uint count, const cl_event* events);
cl_int finish(cl_command_queue handle);
cl_int flush_queue(cl_command_queue handle);

/// Sleeps until the poller has seen the command end, flushing its queue. Where the engine cannot
/// help, the calling thread polls. The thread can be cancelled meanwhile.
void sleep_on(Command& command);
/// The same, unless the command has ended already.
void await_end(Command& command);

enum class OutOfTurn { skip, include };
/// The same for the queue's watched commands.
void await_pending(Queue& queue, OutOfTurn out_of_turn, Position before = Position::last);

}  // namespace clpulse::core
