#include "poller/crew.hpp"

#include <sched.h>
#include <sys/prctl.h>

#include <algorithm>
#include <thread>

#include "poller/delivery.hpp"
#include "poller/thread.hpp"

namespace clpulse::poller {
namespace {

using namespace std::chrono_literals;
using Standby = Roster::Standby;

constexpr Duration kFirstPatience = 250us;
constexpr Duration kPatience = 1ms;
constexpr Duration kStandbyLinger = 100ms;
// Between deliveries, passes are at least this far apart.
constexpr Duration kDeliveryRun = 50us;

bool has_work(State& state) {
  return state.ledger.has_ready() ||
         (state.stopped ? state.resume_at : state.ledger.next_pass) != kNever;
}

// The last thread never delivers, so that tracking and waits go on when all others are blocked.
bool leader_may_deliver(const Roster& roster) {
  return roster.threads <= kMostBlockedCallbacks || roster.standby != Standby::none;
}

int usable_cores() {
  cpu_set_t cores;
  // It fails only where there are more than the set can hold.
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : CPU_SETSIZE;
}

}  // namespace

bool Crew::add_thread(Roster& roster) {
  const auto body = [](void* crew) -> void* {
    static_cast<Crew*>(crew)->work();
    return nullptr;
  };
  if (roster.threads > kMostBlockedCallbacks || !start_thread(body, this, "clpulse")) return false;
  ++roster.threads;
  roster.standby = Standby::watching;  // Every thread begins as the standby.
  return true;
}

bool Crew::muster(Locked& state) { return state->roster.threads != 0 || add_thread(state->roster); }

bool Crew::call_standby(Roster& roster) {
  if (roster.standby == Standby::none) add_thread(roster);
  if (roster.standby != Standby::parked) return false;
  roster.standby = Standby::watching;
  return true;
}

void Crew::alert_and_unlock(Locked& state) {
  Roster& roster = state->roster;
  const Instant wanted =
      state->ledger.has_ready() ? kAtOnce : std::min(state->ledger.next_pass, state->resume_at);
  const bool wake_standby =
      (roster.leader_away || !roster.has_leader) && has_work(*state) && call_standby(roster);
  const bool wake_leader = wanted < roster.leader_wakes_at;
  if (wake_leader) roster.leader_wakes_at = kAtOnce;
  state.unlock();
  if (wake_leader) {
    alerted_.store(true, std::memory_order_relaxed);
    leader_bell_.notify_one();
  }
  if (wake_standby) standby_bell_.notify_one();
}

void Crew::dismiss(Locked& state) {
  state->stopped = state->roster.dismissed = true;
  leader_bell_.notify_all();
  standby_bell_.notify_all();
  state->quieter.wait(state.native(), [&] { return state->roster.threads == 0; });
}

void Crew::work() {
  this_thread() = {.is_client = true, .is_ours = true};
  prctl(PR_SET_TIMERSLACK, 1000UL);  // The default would add 50 µs to every pause.
  Locked state = state_.lock();
  Roster& roster = state->roster;
  std::uint64_t term = 0;
  const auto leave = [&] {
    --roster.threads;
    state->quieter.notify_all();
  };
  try {
    while (stand_by(state)) {
      roster.has_leader = true;
      roster.leader_away = false;
      term = ++roster.term;
      lead(state, term);
      while (!roster.dismissed && state->ledger.has_ready()) deliver_one(state, driver_, clock_);
      if (roster.standby != Standby::none) break;
      roster.standby = Standby::watching;
    }
  } catch (...) {  // A callback is ending this thread.
    leave();
    if (roster.term == term) roster.has_leader = roster.leader_away = false;
    alert_and_unlock(state);
    throw;
  }
  leave();
}

void Crew::lead(Locked& state, std::uint64_t term) {
  Roster& roster = state->roster;
  Ledger& ledger = state->ledger;
  Instant last_pass = kAtOnce;
  Instant spin_until = kAtOnce;
  Spinner spinner(usable_cores());
  while (roster.term == term && !roster.dismissed) {
    const bool deliverable = ledger.has_ready() && leader_may_deliver(roster);
    const Instant now = clock_();
    if (now >= state->resume_at) state->resume();

    if (!state->stopped && now >= ledger.next_pass &&
        !(deliverable && now < last_pass + kDeliveryRun)) {
      poller_.pass(state, spinner.allowed(now, sched_getcpu() == roster.clients_core));
      last_pass = clock_();
      // A program whose commands are this short is likely to be back before a sleep would pay.
      if (ledger.has_ready()) spin_until = poller_.saw_brief() ? last_pass + kSpin : kAtOnce;
      if (ledger.has_ready() || ledger.next_pass > last_pass) continue;
      state.unlock();
      sched_yield();  // The command may need this very core.
      spinner.yielded(last_pass, clock_());
      state.lock();
    } else if (deliverable) {
      roster.leader_away = true;
      ++roster.deliveries;
      if ((ledger.has_more_ready() || ledger.next_pass != kNever) && call_standby(roster)) {
        standby_bell_.notify_one();
      }
      deliver_one(state, driver_, clock_);
      if (roster.term == term) roster.leader_away = false;
    } else if (ledger.next_pass == kNever && now < spin_until && !spinner.barred(now)) {
      linger(state, spinner, spin_until);
    } else {
      rest(state);
    }
  }
}

// No alert ends a nap: the thread would be woken while the client still has its core.
void Crew::linger(Locked& state, Spinner& spinner, Instant until) {
  state->roster.leader_wakes_at = kNever;
  alerted_.store(false, std::memory_order_relaxed);
  const int clients_core = state->roster.clients_core;
  state.unlock();
  for (Instant now = clock_(); now < until && !alerted_.load(std::memory_order_relaxed);
       now = clock_()) {
    if (spinner.allowed(now, sched_getcpu() == clients_core)) {
      sched_yield();
      spinner.yielded(now, clock_());
    } else {
      std::this_thread::sleep_for(kNap);
    }
  }
  state.lock();
  state->roster.leader_wakes_at = kAtOnce;
}

void Crew::rest(Locked& state) {
  const Instant until = state->stopped ? state->resume_at : state->ledger.next_pass;
  state->roster.leader_wakes_at = until;
  if (until == kNever) {
    leader_bell_.wait(state.native());
  } else {
    leader_bell_.wait_for(state.native(), until - clock_());
  }
  state->roster.leader_wakes_at = kAtOnce;
}

bool Crew::stand_by(Locked& state) {
  Roster& roster = state->roster;
  Duration patience = kFirstPatience;
  while (roster.has_leader && !roster.dismissed) {
    const std::uint64_t deliveries = roster.deliveries;
    standby_bell_.wait_for(state.native(), patience, [&] { return roster.dismissed; });
    patience = kPatience;
    if (roster.deliveries != deliveries || !roster.has_leader) continue;
    if (roster.leader_away && has_work(*state)) break;

    roster.standby = Standby::parked;
    const auto called = [&] { return roster.standby != Standby::parked || roster.dismissed; };
    if (!standby_bell_.wait_for(state.native(), kStandbyLinger, called)) {
      roster.standby = Standby::none;
      return false;
    }
    patience = kFirstPatience;
  }
  roster.standby = Standby::none;
  return !roster.dismissed;
}

}  // namespace clpulse::poller
