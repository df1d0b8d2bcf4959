// How far one run has got. Its threads wait on this, and a hang is described from it.
#pragma once

#include <chrono>
#include <compare>
#include <condition_variable>
#include <mutex>

#include "differential/plan.hpp"

namespace clpulse::differential {

struct CallbackId {
  std::size_t step = 0;
  /// On a command that is no step, but was enqueued by this step or by its callback.
  bool is_secondary = false;

  auto operator<=>(const CallbackId&) const = default;
};

class Progress {
 public:
  explicit Progress(const Plan& plan) : plan_(plan) {}

  /// Returns once the steps that this one follows have ended.
  void begin(std::size_t step);
  void end(std::size_t step);

  void expect_callback(CallbackId id);
  void end_callback(CallbackId id);
  void await_callbacks();

  void enter_phase(const char* phase);
  void end_run();
  /// Returns when the run ends, and fails the process if that takes longer than `limit`.
  void watch(std::chrono::seconds limit);

 private:
  const Plan& plan_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::condition_variable run_ended_;
  const char* phase_ = "creating the objects";  // Null once the run has ended.
  StepSet begun_;
  StepSet ended_;
  std::set<CallbackId> callbacks_due_;
};

}  // namespace clpulse::differential
