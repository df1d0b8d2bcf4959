// The ways in which a queue is made to wait.
#pragma once

#include <functional>
#include <memory>

#include "runtime/pending.hpp"

namespace clpulse::runtime {

/// Throws UnsupportedError if the queue's driver cannot hold commands back for the host.
void require_host_barriers(const QueueState& queue);

/// A barrier behind a user event. It holds back a queue's later commands until it is opened, or
/// else destroyed.
///
/// Thread safety: any thread may open it; the first counts.
class HostBarrier {
 public:
  explicit HostBarrier(std::shared_ptr<QueueState> queue);
  HostBarrier(const HostBarrier&) = delete;
  HostBarrier& operator=(const HostBarrier&) = delete;
  ~HostBarrier() { open(CL_COMPLETE); }

  /// A negative status fails the commands behind it.
  void open(cl_int status);

 private:
  std::shared_ptr<QueueState> queue_;
  std::shared_ptr<Pending> user_event_;
  std::uint64_t position_;
  std::atomic<bool> opened_ = false;
};

/// Holds back the queue's later commands until `event`, of any context, has ended.
void hold_back(const std::shared_ptr<QueueState>& queue, Pending& event);

void run_in_queue_order(const std::shared_ptr<QueueState>& queue, std::function<void()> function);

}  // namespace clpulse::runtime
