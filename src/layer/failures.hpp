#pragma once

#include <shared_mutex>
#include <span>

#include "layer/queue.hpp"

namespace clpulse::layer {

/// For drivers with Quirks::fragile_failures, where only a user event can fail a command.
///
/// Such a driver frees a failing command's event while still using it, and leaves it in the lists
/// of its other dependencies. So the guard holds a reference to every command that could fail, and
/// to one that did until its dependencies have ended. It also keeps a failure from spreading
/// through the driver while such a command is being enqueued.
///
/// An object of this class spans one enqueue.
class FailureGuard {
 public:
  FailureGuard(Queue& queue, std::span<const cl_event> wait_list);
  FailureGuard(const FailureGuard&) = delete;
  FailureGuard& operator=(const FailureGuard&) = delete;
  ~FailureGuard();

  /// The command could fail. It must not block while this object lives, and must be given to
  /// `hold`.
  bool at_risk() const { return at_risk_; }
  /// Its wait list holds a failed event, and the driver would leave it queued for ever.
  bool doomed() const { return doomed_; }
  void hold(cl_event event);

  static bool any_user_event_unset();
  static void on_user_event_created();
  /// Calls clSetUserEventStatus.
  static cl_int set_user_event(cl_event event, cl_int status);
  static void on_wait_ended();
  static void on_queue_finished(Queue& queue);
  static void on_queue_released(Queue& queue);
  static bool held_by_this_thread();

 private:
  std::shared_lock<std::shared_mutex> no_failures_;
  bool at_risk_ = false;
  bool doomed_ = false;
};

}  // namespace clpulse::layer
