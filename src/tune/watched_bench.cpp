#include "tune/watched_bench.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "os/message.hpp"
#include "os/thread.hpp"
#include "tune/record.hpp"

namespace clpulse::tune {
namespace {

thread_local WatchedBench* innermost_bench = nullptr;

}  // namespace

WatchedBench::WatchedBench(Bench& bench, Journal& journal, const SupervisorLink& supervisor,
                           std::string label, Duration least_patience)
    : bench_(bench),
      journal_(journal),
      supervisor_(supervisor),
      label_(std::move(label)),
      least_patience_(least_patience),
      enclosing_(innermost_bench) {
  const os::SignalMask callers = os::SignalMask::current();
  os::SignalMask::for_own_threads().apply();
  try {
    thread_ = std::thread([this] { watch(); });
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): tuning needs no watch.
  }
  callers.apply();
  if (enclosing_ != nullptr && enclosing_->step_) enclosing_->end(*enclosing_->step_, false);
  innermost_bench = this;
}

WatchedBench::~WatchedBench() {
  innermost_bench = enclosing_;
  if (enclosing_ != nullptr && enclosing_->step_) enclosing_->begin(*enclosing_->step_);
  watch_.lock()->closing = true;
  closed_.notify_one();
  const os::NoCancellation no_cancellation;
  if (thread_.joinable()) thread_.join();
}

void WatchedBench::build(std::size_t point) {
  take({point, Kind::build}, [&] {
    bench_.build(point);
    return Reading();
  });
}

Reading WatchedBench::prepare(std::size_t point) {
  const Instant start = steady_now();
  const Reading reading = take({point, Kind::first_run}, [&] { return bench_.prepare(point); });
  const Duration length = steady_now() - start;
  shortest_first_run_ = std::min(shortest_first_run_.value_or(length), length);
  return reading;
}

Reading WatchedBench::sample(std::size_t point) {
  return take({point, Kind::sample}, [&] { return bench_.sample(point); });
}

double WatchedBench::seconds() {
  return bench_.seconds() + supervisor_.seconds_spent().value_or(0);
}

Reading WatchedBench::take(Step step, FunctionRef<Reading()> work) {
  step_ = step;
  begin(step);
  Reading reading;
  try {
    reading = work();
  } catch (...) {
    step_.reset();
    end(step, false);
    throw;
  }
  step_.reset();
  end(step, step.kind == Kind::first_run);
  if (step.kind != Kind::build)
    fastest_ms_ = std::min(fastest_ms_.value_or(reading.host_ms), reading.host_ms);
  return reading;
}

void WatchedBench::begin(Step step) {
  supervisor_.begin(step.point, journal_.points().name(step.point), seconds());
  if (step.kind == Kind::build) return;
  // A first run also has the user's check, and on some drivers a compilation.
  Duration patience = 12 * least_patience_;
  if (fastest_ms_ && shortest_first_run_) {
    const std::chrono::duration<double, std::milli> fastest(*fastest_ms_);
    patience = std::max({least_patience_, std::chrono::duration_cast<Duration>(100 * fastest),
                         10 * *shortest_first_run_});
  }
  *watch_.lock() = {.running = step.point, .fastest_ms = fastest_ms_, .patience = patience};
}

void WatchedBench::end(Step step, bool worked) {
  supervisor_.end(worked);
  if (std::exchange(*watch_.lock(), {}).overdue) journal_.withdraw_overdue(step.point);
}

// It counts its own short sleeps, which leaves out any time in which the process is stopped. It is
// not woken for each run, since that would disturb the run.
void WatchedBench::watch() {
  const Duration interval = least_patience_ / 20;
  auto state = watch_.lock();
  while (!closed_.wait_for(state.native(), interval, [&] { return state->closing; })) {
    const std::optional<std::size_t> point = state->running;
    if (!point || state->overdue) continue;
    state->waited += interval;
    if (state->waited <= state->patience) continue;
    state->overdue = true;
    const std::optional<double> fastest = state->fastest_ms;
    try {
      const std::string reason = fmt::format(
          "had not ended after {:.3g} s{}", std::chrono::duration<double>(state->patience).count(),
          fastest ? fmt::format(", where the fastest takes {:.3g} ms", *fastest) : "");
      const bool stored = journal_.note_overdue(*point, reason);
      say(one_line(
          fmt::format("tuning {}: {} {}. Still waiting{}", label_, journal_.points().name(*point),
                      reason, stored ? "; if the program is ended, its next run will skip it" : ""),
          1000));
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the run goes on.
    }
  }
}

}  // namespace clpulse::tune
