// Once any thread knows that a command has ended, it comes before all later ones, since the
// program's own locks cannot be seen. So a race is missed if a callback, or another thread's wait,
// happens to come before its second command. To make that rare, such news is held back for a moment
// while other threads are enqueuing. A thread that needs the news stops enqueuing, and so gets it.
//
// Thread safety: any thread, with no lock held.
#pragma once

#include <cstdint>

namespace clpulse::check {

/// Spans the checks' work on an enqueue.
class EnqueueInBurst {
 public:
  EnqueueInBurst();
  EnqueueInBurst(const EnqueueInBurst&) = delete;
  EnqueueInBurst& operator=(const EnqueueInBurst&) = delete;
  ~EnqueueInBurst();
};

/// In a program with several threads, returns when none has enqueued for a moment. All such delays
/// together are limited to a small share of the process's time. Waits go before callbacks, since a
/// thread that returns may enqueue more, and then older news first.
void await_end_of_burst(std::uint64_t newest_command);

}  // namespace clpulse::check
