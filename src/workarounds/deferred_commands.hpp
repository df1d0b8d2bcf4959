// Beignet sets aside a command that waits for a user event. It corrupts its lists if the command
// waits for two, as happens also through markers and barriers, and it waits for the command's other
// dependencies inside clSetUserEventStatus. So the driver is told of one user event of ours for
// each such command and of nothing else, and that is set when the command can run.
#pragma once

#include <map>

#include "core/enqueue.hpp"

namespace clpulse::workarounds {

/// Thread safety: any number of threads at once. Its data is under the model's lock.
class DeferredCommands {
 public:
  /// Whether it waits for a user event, or would go ahead of commands that no longer do.
  bool must_defer(const core::Enqueue& request) const;
  /// Changes the request, and calls `pass_on`. It drops the queue's enqueue_lock afterwards.
  cl_int add(core::Enqueue& request, FunctionRef<cl_int()> pass_on);
  /// Runs those that no user event holds any more, unless another thread is doing so.
  void run_freed();

 private:
  struct Deferred {
    core::CommandRef command;
    std::vector<core::CommandRef> wait_list;
    /// The driver would not keep these.
    std::vector<cl_mem> memory;
    cl_event user_event = nullptr;
    bool failed = false;

    ~Deferred();
    void run();
  };
  /// In the order of their enqueues, which keeps to every dependency.
  using Freed = std::map<std::uint64_t, Deferred>;

  std::atomic<std::uint64_t> added_ = 0;
  Freed freed_;  // One stays here until it has ended.
  std::atomic<bool> any_freed_ = false;
  bool running_ = false;
};

}  // namespace clpulse::workarounds
