// The thread that writes the reports. The program's threads only hand records over, so they never
// touch a file. It runs while anything is pending, and ends a little after that.
//
// Every function may be called from any thread. Its one lock is taken last, and is never held
// across a driver call.
#pragma once

#include "layer/reports/collector.hpp"

namespace clpulse::layer::reports {

/// Claims the files, with no thread and no driver call. The child of a fork claims its own when it
/// first posts.
void open_reports();

/// If the thread has fallen far behind, these wait a while for it.
void post(Posted&& command);
void post(PostedSpan&& span);
void warn_of_lost_record() noexcept;

/// Waits, briefly at most, until the commands that have ended are written and their events
/// released.
void catch_up() noexcept;

/// Drivers add exit handlers as they compile. This puts the reporter's ahead of them again.
void renew_exit_handler() noexcept;

}  // namespace clpulse::layer::reports
