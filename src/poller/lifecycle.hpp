#pragma once

#include "poller/engine.hpp"

namespace clpulse::poller {

/// The one engine of a process, kept safe across exit and fork. It is never destroyed:
/// exit leaves other threads running, and the program's exit handlers may still call OpenCL.
///
/// At exit, due callbacks run and then the engine stops, before the driver's own destructors do.
/// If a later exit handler needs the engine, it runs again until that handler returns.
///
/// Thread safety: every function may be called from any thread. There is one instance to a module.
class Lifecycle {
 public:
  /// `driver` must last as long as the process.
  explicit Lifecycle(const Driver& driver);

  /// In the child of a fork, a new engine: the parent's work is the parent's.
  Engine& engine() const { return *engine_.load(std::memory_order_acquire); }

  /// Engine::watch. After the engine has stopped, callbacks go to the driver.
  cl_int watch(const Request& request, const Placement& placement) noexcept;
  cl_int sleep_on(cl_event event, const Placement& placement) noexcept;
  /// Call before anything else that needs the engine's threads.
  void prepare() noexcept;

  /// Drivers add exit handlers as they go, above all while compiling. This puts ours ahead again.
  void renew_exit_handler() noexcept;
  /// Has exit call `wait` once the due callbacks have run.
  void follow_due_callbacks_at_exit(void (*wait)()) { after_due_callbacks_ = wait; }

 private:
  struct AheadOfExitHandlers;

  void let_due_work_run() const;
  static void on_exit();

  const Driver& driver_;
  Engine::Options options_;
  std::atomic<Engine*> engine_;
  std::atomic<bool> prepared_ = false;
  std::atomic<void (*)()> after_due_callbacks_ = nullptr;
  Engine* parents_engine_ = nullptr;  // Only so that leak checkers see it.
};

}  // namespace clpulse::poller
