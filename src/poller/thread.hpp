#pragma once

namespace clpulse::poller {

/// Starts a detached, named thread that takes none of the process's asynchronous signals. Returns
/// false if the system has no more threads to give.
bool start_thread(void* (*body)(void*), void* argument, const char* name) noexcept;

}  // namespace clpulse::poller
