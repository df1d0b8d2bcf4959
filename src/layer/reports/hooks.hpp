// What the recording hooks share.
#pragma once

#include "layer/layer.hpp"
#include "report/timeline.hpp"

namespace clpulse::layer::reports {

using report::Nanoseconds;

/// The rest of the layer. It is set once, before any hook runs.
inline Driver inner{};

inline Nanoseconds now() { return poller::steady_now().time_since_epoch().count(); }
inline bool tracing() { return !settings().reports.trace.empty(); }
int this_thread_id();

/// Records that this thread did something from `started` until now.
void post_span(report::Activity activity, std::string_view name, Nanoseconds started,
               report::Arrows arrows = {}) noexcept;

void hook_commands(Driver& table);
void hook_hidden_profiling(Driver& table);
void hook_host_calls(Driver& table);
void hook_transfers(Driver& table);

}  // namespace clpulse::layer::reports
