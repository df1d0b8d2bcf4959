#include "check/watchdog.hpp"

#include <algorithm>
#include <ctime>
#include <thread>

#include "check/flushes.hpp"
#include "check/hangs.hpp"
#include "core/model.hpp"
#include "os/message.hpp"

namespace clpulse::check {
namespace {

using namespace std::chrono_literals;

// A compiler that keeps a core busy gets this many times the limit, and at least this long.
constexpr int kCompilerPatience = 10;
constexpr Duration kLeastCompilerPatience = 60s;

struct Watchdog {
  List<Activity> activities;
  bool has_thread = false;
  bool called = false;
};

struct Progress : std::atomic<bool> {};
thread_local Activity* innermost_activity = nullptr;

auto watchdog() { return os::per_process<Guarded<Watchdog>>().lock(); }

// Its clock counts only the time in which it runs, so that a process that was stopped, or a machine
// that was suspended, is not taken for hung.
class Watch {
 public:
  explicit Watch(Duration tick) : tick_(tick) {}

  // True if there may be more to do.
  bool look() try {
    const Instant now = steady_now();
    clock_ += std::min<Duration>(now - std::exchange(last_look_, now), 2 * tick_);
    if (core::lock()->stopped) return true;  // The driver may be gone.
    const bool holding = options().finds(Kind::flush) && release_overdue_callbacks();
    if (!options().finds(Kind::hang)) return holding;
    const bool pending = !core::lock()->ledger.active.empty();
    const bool in_call = !watchdog()->activities.empty();
    if (os::per_process<Progress>().exchange(false) || holding || !(pending || in_call))
      last_progress_ = clock_;
    const Duration limit = *options().hang_after;
    const std::clock_t cpu_time = std::clock();
    const double cores_used =
        static_cast<double>(cpu_time - std::exchange(last_cpu_time_, cpu_time)) / CLOCKS_PER_SEC /
        std::chrono::duration<double>(tick_).count();
    if (cores_used > 0.1) last_busy_ = clock_;
    compiler_limit_ = clock_ - last_busy_ < limit
                          ? std::max(kCompilerPatience * limit, kLeastCompilerPatience)
                          : limit;
    const Duration idle = clock_ - last_progress_;
    const Stall stall{
        clock_, idle < compiler_limit_ && may_be_compiling_a_launch() ? Duration() : idle, limit};
    if (report_hangs(stall, stuck_activities(stall)) && options().enforces) end_hung_program();
    return holding || pending;
  } catch (const std::bad_alloc&) {
    return true;
  }

 private:
  // Any call may be waiting for the device, and is not stuck while that makes progress.
  std::vector<Stuck> stuck_activities(const Stall& stall) const {
    std::vector<Stuck> stuck;
    const auto shared = watchdog();
    for (Activity& activity : shared->activities) {
      if (!activity.seen_since) activity.seen_since = clock_;
      const Duration age = clock_ - *activity.seen_since;
      const bool needs_device = activity.type == Activity::Type::call;
      const Duration limit = activity.type == Activity::Type::build ? compiler_limit_ : stall.limit;
      if (activity.has_inner || age < limit || (needs_device && stall.idle < stall.limit) ||
          std::exchange(activity.reported, true)) {
        continue;
      }
      Stuck& one =
          stuck.emplace_back(Stuck{activity.actor, age, activity.type == Activity::Type::callback});
      if (activity.wait != nullptr) one.awaited = first_awaited(*activity.wait);
    }
    return stuck;
  }

  const Duration tick_;
  Instant last_look_ = steady_now();
  Duration clock_{};
  Duration last_progress_{};
  std::clock_t last_cpu_time_ = std::clock();
  Duration last_busy_{};
  Duration compiler_limit_{};
};

void keep_watch() {
  poller::this_thread().is_client = true;
  const Duration longest = options().finds(Kind::flush) ? 50ms : 250ms;
  const Duration tick = std::clamp<Duration>(options().hang_after.value_or(1s) / 8, 1ms, longest);
  for (Watch watch(tick);;) {
    watchdog()->called = false;
    std::this_thread::sleep_for(tick);
    const bool busy = watch.look() && !os::only_own_threads_remain();
    const auto shared = watchdog();
    shared->has_thread = busy || shared->called || !shared->activities.empty();
    if (!shared->has_thread) return;
  }
}

void wake(Watchdog& shared) {
  shared.called = true;
  shared.has_thread = shared.has_thread || os::start_thread("clpulse-watch", keep_watch);
}

}  // namespace

void wake_watchdog() { wake(*watchdog()); }

void note_progress() {
  auto& progress = os::per_process<Progress>();
  if (!progress.load(std::memory_order_relaxed)) progress.store(true);
}

void Activity::begin(Type its_type, Actor its_actor) noexcept {
  const auto shared = watchdog();
  type = its_type;
  actor = std::move(its_actor);
  begun_ = true;
  outer_ = std::exchange(innermost_activity, this);
  if (outer_ != nullptr) outer_->has_inner = true;
  shared->activities.push_back(*this);
  wake(*shared);
}

void Activity::end() noexcept {
  if (!std::exchange(begun_, false)) return;
  if (type != Type::call) note_progress();
  const auto shared = watchdog();
  unlink();
  innermost_activity = outer_;
  if (outer_ == nullptr) return;
  outer_->has_inner = false;
  outer_->seen_since.reset();
}

void Activity::set_wait(const core::Wait* its_wait) noexcept {
  if (!begun_) return;
  const auto shared = watchdog();
  wait = its_wait;
}

void end_hung_program() {
  for (core::Observer* observer : core::observers()) {
    if (observer->slot != options().slot) observer->close();
  }
  close_findings();
  say("ending the hung program");
  std::_Exit(EXIT_FAILURE);
}

}  // namespace clpulse::check
