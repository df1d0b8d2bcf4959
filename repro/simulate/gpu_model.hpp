// The model behind `intel-gpu`, `amd-gpu`, `mesa` and `reorder`. It decides when each command
// starts and what its event shows. The real driver only executes: each command waits there, on a
// queue of its own, for a user event that the model sets.
#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <list>
#include <memory>
#include <random>
#include <unordered_map>

#include "os/clock.hpp"
#include "simulate/simulation.hpp"

namespace clpulse::simulate::gpu {

/// How a vendor's driver differs from the others.
struct Habits {
  Identity identity;  ///< With no platform, the real driver's names stay.
  /// See reorder.cpp.
  bool starts_when_needed = false;
  /// Nothing starts before a flush, which also flushes the queues that it depends on.
  bool needs_flush = false;
  /// An event's first status query or callback flushes its queue.
  bool looking_flushes = false;
  /// Commands complete a batch at a time, and a flush ends a batch. Callbacks then run on the
  /// queue's thread. Otherwise a command completes when it is looked at, by the program or by a
  /// thread that spins while any callback is pending.
  bool completes_in_batches = false;
  bool waits_spin = false;
  /// The first look at a finished event blocks until all that its queue has submitted has ended.
  /// And a copy's event stays pending until the queue's newest copy has ended.
  bool looks_wait_for_queue = false;
  /// With profiling, commands complete one by one, and a running one's event is locked.
  bool profiling_locks_events = false;
  bool last_release_waits = false;
  bool events_hold_queue = false;
  /// After one failure all later commands of the queue fail, and a failed wait list is refused.
  bool failure_spoils_queue = false;
  /// An event's callbacks run newest first, and a late one gets its own state even after a failure.
  bool callbacks_form_a_stack = false;
  bool markers_borrow_stamps = false;
  bool migrations_end_at_first_look = false;
  bool has_copy_queues = false;
  bool wait_for_events_blocks = false;
};

struct Command;
using CommandPtr = std::shared_ptr<Command>;
using Notify = void(CL_CALLBACK*)(cl_event, cl_int, void*);

/// Commands that complete when the last of them has been executed.
struct Batch {
  std::vector<CommandPtr> commands;
  std::size_t unexecuted = 0;
};

struct Queue {
  explicit Queue(cl_command_queue its_handle) : handle(its_handle) {}
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;
  ~Queue();

  cl_command_queue const handle;
  std::size_t references = 1;  ///< The program's.
  bool ordered = true;
  bool profiling = false;
  bool copies_only = false;
  bool spoiled = false;

  std::uint64_t enqueued = 0;
  /// No look at a command up to this one has to wait for the queue.
  std::uint64_t waited_through = 0;
  std::list<CommandPtr> unexecuted;
  std::vector<CommandPtr> unflushed;
  std::vector<std::weak_ptr<Queue>> upstream;
  Batch open_batch;
  std::deque<Batch> closed_batches;
  std::weak_ptr<Command> newest_barrier;
  std::weak_ptr<Command> newest_copy;
  std::weak_ptr<Command> newest_work;

  std::deque<std::function<void()>> deliveries;
  bool has_thread = false;
};

/// Or a user event, which has no queue.
struct Command {
  Command() = default;
  Command(const Command&) = delete;
  Command& operator=(const Command&) = delete;
  ~Command();

  cl_event handle = nullptr;
  cl_event latch = nullptr;
  std::shared_ptr<Queue> queue;
  cl_command_type type = CL_COMMAND_USER;
  std::uint64_t number = 0;
  std::size_t references = 0;  ///< The program's, and one for each callback.
  std::vector<cl_mem> memory;
  std::list<CommandPtr>::iterator place;

  bool flushed = false;
  bool started = false;
  bool dependency_failed = false;
  std::size_t unmet = 0;    ///< Dependencies that have not ended.
  std::size_t held_by = 0;  ///< Those that are, or wait for, an unset user event.
  struct Dependent {
    CommandPtr command;
    bool listed;      ///< In its wait list, so that a failure passes on.
    bool sees_event;  ///< It waits for the status, and not only for the execution.
  };
  std::vector<Dependent> dependents;
  std::vector<CommandPtr> holds;

