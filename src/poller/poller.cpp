#include "poller/poller.hpp"

#include <algorithm>
#include <utility>

#include "poller/delivery.hpp"

namespace clpulse::poller {
namespace {

using namespace std::chrono_literals;

// How many of its oldest commands, and of its newest, a pass asks an unordered track about.
constexpr std::size_t kWindow = 16;

constexpr Duration kSlowQuery = 200us;
constexpr Duration kBlockedVisit = 5ms;
// One may be on its way just as its command is asked about.
constexpr std::uint32_t kMostOverdueHints = 2;

// Hints say nothing of earlier states, and some drivers give none for a failure.
bool hints_suffice(const Track& track) {
  return track.awaits_hints && !track.order_uncertain && !track.sweep_owed && !track.query_owed;
}

// A driver that keeps missing is given a hint only now and then; some leak each one.
bool worth_a_hint(const Track& track) {
  return track.hints_allowed && (track.hints_missed < 8 || track.hints_missed % 512 == 0);
}

}  // namespace

void Poller::pass(Locked& state, bool may_spin, FunctionRef<bool()> goes_on,
                  FunctionRef<void(const Track&)> visiting) {
  may_spin_ = may_spin;
  Ledger& ledger = state->ledger;
  const std::uint64_t number = ++state->passes_begun;
  this_thread().is_polling = true;
  bool full = !ledger.any_visited();  // By a thread that was replaced.
  ledger.begin_pass(clock_());
  while (Track* track = goes_on() ? ledger.begin_visit() : nullptr) {
    visiting(*track);
    left_backlog_ = false;
    if (!state->stopped) visit(state, *track);
    if (!left_backlog_) track->last_full_visit = number;
    full = full && !left_backlog_;
    ledger.end_visit(*track);
  }
  release_spent(state);
  this_thread().is_polling = false;
  ++state->passes_ended;
  if (goes_on()) {
    if (full) state->last_full_pass = number;
  } else if (Track* next = nullptr; ledger.polled_tracks({&next, 1}) != 0) {
    ledger.schedule(*next, kAtOnce);  // No pass could be full meanwhile, and some wait for one.
  }
  state->notify_waiters();
  if (state->stopped) state->quieter.notify_all();
}

void Poller::visit(Locked& state, Track& track) {
  track.next_poll = kNever;
  if (std::exchange(track.fresh, false)) {
    track.pacer.begin(track.last_sweep = track.last_query = clock_());
  } else if (track.disturbed && (track.pending.empty() || !track.in_order ||
                                 track.pending.front()->status != CL_RUNNING)) {
    track.pacer.restart(clock_());
  }
  track.disturbed = false;
  if (std::exchange(track.flush_owed, false)) {
    track.ever_flushed = true;
    track.flush(state);
  }

  const bool eager = track.eager != 0;
  const Instant asked = clock_();
  const bool checks_on_hints = hints_suffice(track) && asked >= track.last_query + kLongestPause;
  awaiting_hints_ = hints_suffice(track) && !checks_on_hints;
  if (!awaiting_hints_) track.last_query = asked;
  const bool query_owed = std::exchange(track.query_owed, false);
  const Watch* head = track.pending.front();
  const bool head_awaited = head != nullptr && head->hint == Watch::Hint::armed;
  bool sweep = asked >= next_sweep(track, asked) || (checks_on_hints && !track.in_order);
  std::size_t ended = track.in_order ? poll_in_order(state, track) : 0;
  const bool awaited = !left_backlog_ && std::exchange(track.sweep_awaited, false);
  sweep = awaited || (sweep && (ended == 0 || track.sweep_owed));
  if (sweep) track.sweep_owed = false;
  if (!track.in_order) {
    ended = poll_unordered(state, track, sweep);
  } else if (sweep) {
    ended += sweep_in_order(state, track);
    if (awaited && std::exchange(track.sweep_owed, false)) ended += sweep_in_order(state, track);
    track.sweep_awaited = track.sweep_awaited || (awaited && left_backlog_);
  }

  const Instant now = clock_();
  track.query_owed = track.query_owed || (query_owed && left_backlog_);
  if (checks_on_hints && head_awaited && ended != 0 && ++track.hints_overdue > kMostOverdueHints)
    track.awaits_hints = false;
  if (!sweep && now - asked > kBlockedVisit) track.may_block = true;
  if (sweep) track.sweep_cost = now - asked;
  if (sweep || (ended != 0 && track.in_order)) track.last_sweep = now;
  if (ended != 0) {
    if (track.in_order) track.last_query = now;
    track.pacer.saw_ended(now, ended);
    if (track.needs_polling()) track.pacer.begin(now);
    saw_brief_ = eager && track.pacer.brief() && !track.pacer.streaming();
  } else {
    track.pacer.saw_pending(asked);
    const bool spinning = may_spin_ && track.pacer.brief() && track.pacer.waited(now) < kSpin;
    if (track.in_order && !spinning) arm_hint(state, track);
  }
  if (track.needs_polling()) state->ledger.schedule(track, next_poll(track, now));
}

std::size_t Poller::poll_in_order(Locked& state, Track& track) {
  std::size_t ended = 0;
  // A backlog is left for the next pass, so that delivery and other queues get their turn.
  for (std::size_t most : {std::size_t{1}, std::size_t{16}, kBatch}) {
    // Observers are told how many commands ended together.
    if (!track.pending.empty() && track.pending.front()->observed) most = kBatch;
    count_ = 0;
    for (Watch* watch = track.pending.front(); watch != nullptr && count_ < most;
         watch = track.pending.after(*watch)) {
      gather(*watch);
    }
    query(state, true);
    const std::size_t settled = settle(state);
    ended += settled;
    if (cut_short_) break;
    if (settled < most || track.pending.empty()) return ended;
    if (track.awaits_hints && state->ledger.has_ready() && needs_query(*track.pending.front()))
      break;
    // After a long command, its callback goes first: the next query may block.
    if (most == 1 && track.pacer.waited(clock_()) > kSlowQuery && !track.pacer.brief()) break;
  }
  leave_backlog(track);
  return ended;
}

std::size_t Poller::poll_unordered(Locked& state, Track& track, bool sweep) {
  std::size_t ended = 0;
  if (sweep) {
    track.hot.prepend(track.pending);
  } else if (!track.pending.empty()) {
    count_ = 0;
    Watch* oldest = track.pending.front();
    Watch* newest = track.pending.back();
    for (; oldest != newest && count_ < 2 * kWindow; oldest = track.pending.after(*oldest)) {
      gather(*oldest);
      if (track.pending.after(*oldest) == newest) break;
      gather(*std::exchange(newest, track.pending.before(*newest)));
    }
    gather(*newest);
    query(state, false);
    ended += settle(state);
  }
  for (int round = 0; round < 8 && !track.hot.empty() && !state->stopped; ++round) {
    count_ = 0;
    while (!track.hot.empty() && count_ < kBatch) {
      Watch& watch = *track.hot.front();
      (track.signalled_by_hook && !watch.has_early ? track.parked : track.pending).push_back(watch);
      gather(watch);
    }
    query(state, false);
    ended += settle(state);
    arm_hint(state, track);
  }
  if (!track.hot.empty()) leave_backlog(track);
  return ended;
}

// Looks behind a pending head, for commands that failed, overtook it, or were in fact older. One
// is let go only when a second sweep has asked again about everything ahead of it, which keeps
// completions in order when the head ends in the middle of a sweep.
std::size_t Poller::sweep_in_order(Locked& state, Track& track) {
  const std::uint64_t failures_begun = state->failures_begun;
  bool held = state->failures_spreading != 0;
  track.inserted_ahead = false;
  bool passed_pending = false;
  bool passed_running = false;
  bool passed_exact = false;
  std::size_t ended = 0;
  for (Watch* next = track.pending.front(); next != nullptr && !state->stopped;) {
    for (count_ = 0; next != nullptr && count_ < kBatch; next = track.pending.after(*next)) {
      gather(*next);
    }
    query(state, false);
    held = held || state->failures_begun != failures_begun;
    // A failure is not held while one behind it is let go.
    std::size_t after_last_complete = count_;
    while (after_last_complete != 0 && statuses_[after_last_complete - 1] != CL_COMPLETE)
      --after_last_complete;
    for (std::size_t i = 0; i < count_; ++i) {
      Watch& watch = *watches_[i];
      if (statuses_[i] > CL_COMPLETE) {
        passed_pending = true;
        passed_running = passed_running || statuses_[i] == CL_RUNNING;
        passed_exact = passed_exact || watch.placement == Placement::exact;
      } else if ((passed_running && i >= after_last_complete) ||
                 (track.never_overtakes && passed_exact && statuses_[i] == CL_COMPLETE &&
                  watch.placement == Placement::exact)) {
        track.order_uncertain = true;
        statuses_[i] = CL_QUEUED;  // It keeps its turn behind what will end by itself.
      } else if (passed_pending && (held || !watch.overtook)) {
        held = watch.overtook = track.sweep_owed = true;
        statuses_[i] = CL_QUEUED;
      }
    }
    ended += settle(state, true);
  }
  return ended;
}

// Hints can cease to suffice during a visit, and a search then needs an answer for each command.
bool Poller::needs_query(const Watch& watch) const {
  const bool hint_will_tell = awaiting_hints_ && hints_suffice(watch.track) &&
                              watch.hint == Watch::Hint::armed && !watch.has_early;
  return !watch.ended() && watch.hint != Watch::Hint::complete && !hint_will_tell;
}

void Poller::query(Locked& state, bool until_pending) {
  cut_short_ = false;
  if (count_ == 0) return;
  Track& track = watches_[0]->track;
  std::bitset<kBatch> to_ask;
  bool callbacks_ahead = false;
  bool stopped_early = false;
  for (std::size_t i = 0; i < count_; ++i) {
    const Watch& watch = *watches_[i];
    events_[i] = watch.event;
    hinted_complete_[i] = watch.hint == Watch::Hint::complete;
    statuses_[i] = hinted_complete_[i] ? std::min(watch.status, CL_COMPLETE) : watch.status;
    to_ask[i] = needs_query(watch);
    __builtin_prefetch(events_[i]);  // Behind a long backlog, the driver's object has gone cold.
    // The callbacks of the commands ahead go first, since the query may block.
    stopped_early = until_pending && track.awaits_hints && callbacks_ahead && to_ask[i];
    if (stopped_early) count_ = i;
    callbacks_ahead = callbacks_ahead || !watch.calls.empty();
  }
  const bool timed = until_pending && watches_[0]->observed && watches_[0]->eager;
  state.unlock();
  seen_at_ = timed ? clock_() : kNever;
  for (std::size_t i = 0; i < count_; ++i) {
    if (to_ask[i]) statuses_[i] = track.query(events_[i]);
    if (until_pending && statuses_[i] > CL_COMPLETE) count_ = i + 1;
    if (!timed) continue;
    // rusticl answers for a running command only once it has ended, later than those ahead of it.
    const Instant now = clock_();
    const bool slow = now - seen_at_ > kSlowQuery;
    cut_short_ = slow && statuses_[i] <= CL_COMPLETE;
    if (cut_short_) count_ = std::max<std::size_t>(i, 1);
    if (!slow || i == 0) seen_at_ = now;
  }
  cut_short_ = cut_short_ || (stopped_early && statuses_[count_ - 1] <= CL_COMPLETE);
  confirm(track);
  state.lock();
}

// A polled status is no synchronization point: only the driver's own wait, or its own callback,
// makes results visible.
void Poller::confirm(Track& track) {
  std::array<cl_event, kBatch> complete;
  cl_uint size = 0;
  for (std::size_t i = 0; i < count_; ++i) {
    if (statuses_[i] == CL_COMPLETE && !hinted_complete_[i]) complete[size++] = events_[i];
  }
  if (size > 1 && track.confirm({complete.data(), size}) == CL_SUCCESS) return;
  for (std::size_t i = 0; i < count_; ++i) {
    if (statuses_[i] != CL_COMPLETE || hinted_complete_[i]) continue;
    const cl_int error = track.confirm({&events_[i], 1});
    if (error == CL_SUCCESS) continue;
    const cl_int status = track.query(events_[i]);
    statuses_[i] = status < 0 ? status : error;
  }
}

// A command may come to be observed while the lock is dropped, so this repeats until none is.
void Poller::report_ends(Locked& state) {
  for (bool first_round = true;; first_round = false) {
    std::bitset<kBatch> owed;
    for (std::size_t i = 0; i < count_; ++i) {
      if (statuses_[i] > CL_COMPLETE) continue;
      Watch& watch = *watches_[i];
      if (watch.observed || (first_round && statuses_[i] < 0 && !watch.ended())) owed.set(i);
      watch.observed = false;
    }
    if (owed.none()) return;
    decltype(owed) worked;
    decltype(owed) exact;
    for (std::size_t i = 0; i < count_; ++i) {
      worked[i] = statuses_[i] <= CL_COMPLETE && watches_[i]->track.does_work(*watches_[i]);
      exact[i] = watches_[i]->placement == Placement::exact;
    }
    ObservedEnd end{.together = static_cast<std::uint32_t>(worked.count())};
    state.unlock();
    end.at = std::min(seen_at_, clock_());
    for (std::size_t i = 0; i < count_; ++i) {
      end.placed_exactly = exact[i];
      if (owed[i]) watches_[i]->track.observe_end(*watches_[i], statuses_[i], end);
      if (worked[i]) ++end.index;
    }
    state.lock();
  }
}

std::size_t Poller::settle(Locked& state, bool sweeping) {
  report_ends(state);
  std::size_t ended = 0;
  for (std::size_t i = 0; i < count_; ++i) {
    Watch& watch = *watches_[i];
    Track& track = watch.track;
    if (track.in_order && statuses_[i] <= CL_COMPLETE &&
        (sweeping ? track.inserted_ahead : &watch != track.pending.front())) {
      watch.status = statuses_[i];
      track.sweep_owed = track.sweep_owed || sweeping;
      leave_backlog(track);
      continue;
    }
    state->ledger.advance(watch, statuses_[i]);
    if (!watch.finished()) continue;
    ++ended;
    if (watch.hint == Watch::Hint::armed) {  // Polling got there first.
      track.hints_trusted = false;
      ++track.hints_missed;
    }
  }
  return ended;
}

// For the commands of the last batch that are still pending: of an in-order track, only its head.
void Poller::arm_hint(Locked& state, Track& track) {
  if (track.signalled_by_hook) return;
  if (track.in_order) {
    count_ = 0;
    if (!track.pending.empty()) gather(*track.pending.front());
  }
  std::size_t armed = 0;
  for (std::size_t i = 0; i < count_; ++i) {
    Watch& watch = *watches_[i];
    if (watch.finished() || watch.hint != Watch::Hint::none || !watch.eager) continue;
    watch.hint = Watch::Hint::spent;
    if (worth_a_hint(track)) {
      watch.hint = Watch::Hint::armed;
      events_[armed++] = watch.event;
    } else {
      ++track.hints_missed;
    }
  }
  if (armed == 0) return;
  state.unlock();
  bool accepted = true;
  for (std::size_t i = 0; i < armed; ++i) accepted &= track.request_hint(events_[i]);
  state.lock();
  if (!accepted) track.hints_trusted = false;
}

// Sweeps get rarer as a track stays quiet, and cost a bounded share of the time however long it is.
Instant Poller::next_sweep(const Track& track, Instant now) const {
  const auto size = static_cast<Duration::rep>(track.size);
  if (track.in_order ? track.pending.front() == track.pending.back() : track.pending.empty()) {
    return kNever;
  }
  if (track.hints_trusted && !track.in_order && !track.sweep_owed && !track.order_uncertain) {
    return track.last_sweep + std::max<Duration>(kLongestPause, size * 500us);
  }
  if (track.sweep_owed)
    return track.last_sweep + 100us + std::max<Duration>(size * 1us, 4 * track.sweep_cost);
  const Duration quiet = track.pacer.waited(now) - (now - track.last_sweep);
  if (track.in_order && !track.order_uncertain) {
    return track.last_sweep + std::max<Duration>(size * 10ms, std::min<Duration>(quiet, 1s));
  }
  const int divisor = track.pending.front()->placement == Placement::out_of_turn ? 16 : 4;
  const Duration least = 100us + std::max<Duration>(size * 2us, 10 * track.sweep_cost);
  const Duration most = std::max<Duration>({kLongestPause, size * 500us, 1000 * track.sweep_cost});
  return track.last_sweep + std::max(least, std::min(quiet / divisor, most));
}

Instant Poller::next_poll(const Track& track, Instant now) const {
  const Watch* head = track.pending.front();
  Duration pause = std::max(track.pacer.pause(now, track.callbacks != 0),
                            track.pacer.pause_for_backlog(now, track.eager));
  if (head == nullptr) return now;
  if (pause == 0ns && !may_spin_) pause = kNap;
  if (track.eager == 0) {
    pause = std::clamp(track.pacer.waited(now) / 2, kRecorderPause, kLongestPause);
  } else if (hints_suffice(track) && track.in_order && head->hint == Watch::Hint::armed &&
             !head->has_early) {
    pause = track.last_query + kLongestPause - now;
  } else if (track.head_is_blocked() && !head->has_early) {
    pause = std::clamp(3 * track.pacer.waited(now), kSpin, kLongestBlockedPause);
  } else if (track.hints_trusted && !head->has_early &&
             (track.in_order || !track.order_uncertain) && pause != 0ns) {
    const bool unarmed = head->hint == Watch::Hint::none && track.in_order;
    if (unarmed) pause = std::min(pause, kSpin);
    if (head->hint == Watch::Hint::armed) pause = track.pacer.pause_with_hint(now);
  }
  return std::min(now + pause, next_sweep(track, now));
}

}  // namespace clpulse::poller
