// The one path of every enqueue, whether the program, an extension or the library makes it.
#pragma once

#include "common/enqueue_calls.hpp"
#include "core/critical_section.hpp"
#include "core/queue.hpp"

namespace clpulse::core {

enum class Origin : std::uint8_t {
  program,
  library,
  internal,  ///< Observers are not told of it.
};

/// One enqueue on its way down the stack of workarounds. The queue's enqueue_lock is held.
class Enqueue {
 public:
  Enqueue(const EnqueueCall& its_call, Queue& its_queue, Origin origin)
      : call(its_call),
        queue(its_queue),
        submission(call.asked),
        submit(call.submit),
        origin_(origin) {}

  const EnqueueCall& call;
  Queue& queue;
  /// Held for the whole call, since a callback may release any of them meanwhile.
  std::vector<CommandRef> wait_list;

  // What a workaround may change before it passes the request on.

  /// If a blocking call is made non-blocking here, the core waits for the command afterwards.
  Submission submission;
  Submit submit;
  Placement placement = Placement::exact;
  bool needs_record = false;
  bool follow = false;
  bool keep_until_end = false;
  bool retyped = false;  ///< `submit` gives the driver a command of another type.
  /// The command has ended when the driver's call returns, whatever its type. That call is made
  /// with no lock, so the driver must bear it beside any other.
  bool runs_in_call = false;

  /// Afterwards, its record, if it has one.
  CommandRef command;
  /// What observers keep for the length of the call. Not destroyed under any lock.
  Notes notes;

  /// Whether it would wait for an unset user event.
  bool blocked() const;
  /// Whether whoever enqueues it asks for its event or its record.
  bool wants_event() const { return call.asked.event != nullptr || origin_ != Origin::program; }
  /// For waiting.
  void unlock_queue();
  void lock_queue();

  /// The whole call. Throws std::bad_alloc, but not once the driver has the command.
  cl_int run();
  /// The bottom of the stack: the driver's call, and the record.
  cl_int submit_and_record();

 private:
  cl_int hold_wait_list();
  cl_int run_observed();
  cl_int pass_down();
  cl_int run_blocking();
  void record(Instant called, bool detailed);

  const Origin origin_;
  std::optional<CriticalSection> section_;
  std::unique_ptr<EnqueueLock, EnqueueLock::Unlock> lock_;
  Position position_{};
  cl_event event_ = nullptr;  // Until a record takes it over.
};

/// A call of the program's. These throw std::bad_alloc.
cl_int enqueue(const EnqueueCall& call);

/// The same for a queue that the caller holds. Unless the call is the program's, `made` gets the
/// record.
cl_int enqueue_on(Queue& queue, Origin origin, const EnqueueCall& call, CommandRef& made);
/// A marker behind all that is in the queue, and a barrier, by whichever call the driver has.
cl_int enqueue_marker(Queue& queue, Origin origin, cl_event* event, CommandRef& made);
cl_int enqueue_barrier(Queue& queue, Origin origin, std::span<const cl_event> wait_list,
                       CommandRef& made);
/// The least piece of real work: it clears the first word of `buffer`.
cl_int enqueue_fill(Queue& queue, Origin origin, std::span<const cl_event> wait_list, cl_mem buffer,
                    CommandRef& made);

}  // namespace clpulse::core
