// Recording for --summary, --csv and --trace. Its hooks stand in front of the rest of the layer, as
// the program does, and only when a report is wanted.
#pragma once

#include "layer/layer.hpp"

namespace clpulse::layer {

/// Call with the finished table. It also claims the reports' files.
void hook_reports(Driver& table);

/// Completes the files and prints the summary, with no driver call. Later commands are not
/// recorded.
void close_reports() noexcept;

/// Gives `request` to `watch`, and sees that the time spent in its callback is recorded.
cl_int watch_and_time(const poller::Request& request, cl_int (*watch)(const poller::Request&));

}  // namespace clpulse::layer
