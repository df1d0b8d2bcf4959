#include "poller/engine.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>
#include <vector>

#include "os/message.hpp"
#include "poller/delivery.hpp"

namespace clpulse::poller {
namespace {

using namespace std::chrono_literals;

// How long to wait for a driver call of ours, which may never return.
constexpr Duration kDriverPatience = 1s;
constexpr Duration kExitLinger = 200ms;
constexpr Duration kCatchUpPatience = 250ms;
// A bounded search leaves further tracks, and longer ones, to their hints and their own polls.
constexpr std::size_t kMostSearchedTracks = 128;
constexpr std::size_t kMostSearchedCommands = 512;

// Has the next visit ask about every pending command, where any of them may have ended and there
// are no more than `most`. Returns how many that makes.
std::size_t search_whole(Track& track, std::size_t most = SIZE_MAX) {
  if ((track.in_order && !track.order_uncertain) || track.size > most) return 0;
  if (track.in_order) {
    track.sweep_awaited = true;
  } else {
    track.hot.prepend(track.pending);
  }
  return track.size;
}

}  // namespace

Engine::Engine(const Options& options)
    : options_(options), state_(options.clock, options.patience), pool_(state_, options.clock) {}

Engine::~Engine() {
  Locked state = lock();
  pool_.dismiss(state);
}

void Engine::alert_and_unlock(Locked& state) {
  options_.threads ? pool_.alert_and_unlock(state) : state.unlock();
}

bool Engine::ensure_thread(Locked& state, const Track& track) {
  ThisThread& self = this_thread();
  self.is_client = true;
  // The place decides whether the leader may spin, and it does not spin on a stream.
  if (!self.is_ours && !track.in_stream()) state->pool.client = os::ThreadPlace::current();
  return !options_.threads || pool_.ensure_thread(state);
}

void Engine::watch(Locked& state, Watch& watch, Interest interest) {
  if (interest != Interest::record) ensure_thread(state, watch.track);
  state->ledger.watch(watch, interest);
}

cl_int Engine::add_callback(Locked& state, Watch& watch, const Callback& callback) try {
  if (state->stopped) return kStopped;
  if (!ensure_thread(state, watch.track)) return CL_OUT_OF_RESOURCES;
  const Registration registration = now();
  state->ledger.add(watch, callback, registration);
  registrations_.store(static_cast<std::uint32_t>(registration) + 1, std::memory_order_relaxed);
  return CL_SUCCESS;
} catch (const std::bad_alloc&) {
  return CL_OUT_OF_HOST_MEMORY;
}

void Engine::hint(Locked& state, Watch& watch, cl_int status) {
  if (watch.stage != Watch::Stage::pending) return;
  Track& track = watch.track;
  if (watch.hint == Watch::Hint::armed && !this_thread().is_client) {
    const bool conclusive = track.awaits_hints && status == CL_COMPLETE;
    watch.hint = conclusive ? Watch::Hint::complete : Watch::Hint::spent;
    track.hints_trusted = true;
    track.hints_missed = track.hints_overdue = 0;
  } else if (watch.hint == Watch::Hint::armed && track.awaits_hints) {
    watch.hint = Watch::Hint::spent;
  }
  state->ledger.hurry(watch);
}

void Engine::begin_user_event_change(Locked& state, cl_int status) {
  ++state->changes_begun;
  if (status >= 0) return;
  ++state->failures_spreading;
  ++state->failures_begun;
}

void Engine::end_user_event_change(Locked& state, cl_int status) {
  ++state->changes_ended;
  if (status < 0) --state->failures_spreading;
  state->notify_waiters();
}

bool Engine::await_user_event_changes(Locked& state, Duration limit) {
  const auto done = [&, begun = state->changes_begun] { return state->changes_ended >= begun; };
  if (done()) return true;
  const os::NoCancellation no_cancellation;
  Waiter waiter(done, nullptr);
  state->waiters.push_back(waiter);
  return waiter.changed.wait_for(state.native(), limit, done);
}

bool Engine::sleep_on(Locked& state, Watch& watch) {
  const auto seen = [&] { return watch.ended() && !watch.observed; };
  if (seen()) return true;
  const ThisThread& self = this_thread();
  if (state->stopped || self.is_polling || self.is_releasing || !ensure_thread(state, watch.track))
    return false;
  state->ledger.watch(watch, Interest::progress);
  state->ledger.hurry(watch);
  Waiter waiter(seen, nullptr);
  state->waiters.push_back(waiter);
  alert_and_unlock(state);
  state.lock();
  waiter.changed.wait(state.native(), [&] { return seen() || state->stopped; });
  return seen();
}

bool Engine::drain(Locked& state, const Scope& scope) {
  Track& track = *scope.track;
  if (track.callbacks == 0 || this_thread().is_ours || options_.patience == 0ns) return true;
  Ledger& ledger = state->ledger;
  const bool needs_look = (scope.and_ended || scope.only_ended) && track.needs_polling();
  if (!needs_look && !scope.outstanding(ledger)) return true;

  if (scope.watch != nullptr) ledger.hurry(*scope.watch);
  if (needs_look) search_whole(track, kMostSearchedCommands);
  // The wait was for all of an unordered queue, so the search costs no more than their delivery.
  if (!track.in_order && scope.has_positions()) search_whole(track);
  // With no position to go by, the command failed, and may be behind a pending head.
  track.sweep_owed =
      track.sweep_owed || track.order_uncertain || (track.in_order && !scope.has_positions());
  track.query_owed = track.query_owed || needs_look || !scope.has_positions();
  ledger.schedule(track, kAtOnce);
  if (await(state, scope, needs_look ? state->passes_begun + 1 : 0, 24h, true)) return true;
  warn_of_giving_up(state);
  return false;
}

void Engine::catch_up(Locked& state, Track& track, Position through) {
  // With one core nothing is gained by leaving them for later, and their records would go cold.
  static const std::uint64_t most_unseen = os::usable_cores() > 1 ? 4096 : 192;
  // One record may stand for many commands, unless a callback or a wait needs it.
  if ((track.size <= most_unseen && track.eager != 0) || this_thread().is_ours) return;
  const Watch* oldest = (track.pending.empty() ? track.hot : track.pending).front();
  if (oldest == nullptr || static_cast<std::uint64_t>(oldest->position) + most_unseen >
                               static_cast<std::uint64_t>(through)) {
    return;
  }
  state->ledger.schedule(track, kAtOnce);
  await(state, {.track = &track}, state->passes_begun + 1, kCatchUpPatience, false);
}

bool Engine::drain_due(Locked& state, Search search, Duration limit) {
  if (!await_user_event_changes(state, std::min(limit, kDriverPatience)) && limit < kDriverPatience)
    return false;
  Ledger& ledger = state->ledger;
  bool polling = false;
  std::size_t commands_left = search == Search::thorough ? SIZE_MAX : kMostSearchedCommands;
  const auto look_at = [&](Track& track) {
    if (!track.needs_polling()) return;
    commands_left -= search_whole(track, commands_left);
    track.query_owed = true;
    ledger.schedule(track, kAtOnce);
    polling = true;
  };
  if (search == Search::thorough) {
    for (const Track::Entry& entry : ledger.active) look_at(entry.track);
  } else {
    std::array<Track*, kMostSearchedTracks> tracks{};
    for (Track* track : std::span(tracks).first(ledger.polled_tracks(tracks))) {
      const bool wanted = search == Search::records || track->callbacks != 0;
      // A visit that is under way has cleared `disturbed`.
      if (wanted && (!track->head_is_blocked() || track->disturbed || track->in_pass.linked()))
        look_at(*track);
    }
  }
  return await(state, {.began = now()}, polling ? state->passes_begun + 1 : 0, limit,
               search != Search::records && options_.patience != 0ns);
}

// Also waits until `pass`, or a later one, has left no backlog in the scope.
bool Engine::await(Locked& state, const Scope& scope, std::uint64_t pass, Duration limit,
                   bool drains) {
  const auto done = [&] {
    const bool polled = state->last_full_pass >= pass ||
                        (scope.track != nullptr && scope.track->last_full_visit >= pass) ||
                        (state->ledger.next_pass() == kNever && !state->ledger.any_visited());
    return state->stopped || (polled && !(drains && scope.outstanding(state->ledger)));
  };
  if (done()) return true;
  const os::NoCancellation no_cancellation;  // Destructors wait here too.
  Waiter waiter(done, &scope);
  waiter.last_progress = options_.clock();
  const Instant deadline = waiter.last_progress + limit;
  state->waiters.push_back(waiter);
  alert_and_unlock(state);
  state.lock();
  while (!done()) {
    const Instant now = options_.clock();
    const Instant give_up_at =
        waiter.last_progress + (drains ? state->stalls.patience_for(scope) : kDriverPatience);
    if (drains && now >= give_up_at) {
      state->stalls.give_up(scope, now);
      state->notify_waiters();
    }
    if (now >= std::min(give_up_at, deadline)) return false;
    // The patience may shrink when another callback begins.
    const Instant look_again = drains ? now + state->stalls.short_patience() : kNever;
    waiter.changed.wait_for(state.native(), std::min({give_up_at, deadline, look_again}) - now);
  }
  return true;
}

void Engine::warn_of_giving_up(Locked& state) {
  if (warned_.exchange(true)) return;
  state.unlock();
  say("a wait gave up on a callback that did not return, perhaps because it needs a lock that "
      "the waiting thread holds. CLPULSE_CALLBACK_WAIT sets the limit in seconds.");
  state.lock();
}

void Engine::stop(bool hand_over, bool still_wanted) {
  Locked state = lock();
  state->resume_at = kNever;
  state->stopped = true;
  state->notify_waiters();
  const ThisThread self = this_thread();
  state->quieter.wait_for(state.native(), kDriverPatience, [&] {
    return (self.is_polling || state->passes_begun == state->passes_ended) &&
           state->releasing <= (self.is_releasing ? 1U : 0U);
  });

  std::vector<std::pair<Watch*, Callback>> withdrawn;
  try {
    if (hand_over && (state->ledger.withdraw(withdrawn) || still_wanted)) {
      state->resume_at = options_.clock() + kExitLinger;
    }
  } catch (const std::bad_alloc&) {
    say("out of memory at exit: some pending callbacks are dropped");
  }
  // The engine may start again, and finish these, before the driver has them all.
  for (const auto& [watch, callback] : withdrawn) watch->track.retain(*watch);
  alert_and_unlock(state);
  for (const auto& [watch, callback] : withdrawn)
    watch->track.hand_to_driver(watch->event, callback);
  state.lock();
  for (const auto& [watch, callback] : withdrawn) watch->track.release(state, *watch);
}

void Engine::resume() {
  Locked state = lock();
  state->resume();
  alert_and_unlock(state);
}

Instant Engine::poll() {
  Locked state = lock();
  this_thread().is_client = true;
  Poller(options_.clock).pass(state, true, [] { return true; }, [](const Track&) {});
  return state->ledger.next_pass();
}

bool Engine::deliver() {
  Locked state = lock();
  if (!state->ledger.has_ready()) return false;
  deliver_one(state, options_.clock);
  return true;
}

}  // namespace clpulse::poller
