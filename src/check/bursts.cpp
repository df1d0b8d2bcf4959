#include "check/bursts.hpp"

#include <set>
#include <thread>
#include <utility>

#include "common/guarded.hpp"
#include "os/clock.hpp"
#include "os/process.hpp"
#include "os/thread.hpp"

namespace clpulse::check {
namespace {

using namespace std::chrono_literals;

constexpr Duration kQuiet = 8ms;
constexpr Duration kLongestDelay = 100ms;
constexpr Duration kFirstAllowance = 500ms;
constexpr int kShareOfTime = 32;

struct Bursts {
  std::size_t under_way = 0;
  Instant last_activity;
  std::multiset<std::pair<bool, std::uint64_t>> held_news;
  const Instant began = steady_now();
  Duration delayed{};
};

std::atomic<unsigned> calling_threads = 0;

void note_calling_thread() {
  thread_local bool is_counted = false;
  if (!std::exchange(is_counted, true)) ++calling_threads;
}

auto bursts() { return os::per_process<Guarded<Bursts>>().lock(); }

}  // namespace

EnqueueInBurst::EnqueueInBurst() {
  note_calling_thread();
  ++bursts()->under_way;
}

EnqueueInBurst::~EnqueueInBurst() {
  const auto state = bursts();
  --state->under_way;
  state->last_activity = steady_now();
}

void await_end_of_burst(std::uint64_t newest_command) {
  note_calling_thread();
  if (calling_threads == 1) return;
  const os::NoCancellation no_cancellation;
  const auto own = bursts()->held_news.emplace(os::is_own_thread(), newest_command);
  const Instant began = steady_now();
  for (Instant before = began, now = began;; before = std::exchange(now, steady_now())) {
    {
      const auto state = bursts();
      state->delayed += now - before;
      const bool is_quiet = own == state->held_news.begin() && state->under_way == 0 &&
                            now - state->last_activity >= kQuiet;
      if (is_quiet || now - began >= kLongestDelay ||
          state->delayed >= kFirstAllowance + (now - state->began) / kShareOfTime) {
        state->held_news.erase(own);
        state->last_activity = now;  // This thread is about to go on.
        return;
      }
    }
    std::this_thread::sleep_for(kQuiet / 32);
  }
}

}  // namespace clpulse::check
