// What the polling thread needs of the system: to be woken, and to move to the program's core.

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <future>
#include <thread>

#include "os/thread.hpp"
#include "os/wakeup.hpp"
#include "support/catch.hpp"

namespace {

using namespace clpulse;
using namespace std::chrono_literals;

bool is_sandboxed() { return prctl(PR_GET_SECCOMP) != 0; }

bool forbid_setting_affinity() {
  std::array<sock_filter, 4> steps{{{BPF_LD | BPF_W | BPF_ABS, 0, 0, offsetof(seccomp_data, nr)},
                                    {BPF_JMP | BPF_JEQ | BPF_K, 0, 1, SYS_sched_setaffinity},
                                    {BPF_RET | BPF_K, 0, 0, SECCOMP_RET_KILL_PROCESS},
                                    {BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ALLOW}}};
  const sock_fprog filter{steps.size(), steps.data()};
  return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
         prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0;
}

}  // namespace

TEST_CASE("a wake-up ends a sleep whether it comes before or during it") {
  os::Wakeup wakeup;
  CHECK_FALSE(wakeup.sleep(1ms));
  CHECK_FALSE(wakeup.sleep(-1ms));
  wakeup.raise();
  CHECK(wakeup.sleep(60s));
  for (int round = 0; round < 200; ++round) {
    wakeup.clear();
    REQUIRE_FALSE(wakeup.raised());
    const std::jthread other([&] { wakeup.raise(); });
    REQUIRE(wakeup.sleep(60s));
  }
}

TEST_CASE("a thread that has moved may still use all its cores") {
  const int cores = os::usable_cores();
  CHECK(os::move_to_core(os::current_core()) == !is_sandboxed());
  CHECK_FALSE(os::move_to_core(-1));
  CHECK(os::usable_cores() == cores);
}

TEST_CASE("a move does not end a process whose sandbox forbids it") {
  const pid_t child = fork();
  if (child == 0) _exit(forbid_setting_affinity() && !os::move_to_core(os::current_core()) ? 0 : 1);
  int status = -1;
  waitpid(child, &status, 0);
  CHECK(status == 0);
}

TEST_CASE("a thread's core can be shared while it sleeps, unless its policy is special") {
  CHECK_FALSE(os::ThreadPlace().can_share_core());
  std::promise<os::ThreadPlace> told;
  std::promise<void> may_end;
  std::thread other([&] {
    told.set_value(os::ThreadPlace::current());
    may_end.get_future().wait();
  });
  const os::ThreadPlace place = told.get_future().get();
  const bool allowed = !is_sandboxed() && sched_getscheduler(0) == SCHED_OTHER;
  const Instant deadline = steady_now() + 60s;
  bool seen_asleep = false;
  while (allowed && !seen_asleep && steady_now() < deadline) seen_asleep = place.can_share_core();
  CHECK(seen_asleep == allowed);
  const sched_param priority{};
  // Unlike the real-time policies, this one needs no privilege.
  CHECK(sched_setscheduler(place.id, SCHED_IDLE, &priority) == 0);
  CHECK_FALSE(place.can_share_core());
  may_end.set_value();
  other.join();
}
