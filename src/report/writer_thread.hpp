// The thread that writes the reports. Other threads only hand rows over, so they never touch a
// file. It ends a little after the last row.
//
// Every function may be called from any thread.
#pragma once

#include "os/clock.hpp"
#include "report/options.hpp"
#include "report/timeline.hpp"

namespace clpulse::report {

/// Claims the files, with no thread. The child of a fork claims its own when it first posts.
void open_reports(const Options& options);

void post(const Command& command, Arrows arrows = {}) noexcept;
/// Records that this thread did something from `started` until now.
void post_span(Activity activity, std::string_view name, Instant started,
               Arrows arrows = {}) noexcept;
void warn_of_lost_row() noexcept;

/// These wait, briefly at most: if the thread has fallen far behind, and until it has written all.
void wait_if_behind();
void wait_until_written();

/// Completes the files and prints the summary. Later rows are dropped.
void close_reports();

inline Nanoseconds nanoseconds(Instant time) { return time.time_since_epoch().count(); }

}  // namespace clpulse::report
