// The ways in which a queue is made to wait.
#pragma once

#include <functional>
#include <memory>

#include "runtime/pending.hpp"

namespace clpulse::runtime {

/// Throws UnsupportedError if the queue's driver cannot hold commands back for the host.
void require_gates(const QueueState& queue);

/// Holds back a queue's later commands until it is opened, or else destroyed.
///
/// Thread safety: any thread may open it; the first counts.
class Gate {
 public:
  explicit Gate(std::shared_ptr<QueueState> queue);
  Gate(const Gate&) = delete;
  Gate& operator=(const Gate&) = delete;
  ~Gate() { open(CL_COMPLETE); }

  /// A negative status fails the commands behind it.
  void open(cl_int status);

 private:
  std::shared_ptr<QueueState> queue_;
  Owned<cl_event> user_event_;
  std::unique_ptr<Pending> barrier_;
  std::uint64_t place_;
  std::atomic<bool> opened_ = false;
};

/// Holds back the queue's later commands until `event`, of any context, has ended.
void hold_back(const std::shared_ptr<QueueState>& queue, Pending& event);

void run_in_queue_order(const std::shared_ptr<QueueState>& queue, std::function<void()> function);

}  // namespace clpulse::runtime
