// Work of our own that follows a command's end. No observer sees it. Any thread may call these.
#pragma once

#include <functional>

#include "core/command.hpp"

namespace clpulse::core {

/// It is destroyed with no lock held, while the driver can still be called.
using Cleanup = std::function<void(cl_int status)>;

/// Runs it on a completion thread, where it may block, and destroys it. If the process exits first,
/// or the engine refuses it, it is only destroyed. Throws std::bad_alloc.
void clean_up_after(Command& command, Cleanup cleanup);
bool is_cleanup(const Callback& callback);

/// For exit: destroys those that have not begun, and from now on any new one at once.
void drop_cleanups();

}  // namespace clpulse::core