  // Where commands start when needed.
  std::uint64_t overall_number = 0;
  std::vector<std::weak_ptr<Command>> dependencies;
  bool must_progress = false;  ///< Once it is flushed, since the program could be waiting unseen.
  bool was_polled = false;
  bool needed = false;
  bool has_turn = false;
  std::ptrdiff_t ahead = 0;  ///< Dependencies that have no turn.

  cl_int outcome = CL_QUEUED;  ///< What the device did.
  cl_int status = CL_QUEUED;   ///< What the event shows.
  struct Callback {
    cl_int trigger;
    Notify notify;
    void* data;
  };
  std::vector<Callback> callbacks;

  Instant executed_at;
  Duration seen_after{};
  CommandPtr lender;  ///< Of a marker's timestamps.

  bool executed() const { return outcome <= CL_COMPLETE; }
  bool ended() const { return status <= CL_COMPLETE; }
};

struct Model {
  Table real{};
  Habits habits;
  std::mutex mutex;
  std::condition_variable changed;
  std::atomic<std::uint64_t> changes = 0;  ///< For those that spin.
  std::unordered_map<cl_event, CommandPtr> events;
  std::unordered_map<cl_command_queue, std::weak_ptr<Queue>> queues;
  std::unordered_map<cl_command_queue, std::shared_ptr<Queue>> programs_queues;

  /// Where commands complete when looked at: those with callbacks, and the executed among them.
  std::size_t awaited = 0;
  std::vector<CommandPtr> awaited_and_executed;
  bool has_spinning_thread = false;

  // Where commands start when needed.
  std::uint64_t enqueued = 0;
  std::deque<std::weak_ptr<Command>> recent;
  std::deque<CommandPtr> turns;  ///< The first is running.
  std::mt19937_64 random;
  Instant last_activity;
  bool has_idle_thread = false;
};

/// One call into the model, which it has to itself other than while it waits.
class Call {
 public:
  Call();
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call() noexcept(false);  // A callback may end the thread.

  Model* operator->() const { return &model_; }
  /// Calls `work` when this thread next drops the lock, or now if it has none.
  static void outside(std::function<void()> work);

  /// Null for an unknown handle. It aborts for a queue that is gone.
  CommandPtr event(cl_event handle) const;
  std::shared_ptr<Queue> queue(cl_command_queue handle) const;
  void release(const CommandPtr& command) const;

  /// The real driver has the command, behind its latch.
  void add(const CommandPtr& command, const std::vector<CommandPtr>& wait_list);
  void flush(Queue& queue);
  void set_user_event(const CommandPtr& event, cl_int status);
  void add_callback(const CommandPtr& command, const Command::Callback& callback);
  /// A query, or a registration.
  void look(const CommandPtr& command);
  void wait(const CommandPtr& command);
  void finish(Queue& queue);
  /// The program cannot go on without these.
  void need(std::vector<CommandPtr> commands);

 private:
  void unlock();
  void await(FunctionRef<bool()> condition, bool spin);
  void await_submitted(Queue& queue);
  void close_batch(Queue& queue);
  void complete_batches(Queue& queue);
  void start_if_ready(const CommandPtr& command);
  void executed(const CommandPtr& command, cl_int outcome);
  void complete(const CommandPtr& command);
  void free_dependents(Command& command, bool those_that_see_event);
  void deliver(const CommandPtr& command);
  void run_deliveries(const std::shared_ptr<Queue>& queue);
  void spin_for_callbacks();
  void put_off(const CommandPtr& command);
  void note_flushed(const std::vector<CommandPtr>& commands);
  void give_turns(std::vector<CommandPtr> candidates);
  void end_turn();
  void run_when_idle();

  Model& model_;
  std::unique_lock<std::mutex> lock_;
  std::deque<CommandPtr> failing_;
  std::vector<std::function<void()>> postponed_;
};

void install(Table& table, const Habits& habits);

}  // namespace clpulse::simulate::gpu
