#include "poller/thread_pool.hpp"

#include <algorithm>
#include <thread>
#include <utility>

#include "os/thread.hpp"
#include "poller/delivery.hpp"

namespace clpulse::poller {
namespace {

using namespace std::chrono_literals;
using Standby = PoolState::Standby;

constexpr Duration kFirstPatience = 250us;
constexpr Duration kPatience = 1ms;
constexpr Duration kStandbyLinger = 100ms;
constexpr Duration kLeaderLinger = 1s;
// Between deliveries, passes are at least this far apart.
constexpr Duration kDeliveryRun = 50us;
// Reading the clock is much of the cost of a brief callback, so those go several at a time.
constexpr Duration kBriefDelivery = 5us;
constexpr int kBriefCallbacksAtATime = 4;
constexpr Duration kImminent = 50us;

bool has_work(State& state) {
  return state.ledger.has_ready() ||
         (state.stopped ? state.resume_at : state.ledger.next_pass()) != kNever;
}

void step_away(PoolState& pool, bool risky) {
  pool.leader_away = true;
  ++pool.absences;
  if (risky) ++pool.risky_absences;
}

// The last thread never delivers, so that tracking and waits go on when all others are blocked.
bool leader_may_deliver(const State& state) {
  return state.ledger.has_ready() &&
         (state.pool.threads <= kMostBlockedCallbacks || state.pool.standby != Standby::none);
}

}  // namespace

bool ThreadPool::add_thread(PoolState& pool) {
  if (pool.threads > kMostBlockedCallbacks || !os::start_thread("clpulse", [this] { work(); })) {
    return false;
  }
  ++pool.threads;
  pool.standby = Standby::watching;  // Every thread begins as the standby.
  return true;
}

bool ThreadPool::ensure_thread(Locked& state) {
  return state->pool.threads != 0 || add_thread(state->pool);
}

bool ThreadPool::call_standby(PoolState& pool) {
  if (pool.standby == Standby::none) add_thread(pool);
  if (pool.standby != Standby::parked) return false;
  pool.standby = Standby::watching;
  return true;
}

void ThreadPool::wake_standby(PoolState& pool) {
  if (call_standby(pool)) standby_wakeup_.notify_one();
}

void ThreadPool::alert_and_unlock(Locked& state) {
  PoolState& pool = state->pool;
  const Instant wanted =
      state->ledger.has_ready() ? kAtOnce : std::min(state->ledger.next_pass(), state->resume_at);
  const bool wakes_standby =
      (pool.leader_away || !pool.has_leader) && has_work(*state) && call_standby(pool);
  const bool wakes_leader = wanted < pool.leader_wakes_at;
  if (wakes_leader) pool.leader_wakes_at = kAtOnce;
  state.unlock();
  if (wakes_leader) leader_wakeup_.raise();
  if (wakes_standby) standby_wakeup_.notify_one();
}

void ThreadPool::dismiss(Locked& state) {
  state->stopped = state->pool.dismissed = true;
  leader_wakeup_.raise();
  standby_wakeup_.notify_all();
  state->quieter.wait(state.native(), [&] { return state->pool.threads == 0; });
}

void ThreadPool::work() {
  this_thread() = {.is_client = true, .is_ours = true};
  os::make_sleeps_precise();
  Locked state = state_.lock();
  PoolState& pool = state->pool;
  std::uint64_t term = 0;
  const auto leave = [&] {
    --pool.threads;
    state->quieter.notify_all();
  };
  try {
    while (stand_by(state)) {
      pool.has_leader = true;
      pool.leader_away = false;
      term = ++pool.term;
      lead(state, term);
      if (pool.term == term) {
        pool.has_leader = false;
        break;
      }
      alert_and_unlock(state);  // Of what it scheduled as it came back from the driver.
      state.lock();
      while (!pool.dismissed && state->ledger.has_ready()) deliver_one(state, clock_);
      if (pool.standby != Standby::none) break;
      pool.standby = Standby::watching;
      restore_signal_mask();
    }
  } catch (...) {  // A callback is ending this thread.
    leave();
    if (pool.term == term) pool.has_leader = pool.leader_away = false;
    alert_and_unlock(state);
    throw;
  }
  leave();
}

void ThreadPool::lead(Locked& state, std::uint64_t term) {
  PoolState& pool = state->pool;
  Ledger& ledger = state->ledger;
  Instant last_pass = kAtOnce;
  Instant spin_until = kAtOnce;
  Instant last_delivery = kAtOnce;
  bool joins_client = false;
  Instant next_review = clock_() + kLeaderLinger;
  Spinner spinner(os::usable_cores());
  Poller poller(clock_);
  const auto leads = [&] { return pool.term == term; };
  const auto can_share_core = [&] { return pool.client.can_share_core(); };
  const auto visiting = [&](const Track& track) {
    step_away(pool, track.may_block);
    if (track.may_block && has_work(*state)) wake_standby(pool);
  };
  while (leads() && !pool.dismissed) {
    const bool deliverable = leader_may_deliver(*state);
    const Instant now = clock_();
    if (now >= state->resume_at) state->resume();

    if (!state->stopped && now >= ledger.next_pass() &&
        !(deliverable && now < last_pass + kDeliveryRun)) {
      const bool on_clients_core = os::current_core() == pool.client.core;
      poller.pass(state, spinner.allowed(now, on_clients_core), leads, visiting);
      if (!leads()) return;
      pool.leader_away = false;
      last_pass = clock_();
      // A program whose commands are this short is likely to be back before a sleep would pay.
      if (ledger.has_ready()) {
        spin_until = poller.saw_brief() ? last_pass + kSpin : kAtOnce;
        // The move comes after the callback, or the program would be woken on the core left free.
        joins_client =
            poller.saw_brief() && spinner.should_move(last_pass, on_clients_core, can_share_core);
      }
      if (ledger.has_ready() || ledger.next_pass() > last_pass) continue;
      state.unlock();
      std::this_thread::yield();  // The command may need this very core.
      spinner.yielded(last_pass, clock_());
      state.lock();
    } else if (deliverable) {
      const bool brief = now < std::exchange(last_delivery, now) + kBriefDelivery;
      deliver(state, brief ? kBriefCallbacksAtATime : 1);
    } else if (ledger.next_pass() == kNever && now < spin_until && !spinner.barred(now)) {
      linger(state, spinner, spin_until, std::exchange(joins_client, false));
    } else if (!rest(state, next_review)) {
      return;
    }
  }
}

// They count as one absence, so slow ones keep other work waiting no longer than a single one does.
void ThreadPool::deliver(Locked& state, int most) {
  PoolState& pool = state->pool;
  const std::uint64_t term = pool.term;
  step_away(pool, true);
  do {
    if (state->ledger.has_more_ready() || state->ledger.next_pass() != kNever) wake_standby(pool);
    deliver_one(state, clock_);
    if (pool.term != term) return;
  } while (--most != 0 && !pool.dismissed && leader_may_deliver(*state));
  pool.leader_away = false;
}

// No alert ends a nap: the thread would be woken while the client still has its core.
void ThreadPool::linger(Locked& state, Spinner& spinner, Instant until, bool joins_client) {
  state->pool.leader_wakes_at = kNever;
  leader_wakeup_.clear();
  const int clients_core = state->pool.client.core;
  state.unlock();
  if (joins_client) {
    const Instant began = clock_();
    if (!os::move_to_core(clients_core)) spinner.move_failed(began);
    spinner.yielded(began, clock_());
  }
  for (Instant now = clock_(); now < until && !leader_wakeup_.raised(); now = clock_()) {
    if (spinner.allowed(now, os::current_core() == clients_core)) {
      std::this_thread::yield();
      spinner.yielded(now, clock_());
    } else {
      std::this_thread::sleep_for(kNap);
    }
  }
  state.lock();
  state->pool.leader_wakes_at = kAtOnce;
}

bool ThreadPool::rest(Locked& state, Instant& next_review) {
  const Instant now = clock_();
  if (now >= next_review) {
    next_review = now + kLeaderLinger;
    if (os::only_own_threads_remain()) return false;
  }
  const Instant until = state->stopped ? state->resume_at : state->ledger.next_pass();
  Track* next = nullptr;
  const bool imminent = until - now <= kImminent && state->ledger.polled_tracks({&next, 1}) != 0 &&
                        next->callbacks != 0 && !next->may_block && next->pacer.expects_end(now);
  const os::SignalMask mask = imminent ? next->callback_mask : os::SignalMask();
  state->pool.leader_wakes_at = until;
  leader_wakeup_.clear();
  state.unlock();
  // To change the mask only when the callback is due would add a system call to its delay.
  imminent ? use_signal_mask(mask) : restore_signal_mask();
  const bool timed_out = !leader_wakeup_.sleep(std::min(until - clock_(), kLeaderLinger));
  state.lock();
  state->pool.leader_wakes_at = kAtOnce;
  // A standby would take the lead again.
  return !timed_out || until != kNever || !state->ledger.active.empty() ||
         state->pool.standby != Standby::none;
}

bool ThreadPool::stand_by(Locked& state) {
  PoolState& pool = state->pool;
  Duration patience = kFirstPatience;
  while (pool.has_leader && !pool.dismissed) {
    const PoolState before = pool;
    standby_wakeup_.wait_for(state.native(), patience, [&] { return pool.dismissed; });
    patience = kPatience;
    const bool missed = pool.leader_away && has_work(*state);
    if (missed && pool.absences == before.absences) break;
    if (missed || pool.risky_absences != before.risky_absences || !pool.has_leader) continue;

    pool.standby = Standby::parked;
    const auto called = [&] { return pool.standby != Standby::parked || pool.dismissed; };
    if (!standby_wakeup_.wait_for(state.native(), kStandbyLinger, called)) {
      pool.standby = Standby::none;
      return false;
    }
    patience = kFirstPatience;
  }
  pool.standby = Standby::none;
  return !pool.dismissed;
}

}  // namespace clpulse::poller
