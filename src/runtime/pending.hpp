#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <optional>

#include "runtime/queue_state.hpp"

namespace clpulse::runtime {

/// One OpenCL event on its way to its end, which whoever sees first makes known to all: the engine,
/// a query or a wait. Always owned by a shared_ptr.
///
/// Thread safety: any number of threads at once.
class Pending : public std::enable_shared_from_this<Pending> {
 public:
  /// Is told the final status by whoever sees it. It must be brief, and must not wait.
  using Listener = std::function<void(cl_int status)>;
  using ListenerId = std::uint64_t;

  /// Takes over a command that the library has just enqueued on `queue`. `cover_ahead` needs
  /// `born`, from before the enqueue: a later ticket could take in a later command.
  Pending(Owned<cl_event> event, std::shared_ptr<QueueState> queue, poller::Ticket born = {});
  ~Pending();

  /// Retains a user's event, and follows it if it is a command. Throws Error.
  static std::shared_ptr<Pending> adopt(cl_event event);
  static std::shared_ptr<Pending> marker(const std::shared_ptr<QueueState>& queue);
  /// Takes over a user event that will be set through backend::set_gate.
  static std::shared_ptr<Pending> own_gate(Owned<cl_event> user_event);

  cl_event event() const { return event_.get(); }
  cl_context context() const;
  /// Null for a user event.
  const std::shared_ptr<QueueState>& queue() const { return queue_; }

  /// Whether it may end in a failure that the driver knows nothing of.
  bool may_fail_unseen() const {
    return queue_ && queue_->quirks().fragile_failures && queue_->may_overrule(place_);
  }

  /// The final status if that is known, else CL_QUEUED. It makes no driver call.
  cl_int known_status() const { return status_.load(std::memory_order_acquire); }
  bool ended() const { return known_status() <= CL_COMPLETE; }
  /// The status now. It flushes the queue once, so that asking again and again makes progress.
  cl_int poll();
  /// Spins, then leaves the wait to the driver. Returns the final status.
  cl_int spin();
  void flush();

  /// Has the engine flush the queue and report the end. The engine then keeps this object alive.
  void follow();
  /// Follows the event. If its end is known already, `listener` is told at once.
  ListenerId listen(Listener listener);
  /// The listener may still be running, or about to.
  void unlisten(ListenerId id);
  /// Calls `callback` with the final status, under the promises.
  void call_back(std::function<void(cl_int status)> callback);

  /// Lets this event's callbacks return. Call it once the event has ended.
  void cover(poller::Ticket wait_began) const;
  /// The same for the callbacks of all commands that were adopted before this marker.
  void cover_ahead() const;
  /// That, and for callbacks on earlier commands that came between this marker and the wait.
  void cover_captured(poller::Ticket wait_began) const;

  /// When the end was first seen. Only once it has been.
  poller::Instant seen() { return shared_.lock()->seen; }
  /// Of an adopted command that is complete.
  Timestamps timestamps() { return queue_->timeline().timestamps(*entry_, event()); }

 private:
  struct Shared {
    poller::Instant seen;
    ListenerId next_id = 0;
    std::map<ListenerId, Listener> listeners;
  };

  cl_int confirm();
  void settle(cl_int status);
  void outlive_engine();
  static void follow_orphans();

  std::shared_ptr<QueueState> queue_;
  Owned<cl_event> event_;
  const std::uint64_t place_;
  const poller::Ticket born_;
  bool is_own_gate_ = false;
  std::unique_ptr<Timeline::Entry> entry_;
  std::atomic<cl_int> status_ = CL_QUEUED;
  std::atomic<bool> flushed_ = false;
  std::atomic<bool> followed_ = false;
  std::atomic<bool> left_to_driver_ = false;
  std::mutex settling_;  // Taken before the library's other locks, and never across a driver call.
  Guarded<Shared> shared_;
};

}  // namespace clpulse::runtime
