#pragma once

#include <CL/cl_icd.h>

namespace clpulse::report {

/// Wraps the calls that the reports need and that are no commands: builds and allocations.
void hook_host_calls(cl_icd_dispatch& table);

/// Waits, briefly at most, until the poller has seen the ends of the commands that have ended.
void record_ended_commands();

}  // namespace clpulse::report
