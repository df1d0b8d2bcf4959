#include "check/watchdog.hpp"

#include <algorithm>
#include <thread>

#include "check/findings.hpp"
#include "check/flushes.hpp"
#include "check/hangs.hpp"
#include "core/model.hpp"
#include "os/message.hpp"

namespace clpulse::check {
namespace {

using namespace std::chrono_literals;

struct Watchdog {
  List<RunningCallback> callbacks;
  bool has_thread = false;
  bool called = false;
};

auto watchdog() { return os::per_process<Guarded<Watchdog>>().lock(); }

// True if it reported anything.
bool report_hangs(Duration limit) {
  const Instant now = steady_now();
  std::vector<std::string> reports = describe_new_hangs(now, limit);
  for (const auto shared = watchdog(); RunningCallback & callback : shared->callbacks) {
    if (now - callback.began < limit || std::exchange(callback.reported, true)) continue;
    reports.push_back(describe_slow_callback(callback.command, now - callback.began));
  }
  for (const std::string& report : reports) say(report);
  return !reports.empty();
}

// True if there may be more to do.
bool look() try {
  if (core::lock()->stopped) return true;  // The driver may be gone.
  const bool holding = options.check && release_overdue_callbacks();
  if (!options.hang_after) return holding;
  if (report_hangs(*options.hang_after) && options.check) end_hung_program();
  return holding || !core::lock()->ledger.active.empty();
} catch (const std::bad_alloc&) {
  return true;
}

void keep_watch() {
  poller::this_thread().is_client = true;
  const Duration longest = options.check ? 50ms : 1s;
  const Duration tick = std::clamp<Duration>(options.hang_after.value_or(1s) / 8, 1ms, longest);
  while (true) {
    watchdog()->called = false;
    std::this_thread::sleep_for(tick);
    const bool busy = look() && !os::only_own_threads_remain();
    const auto shared = watchdog();
    shared->has_thread = busy || shared->called || !shared->callbacks.empty();
    if (!shared->has_thread) return;
  }
}

}  // namespace

void wake_watchdog() {
  const auto shared = watchdog();
  shared->called = true;
  shared->has_thread = shared->has_thread || os::start_thread("clpulse-watch", keep_watch);
}

RunningCallback::RunningCallback(const core::Command& of) : command(of) {
  if (!options.hang_after) return;
  began = steady_now();
  watchdog()->callbacks.push_back(*this);
  wake_watchdog();
}

RunningCallback::~RunningCallback() {
  if (!options.hang_after) return;
  const auto shared = watchdog();
  unlink();
}

}  // namespace clpulse::check
