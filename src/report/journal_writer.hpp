// The program's side of the reports. Its threads only copy records into the journal, and never
// touch a file. The command renders them if there is one. Otherwise a thread does, which ends a
// little after the last record.
//
// Every function may be called from any thread, and under the model's lock unless it waits.
#pragma once

#include "report/options.hpp"
#include "report/renderer.hpp"

namespace clpulse::report {

/// Claims the files, with no thread. The child of a fork claims its own when it first posts.
void open_reports(const Options& options);
/// Whether open_reports has been called.
bool is_recording();
/// Null until this process has claimed its files.
Counters* counters();
/// So that the summary can say how many commands never had a row.
void count_enqueue();

/// `repeats` are further commands that differ from it only in their times.
void post(const Command& command, const Arrows& arrows = {},
          std::span<const CommandTimes> repeats = {}) noexcept;
void post(const HostSpan& span, const Arrows& arrows = {}) noexcept;
void post_release(std::uint64_t arrow_id) noexcept;
void post_unseen(std::string_view sentence) noexcept;

/// What this thread has done from `started` until now.
HostSpan span_since(Instant started, Activity activity, std::string_view name);

/// Whether the renderer is. The next function then waits for it, briefly at most.
bool is_far_behind();
void wait_if_behind();

/// Waits until the files are complete, and prints the summary. Later records are dropped.
void close_reports();

}  // namespace clpulse::report
