// Threads of our own, and facts about the calling one. Any thread may call these.
#pragma once

#include <cstddef>
#include <cstdint>
#include <ctime>
#include <functional>

namespace clpulse::os {

/// Starts a detached, named thread with SignalMask::for_own_threads(), and waits until it runs.
/// Returns false if the system has no more threads or memory to give.
bool start_thread(const char* name, std::function<void()> body) noexcept;

/// Whether the program's threads have all ended, so that only ours keep the process alive. That
/// happens after pthread_exit from main. It may read a file, so ask rarely.
bool only_own_threads_remain();

/// Whether start_thread started the calling thread.
bool is_own_thread();
int thread_id();
/// Unlike its id, it is never given to a later thread.
std::uint64_t thread_number();
bool is_main_thread();
/// The addresses that its own stack may grow to cover. Empty if they are not known.
struct StackBounds {
  std::uintptr_t lowest = 0;
  std::size_t size = 0;
};
StackBounds stack_bounds();

/// What a thread of this process is doing, as far as the kernel tells.
struct ThreadActivity {
  enum class State : std::uint8_t { running, in_timed_sleep, blocked };
  State state = State::running;
  std::uint64_t sleeps = 0;  ///< How often it has given up its core to wait.
};
ThreadActivity activity_of(int thread);

/// Where a thread was when it made this. Any thread may ask about it, even after it has ended.
struct ThreadPlace {
  static ThreadPlace current();
  /// Whether the caller could run on that core now, and later take turns there: the thread is on no
  /// core, and both have the default scheduling policy. A real-time thread would keep the core for
  /// good. It costs system calls, and is false under a seccomp filter.
  bool can_share_core() const;

  int core = -1;
  int id = 0;
  clockid_t cpu_clock = 0;
};

int current_core();
int usable_cores();
/// Moves the calling thread, and leaves it free to run where it could before. False if it may not
/// use the core, or if a seccomp filter could end the process for asking.
bool move_to_core(int core);
/// By default Linux adds up to 50 µs to each of a thread's sleeps.
void make_sleeps_precise();

/// The signals that a thread blocks.
class SignalMask {
 public:
  static SignalMask current();
  /// All but faults, so that the process's signals go to the program's threads.
  static SignalMask for_own_threads();

  /// Makes it the calling thread's.
  void apply() const;
  friend bool operator==(SignalMask, SignalMask) = default;

 private:
  std::uint64_t bits_ = 0;
};

/// Keeps pthread_cancel from acting on this thread until the end of the scope.
class NoCancellation {
 public:
  NoCancellation();
  NoCancellation(const NoCancellation&) = delete;
  NoCancellation& operator=(const NoCancellation&) = delete;
  ~NoCancellation();

 private:
  int previous_ = 0;
};

}  // namespace clpulse::os
