// Work that must follow the callbacks that are due: a program may free in a destructor callback
// what its event callbacks read. Any thread may call these.
#pragma once

#include <functional>

#include "os/clock.hpp"

namespace clpulse::core {

/// How long a driver's thread, and so its device, may be held for the sake of slow callbacks.
inline constexpr Duration kLongestHoldUp = std::chrono::milliseconds(20);

enum class Caller {
  program,  ///< It waits for the callbacks, as any wait does.
  driver,   ///< It waits for kLongestHoldUp at most.
};

/// Runs `work` on this thread if that can wait, or need not. Otherwise it is deferred: it runs, in
/// order, on a thread that ends with it. From a callback it follows only that callback's lane.
void run_after_due_callbacks(const std::function<void()>& work, Caller caller);

/// These wait for deferred work: for kLongestHoldUp, and for as long as it makes progress.
void await_deferred_work_briefly();
void await_deferred_work();

}  // namespace clpulse::core
