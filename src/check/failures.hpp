// failure: commands that the device failed, failed events that are polled for ever, and under
// --strict calls that returned an error.
//
// Thread safety: any thread, under any lock but the model's.
#pragma once

#include "core/observer.hpp"

namespace clpulse::check {

/// Reports the command once, unless it only followed another failure.
void note_failure(core::Command& command, cl_int status, bool dependency_failed);
/// The program is about to fail one, which cancels what waits for it.
void note_failing_user_event();
/// The program was told this status.
void note_poll(const core::Command& command, cl_int status);
/// The program has done something other than poll.
void note_other_activity();

/// Of the current call.
void report_error(cl_int error);

}  // namespace clpulse::check
