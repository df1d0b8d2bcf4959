#include "os/thread.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <optional>
#include <string_view>

#include "os/process.hpp"

namespace clpulse::os {
namespace {

// glibc gives threads only 2 MiB when the stack limit is "unlimited".
constexpr std::size_t kLeastStack = std::size_t{8} << 20;

struct OwnThreads : std::atomic<long> {};
thread_local bool own_thread = false;

// The program's threads that have started one of ours, and have not ended.
struct LiveStarters : std::atomic<long> {};

// A key's destructor runs even when main calls pthread_exit. A thread_local object's does not.
void count_as_starter() {
  static const std::optional<pthread_key_t> key = []() -> std::optional<pthread_key_t> {
    const auto ended = [](void* count) { --*static_cast<LiveStarters*>(count); };
    pthread_key_t made{};
    return pthread_key_create(&made, ended) == 0 ? std::optional(made) : std::nullopt;
  }();
  auto& count = per_process<LiveStarters>();
  if (key && pthread_getspecific(*key) != &count && pthread_setspecific(*key, &count) == 0) ++count;
}

// It lives on the stack of the thread that starts the new one.
struct ThreadStart {
  const char* name;
  std::function<void()> body;
  sem_t running{};
};

void* run_thread(void* data) {
  struct Counted {
    Counted() { ++per_process<OwnThreads>(); }
    ~Counted() { --per_process<OwnThreads>(); }
  } const counted;
  own_thread = true;
  auto& start = *static_cast<ThreadStart*>(data);
  const char* name = start.name;
  const std::function<void()> body = std::move(start.body);
  sem_post(&start.running);
  pthread_setname_np(pthread_self(), name);
  body();
  return nullptr;
}

// Empty if the file cannot be read.
std::array<char, 8192> start_of_file(const char* path) {
  const NoCancellation no_cancellation;
  std::array<char, 8192> text{};
  const int file = open(path, O_RDONLY | O_CLOEXEC);
  if (file < 0) return text;
  if (read(file, text.data(), text.size() - 1) < 0) text[0] = '\0';
  close(file);
  return text;
}

// Sandboxes end the process for calls that they do not expect.
bool has_seccomp_filter() { return prctl(PR_GET_SECCOMP) != 0; }

}  // namespace

bool start_thread(const char* name, std::function<void()> body) noexcept try {
  per_process<OwnThreads>();
  if (!own_thread) count_as_starter();
  ThreadStart start{name, std::move(body)};
  sem_init(&start.running, 0, 0);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  std::size_t stack = 0;
  pthread_attr_getstacksize(&attributes, &stack);
  pthread_attr_setstacksize(&attributes, std::max(stack, kLeastStack));
  pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  const SignalMask callers = SignalMask::current();
  SignalMask::for_own_threads().apply();
  pthread_t thread{};
  const bool started = pthread_create(&thread, &attributes, run_thread, &start) == 0;
  callers.apply();
  pthread_attr_destroy(&attributes);
  // glibc allocates a loaded module's thread-local block at its first use, and aborts if it cannot.
  // So the thread gets its block now, before the program can use up the memory.
  const NoCancellation no_cancellation;
  while (started && sem_wait(&start.running) != 0) continue;
  sem_destroy(&start.running);
  return started;
} catch (const std::bad_alloc&) {
  return false;
}

bool only_own_threads_remain() {
  if (per_process<LiveStarters>() != 0) return false;
  // The fields after the name begin with the main thread's state. The 18th counts the threads.
  const auto stat = start_of_file("/proc/self/stat");
  const char* field = std::strrchr(stat.data(), ')');
  if (field == nullptr || field[2] != 'Z') return false;
  for (int i = 0; i < 18 && field != nullptr; ++i) field = std::strchr(field + 1, ' ');
  return field != nullptr && std::strtol(field, nullptr, 10) <= per_process<OwnThreads>() + 1;
}

bool is_own_thread() { return own_thread; }

int thread_id() {
  thread_local std::pair<int, unsigned> id_and_forks;
  if (id_and_forks.first == 0 || id_and_forks.second != forks) id_and_forks = {gettid(), forks};
  return id_and_forks.first;
}

std::uint64_t thread_number() {
  static std::atomic<std::uint64_t> threads = 0;
  thread_local const std::uint64_t number = ++threads;
  return number;
}

bool is_main_thread() { return gettid() == getpid(); }

StackBounds stack_bounds() {
  thread_local const StackBounds bounds = []() -> StackBounds {
    pthread_attr_t attributes;
    if (pthread_getattr_np(pthread_self(), &attributes) != 0) return {};
    void* lowest = nullptr;
    std::size_t size = 0;
    pthread_attr_getstack(&attributes, &lowest, &size);
    pthread_attr_destroy(&attributes);
    return {reinterpret_cast<std::uintptr_t>(lowest), size};
  }();
  return bounds;
}

ThreadActivity activity_of(int thread) {
  using enum ThreadActivity::State;
  const auto file = [thread](const char* name) {
    std::array<char, 64> path{};
    std::snprintf(path.data(), path.size(), "/proc/self/task/%d/%s", thread, name);
    return start_of_file(path.data());
  };
  ThreadActivity activity;
  const auto call = file("syscall");
  char* end = nullptr;
  const long number = std::strtol(call.data(), &end, 10);  // Or the word "running".
  if (end != call.data() && number >= 0)
    activity.state =
        number == SYS_nanosleep || number == SYS_clock_nanosleep ? in_timed_sleep : blocked;
  constexpr const char* kField = "\nvoluntary_ctxt_switches:";
  const auto status = file("status");
  if (const char* field = std::strstr(status.data(), kField))
    activity.sleeps = std::strtoull(field + std::strlen(kField), nullptr, 10);
  return activity;
}

ThreadPlace ThreadPlace::current() {
  ThreadPlace place{current_core(), thread_id()};
  pthread_getcpuclockid(pthread_self(), &place.cpu_clock);
  return place;
}

bool ThreadPlace::can_share_core() const {
  timespec first{};
  timespec second{};
  return core >= 0 && !has_seccomp_filter() && clock_gettime(cpu_clock, &first) == 0 &&
         clock_gettime(cpu_clock, &second) == 0 && first.tv_nsec == second.tv_nsec &&
         sched_getscheduler(id) == SCHED_OTHER && sched_getscheduler(0) == SCHED_OTHER;
}

int current_core() { return sched_getcpu(); }

int usable_cores() {
  cpu_set_t cores;
  // It fails only where there are more than the set can hold.
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : CPU_SETSIZE;
}

bool move_to_core(int core) {
  cpu_set_t usable;
  if (has_seccomp_filter() || sched_getaffinity(0, sizeof usable, &usable) != 0 ||
      !CPU_ISSET(core, &usable)) {
    return false;
  }
  cpu_set_t one{};
  CPU_SET(core, &one);
  return sched_setaffinity(0, sizeof one, &one) == 0 &&
         sched_setaffinity(0, sizeof usable, &usable) == 0;
}

void make_sleeps_precise() { prctl(PR_SET_TIMERSLACK, 1000UL); }

SignalMask SignalMask::current() {
  sigset_t blocked;
  pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
  SignalMask mask;
  std::memcpy(&mask.bits_, &blocked, sizeof mask.bits_);
  return mask;
}

SignalMask SignalMask::for_own_threads() {
  SignalMask mask;
  mask.bits_ = ~std::uint64_t{0};
  // POCL catches SIGFPE, and may run kernels on any thread.
  for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS, SIGABRT}) {
    mask.bits_ &= ~(std::uint64_t{1} << (fault - 1));
  }
  return mask;
}

void SignalMask::apply() const {
  sigset_t blocked{};
  std::memcpy(&blocked, &bits_, sizeof bits_);
  pthread_sigmask(SIG_SETMASK, &blocked, nullptr);
}

NoCancellation::NoCancellation() { pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &previous_); }
NoCancellation::~NoCancellation() { pthread_setcancelstate(previous_, nullptr); }

}  // namespace clpulse::os
