#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <typeinfo>

#include "clpulse/command.hpp"
#include "os/clock.hpp"
#include "runtime/queue_state.hpp"

namespace clpulse::runtime {

/// The library's reference to one of the core's commands. Whoever sees its end first makes that
/// known to all: the poller, a query or a wait. Always owned by a shared_ptr.
///
/// Thread safety: any number of threads at once.
class Pending : public std::enable_shared_from_this<Pending> {
 public:
  /// Is told the final status by whoever sees it. It must be brief, and must not wait.
  using Listener = std::function<void(cl_int status)>;
  using ListenerId = std::uint64_t;

  /// Takes over the reference. `queue` is null for a user event, and for a queue that the library
  /// was never given.
  Pending(const clpulse_held& held, std::shared_ptr<QueueState> queue, bool is_user_event = false);
  Pending(const Pending&) = delete;
  Pending& operator=(const Pending&) = delete;
  ~Pending() { service().drop(held_.record); }

  /// These throw Error.
  static std::shared_ptr<Pending> adopt(cl_event event);
  static std::shared_ptr<Pending> marker(const std::shared_ptr<QueueState>& queue);
  static std::shared_ptr<Pending> user_event(cl_context context);

  cl_event event() const { return held_.event; }
  std::uint64_t position() const { return held_.position; }
  bool is_user_event() const { return is_user_event_; }
  const std::shared_ptr<QueueState>& queue() const { return queue_; }

  /// Whether it may end in a failure that the driver knows nothing of.
  bool may_fail_unseen() const {
    return queue_ && queue_->limits().cannot_fail_commands && queue_->may_overrule(position());
  }

  /// The final status if that is known, else CL_QUEUED. It makes no driver call.
  cl_int known_status() const { return status_.load(std::memory_order_acquire); }
  bool ended() const { return known_status() <= CL_COMPLETE; }
  /// The status now. It flushes the queue once, so that asking again and again makes progress.
  cl_int poll();
  /// Spins, then leaves the wait to the driver. Returns the final status.
  cl_int spin();
  /// Only spins, and for no longer than that would.
  void spin_for(Timeout timeout);
  void flush();

  /// Has the poller flush the queue, and see the end promptly.
  void follow() const;
  /// If its end is known already, `listener` is told at once. Until then this object is kept alive.
  ListenerId listen(Listener listener);
  /// The listener may still be running, or about to.
  void unlisten(ListenerId id);
  /// Calls `callback` with the final status, under the promises. `kind` is the type of the
  /// program's own closure. When one call stalls, waits may skip the others of its kind.
  void call_back(const std::type_info& kind, std::function<void(cl_int status)> callback);

  /// Once it has ended, lets its callbacks return, if they were registered before service().now()
  /// gave `began`. With `and_earlier`, those of the commands ahead of it too.
  void drain(std::uint32_t began, bool and_earlier = false) const;

  /// These two are for a command that is complete.
  Timestamps timestamps() const;
  Instant seen();

 private:
  struct Shared {
    Instant seen;
    bool told_by_poller = false;
    ListenerId next_id = 0;
    std::map<ListenerId, Listener> listeners;
  };

  struct Job;

  template <std::size_t Kind>
  static void CL_CALLBACK run_job(cl_event event, cl_int status, void* data);
  clpulse_times times() const;
  void settle(cl_int status);

  const clpulse_held held_;
  const std::shared_ptr<QueueState> queue_;
  const bool is_user_event_;
  std::atomic<cl_int> status_ = CL_QUEUED;
  std::atomic<bool> flushed_ = false;
  Guarded<Shared> shared_;
};

}  // namespace clpulse::runtime
