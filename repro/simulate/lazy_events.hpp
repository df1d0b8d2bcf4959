// The model behind `beignet` and `on-demand`: an event's status changes, and its callbacks run,
// only inside certain calls.
#pragma once

#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <unordered_map>

#include "os/thread.hpp"
#include "simulate/beignet_memory.hpp"

namespace clpulse::simulate::lazy {

struct Event;
using EventPtr = std::shared_ptr<Event>;
using Notify = void(CL_CALLBACK*)(cl_event, cl_int, void*);

/// What one thread has enqueued on one queue and not yet seen end.
struct ThreadList {
  std::list<EventPtr> pending;

  // Beignet only.

  /// Only the owning thread can move the pointer to the oldest. If another completes that one, the
  /// pointer stays there for good, and those behind it drop out of the list.
  const Event* stale_head = nullptr;
  bool head_freed = false;
  std::size_t walks = 0;  ///< Calls of the owner's that are going through the list.
  /// What clFinish waits for. A marker forgets it.
  RealEvent newest_work;
};

struct Queue {
  cl_command_queue handle = nullptr;
  std::size_t references = 1;
  std::map<std::uint64_t, ThreadList> lists;  ///< By thread number.
  /// Beignet: its commands that wait for a user event, and the barriers among those.
  std::list<EventPtr> deferred;
  std::list<EventPtr> deferred_barriers;
};

struct Event {
  cl_event handle = nullptr;  ///< Holds a real reference until the event is forgotten.
  std::shared_ptr<Queue> queue;
  std::size_t references = 0;  ///< The program's.
  bool asked_for = true;
  cl_int status = CL_QUEUED;
  struct Callback {
    cl_int trigger;
    Notify notify;
    void* data;
  };
  std::vector<Callback> callbacks;

  std::uint64_t owner = 0;
  std::optional<std::list<EventPtr>::iterator> place;  ///< In its owner's list.

  /// Beignet: the unset user events that hold it, and the real one that stands for them.
  std::set<const Event*> unset_user_events;
  cl_event latch = nullptr;
  std::vector<EventPtr> dependencies;
  std::vector<cl_mem> memory;

  /// Beignet: only the GPU's own work has true times.
  cl_command_type type = CL_COMMAND_USER;
  std::map<cl_profiling_info, cl_ulong> stamps;
};

struct Model {
  Table real{};
  /// Adds Beignet's other faults to the lazy status.
  bool is_beignet = false;
  std::mutex mutex;
  std::unordered_map<cl_event, EventPtr> events;
  std::unordered_map<cl_command_queue, std::shared_ptr<Queue>> queues;
  std::list<EventPtr> deferred;
};

/// One call into the simulated driver. It has the model to itself, other than within `outside`.
class Call {
 public:
  Call();
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call();

  Model* operator->() const { return &model_; }
  /// For whatever blocks, or runs the program's code.
  void outside(FunctionRef<void()> work);

  /// Null for an unknown handle.
  EventPtr event(cl_event handle) const;
  std::shared_ptr<Queue> queue(cl_command_queue handle) const;

  /// Takes over a real reference to a new command's event.
  EventPtr adopt(cl_event handle, const std::shared_ptr<Queue>& queue, bool asked_for);
  void add_to_own_list(const EventPtr& event);
  /// Looks at the real status, and runs the callbacks if the event has ended.
  void advance(const EventPtr& event);
  void wait_and_advance(const EventPtr& event);
  enum class Wait { no, yes };
  /// The same for the commands that the calling thread enqueued.
  void advance_own(Queue& queue, Wait wait);
  void forget_if_unused(const EventPtr& event);
  void forget_unused_of(const Queue& queue);

  /// Aborts if Beignet is being simulated, since the real one would now corrupt memory.
  void hazard(const char* what) const;

 private:
  void take_out_of_list(Event& event) const;

  Model& model_;
  std::vector<cl_event> to_release_;  // Once the call ends: a release can run the program's code.
};

// Beignet's enqueue and its user events, in beignet.cpp.
cl_int enqueue_as_beignet(Call& call, const std::shared_ptr<Queue>& queue,
                          const EnqueueCall& request);
void resume_deferred(Call& call, const Event& user_event, cl_int status);
void finish_as_beignet(Call& call, Queue& queue);
/// Replaces the real driver's timestamp.
cl_ulong stamp_as_beignet(Event& event, cl_profiling_info name, cl_ulong true_time);

/// Submits a command with an event whether or not one was asked for, and adopts that.
cl_int submit_and_adopt(Call& call, const std::shared_ptr<Queue>& queue, const EnqueueCall& request,
                        Submission submission, EventPtr& event);

}  // namespace clpulse::simulate::lazy
