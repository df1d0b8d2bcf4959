// The engine at exit. Due callbacks run and then it stops, before the driver's own destructors do.
// If a later exit handler needs it, it runs again until that handler returns.
//
// Any thread may call these.
#pragma once

namespace clpulse::core {

/// Call before anything that needs the engine's threads, without the model's lock.
void prepare_engine();
/// Call before anything that may wait for work which the engine was doing.
void resume_if_exiting();

/// The driver may have added exit handlers, as it does while compiling. This puts ours ahead again.
void renew_exit_handler();

}  // namespace clpulse::core
