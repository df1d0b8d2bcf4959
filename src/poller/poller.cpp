#include "poller/poller.hpp"

#include <algorithm>
#include <utility>

namespace clpulse::poller {
namespace {

using namespace std::chrono_literals;

// How many of its oldest commands, and of its newest, a pass asks an unordered track about.
constexpr std::size_t kWindow = 16;

constexpr Duration kSlowQuery = 200us;

// A driver that keeps missing is given a hint only now and then; some leak each one.
bool worth_a_hint(const Track& track) {
  return track.hints_allowed && (track.hints_missed < 8 || track.hints_missed % 512 == 0);
}

}  // namespace

void Poller::pass(Locked& state, bool may_spin) {
  may_spin_ = may_spin;
  Ledger& ledger = state->ledger;
  ++state->passes_begun;
  this_thread().is_polling = true;
  ledger.next_pass = kNever;
  left_backlog_ = false;
  const Instant now = clock_();
  for (Track* track = ledger.polled().front(); track != nullptr;) {
    if (track->next_poll <= now && !state->stopped) visit(state, *track);
    Track* next = ledger.polled().after(*track);
    if (track->needs_polling()) {
      ledger.schedule(*track, track->next_poll);
    } else {
      ledger.rest(*track);
    }
    track = next;
  }
  if (ledger.polled().empty()) ledger.next_pass = kNever;
  this_thread().is_polling = false;
  ++state->passes_ended;
  if (!left_backlog_) state->last_full_pass = state->passes_ended;

  for (Cover* cover = state->covers.front(); cover != nullptr;
       cover = state->covers.after(*cover)) {
    if (!cover->scope.outstanding(ledger)) cover->changed.notify_one();
  }
  if (state->stopped) state->quieter.notify_all();
}

void Poller::visit(Locked& state, Track& track) {
  track.next_poll = kNever;
  if (std::exchange(track.fresh, false)) {
    track.pacer.begin(track.last_sweep = clock_());
  } else if (track.disturbed && (track.pending.empty() || !track.in_order ||
                                 track.pending.front()->status != CL_RUNNING)) {
    track.pacer.restart(clock_());
  }
  flush_if_owed(state, track);

  const bool eager = track.eager != 0;
  const Instant asked = clock_();
  bool sweep = asked >= next_sweep(track, asked);
  std::size_t ended = track.in_order ? poll_in_order(state, track) : 0;
  sweep = sweep && (ended == 0 || track.sweep_owed);
  if (sweep) track.sweep_owed = false;
  if (!track.in_order) {
    ended = poll_unordered(state, track, sweep);
  } else if (sweep) {
    ended += sweep_in_order(state, track);
  }

  const Instant now = clock_();
  if (sweep) track.sweep_cost = now - asked;
  if (sweep || (ended != 0 && track.in_order)) track.last_sweep = now;
  if (ended != 0) {
    track.pacer.saw_ended(now, ended);
    saw_brief_ = eager && track.pacer.brief() && !track.pacer.streaming();
  } else {
    track.pacer.saw_pending(asked);
    const bool spinning = may_spin_ && track.pacer.brief() && track.pacer.waited(now) < kSpin;
    if (track.in_order && !spinning) arm_hint(state, track);
  }
  if (track.needs_polling()) state->ledger.schedule(track, next_poll(track, now));
}

void Poller::flush_if_owed(Locked& state, Track& track) {
  // Some drivers flush only as far as the first gated command.
  const bool again = std::exchange(track.disturbed, false) && track.ever_flushed;
  if (!(std::exchange(track.flush_owed, false) || again) || !track.holds_queue) return;
  track.ever_flushed = true;
  cl_command_queue queue = track.queue;
  state.unlock();
  driver_.clFlush(queue);
  state.lock();
}

std::size_t Poller::poll_in_order(Locked& state, Track& track) {
  std::size_t ended = 0;
  // A backlog is left for the next pass, so that delivery and other queues get their turn.
  for (std::size_t most : {std::size_t{1}, std::size_t{16}, kBatch}) {
    // Inline listeners are told how many commands ended together.
    if (!track.pending.empty() && track.pending.front()->has_inline) most = kBatch;
    count_ = 0;
    for (Command* command = track.pending.front(); command != nullptr && count_ < most;
         command = track.pending.after(*command)) {
      gather(*command);
    }
    query(state, true);
    const std::size_t settled = settle(state);
    ended += settled;
    if (cut_short_) break;
    if (settled < most || track.pending.empty()) return ended;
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
    Command* oldest = track.pending.front();
    Command* newest = track.pending.back();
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
      Command& command = *track.hot.front();
      (command.announced && !command.has_early ? track.parked : track.pending).push_back(command);
      gather(command);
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
  const std::uint64_t failed_gates = state->failed_gates;
  bool held = state->failing_gates != 0;
  bool passed_pending = false;
  bool passed_running = false;
  std::size_t ended = 0;
  for (Command* next = track.pending.front(); next != nullptr && !state->stopped;) {
    for (count_ = 0; next != nullptr && count_ < kBatch; next = track.pending.after(*next)) {
      gather(*next);
    }
    query(state, false);
    held = held || state->failed_gates != failed_gates;
    // A failure is not held while one behind it is let go.
    std::size_t after_last_complete = count_;
    while (after_last_complete != 0 && statuses_[after_last_complete - 1] != CL_COMPLETE)
      --after_last_complete;
    for (std::size_t i = 0; i < count_; ++i) {
      Command& command = *commands_[i];
      if (statuses_[i] > CL_COMPLETE) {
        passed_pending = true;
        passed_running = passed_running || statuses_[i] == CL_RUNNING;
      } else if (passed_running && i >= after_last_complete) {
        track.has_strays = true;
        statuses_[i] = CL_QUEUED;  // It keeps its turn behind what will end by itself.
      } else if (passed_pending && (held || !command.overtook)) {
        held = command.overtook = track.sweep_owed = true;
        statuses_[i] = CL_QUEUED;
      }
    }
    ended += settle(state);
  }
  return ended;
}

void Poller::query(Locked& state, bool until_pending) {
  if (count_ == 0) return;
  for (std::size_t i = 0; i < count_; ++i) {
    events_[i] = commands_[i]->event;
    __builtin_prefetch(events_[i]);  // Behind a long backlog, the driver's object has gone cold.
  }
  const bool same_context = commands_[0]->track->queue != nullptr;
  const bool timed = until_pending && commands_[0]->has_inline && commands_[0]->eager;
  state.unlock();
  cut_short_ = false;
  seen_at_ = timed ? clock_() : kNever;
  for (std::size_t i = 0; i < count_; ++i) {
    statuses_[i] = status_of(driver_, events_[i]);
    if (until_pending && statuses_[i] > CL_COMPLETE) count_ = i + 1;
    if (!timed) continue;
    // rusticl answers for a running command only once it has ended, later than those ahead of it.
    const Instant now = clock_();
    if (now - seen_at_ > kSlowQuery) {
      cut_short_ = true;
      count_ = std::max<std::size_t>(i, 1);
    }
    if (i < count_) seen_at_ = now;
  }
  confirm(same_context);
  state.lock();
}

// A polled status is no synchronization point: only the driver's own wait makes results visible.
void Poller::confirm(bool same_context) {
  std::array<cl_event, kBatch> complete;
  cl_uint size = 0;
  for (std::size_t i = 0; i < count_; ++i) {
    if (statuses_[i] == CL_COMPLETE) complete[size++] = events_[i];
  }
  if (size > 1 && same_context && driver_.clWaitForEvents(size, complete.data()) == CL_SUCCESS) {
    return;
  }
  for (std::size_t i = 0; i < count_; ++i) {
    if (statuses_[i] != CL_COMPLETE) continue;
    const cl_int error = driver_.clWaitForEvents(1, &events_[i]);
    if (error == CL_SUCCESS) continue;
    const cl_int status = status_of(driver_, events_[i]);
    statuses_[i] = status < 0 ? status : error;
  }
}

std::size_t Poller::settle(Locked& state) {
  Ledger& ledger = state->ledger;
  std::size_t ended = 0;
  std::array<Fifo<Call>, kBatch> told;
  // Listeners may be added while the lock is dropped, so this repeats until there are none.
  while (true) {
    bool any = false;
    std::array<Fifo<Call>, kBatch> taken;
    for (std::size_t i = 0; i < count_; ++i) {
      if (statuses_[i] > CL_COMPLETE || !commands_[i]->has_inline) continue;
      Ledger::take_inline(*commands_[i], taken[i]);
      any = true;
    }
    if (!any) break;
    state.unlock();
    Sighting& sighting = this_thread().sighting;
    sighting = {.at = std::min(seen_at_, clock_()),
                .together = static_cast<std::uint32_t>(
                    std::count_if(statuses_.begin(), statuses_.begin() + count_,
                                  [](cl_int status) { return status <= CL_COMPLETE; }))};
    for (std::size_t i = 0; i < count_; ++i) {
      for (Call* call = taken[i].front(); call != nullptr; call = taken[i].after(*call)) {
        if (call->notify != nullptr) call->notify(events_[i], statuses_[i], call->data);
      }
      told[i].append(taken[i]);
      if (statuses_[i] <= CL_COMPLETE) ++sighting.index;
    }
    sighting = {};
    state.lock();
  }
  for (std::size_t i = 0; i < count_; ++i) {
    Command& command = *commands_[i];
    ledger.discard(told[i]);
    ledger.advance(command, statuses_[i]);
    if (!command.finished()) continue;
    ++ended;
    if (command.hint_armed) {  // Polling got there first.
      command.track->hints_trusted = false;
      ++command.track->hints_missed;
    }
  }
  return ended;
}

// For the commands of the last batch that are still pending: of an in-order track, only its head.
void Poller::arm_hint(Locked& state, Track& track) {
  if (track.in_order) {
    count_ = 0;
    if (!track.pending.empty()) gather(*track.pending.front());
  }
  std::size_t armed = 0;
  for (std::size_t i = 0; i < count_; ++i) {
    Command& command = *commands_[i];
    if (command.finished() || command.hint_tried || command.announced || !command.eager) continue;
    command.hint_tried = true;
    if (worth_a_hint(track)) {
      command.hint_armed = true;
      events_[armed++] = command.event;
    } else {
      ++track.hints_missed;
    }
  }
  if (armed == 0) return;
  state.unlock();
  bool accepted = true;
  for (std::size_t i = 0; i < armed; ++i) {
    accepted &=
        driver_.clSetEventCallback(events_[i], CL_COMPLETE, hint_, hint_data_) == CL_SUCCESS;
  }
  state.lock();
  if (!accepted) track.hints_trusted = false;
}

// Sweeps get rarer as a track stays quiet, and cost a bounded share of the time however long it is.
Instant Poller::next_sweep(const Track& track, Instant now) const {
  const auto size = static_cast<Duration::rep>(track.size);
  if (track.in_order ? track.pending.front() == track.pending.back() : track.pending.empty()) {
    return kNever;
  }
  if (track.hints_trusted && !track.in_order && !track.sweep_owed && !track.has_strays) {
    return track.last_sweep + std::max<Duration>(kLongestPause, size * 500us);
  }
  if (track.sweep_owed)
    return track.last_sweep + 100us + std::max<Duration>(size * 1us, 4 * track.sweep_cost);
  const Duration quiet = track.pacer.waited(now) - (now - track.last_sweep);
  if (track.in_order && !track.has_strays && !track.overtaking) {
    return track.last_sweep + std::max<Duration>(size * 10ms, std::min<Duration>(quiet, 1s));
  }
  const Duration least = 100us + std::max<Duration>(size * 2us, 10 * track.sweep_cost);
  const Duration most = std::max<Duration>({kLongestPause, size * 500us, 1000 * track.sweep_cost});
  return track.last_sweep + std::max(least, std::min(quiet / (track.overtaking ? 16 : 4), most));
}

Instant Poller::next_poll(const Track& track, Instant now) const {
  const Command* head = track.pending.front();
  Duration pause =
      std::max(track.pacer.pause(now), track.pacer.pause_for_backlog(now, track.eager));
  if (head == nullptr) return now;
  if (pause == 0ns && !may_spin_) pause = kNap;
  if (track.eager == 0) {
    pause = std::clamp(track.pacer.waited(now) / 2, kRecorderPause, kLongestPause);
  } else if (track.head_is_gated() && !head->has_early) {
    pause = std::clamp(3 * track.pacer.waited(now), kSpin, kLongestPause);
  } else if (track.hints_trusted && !head->has_early && (track.in_order || !track.has_strays) &&
             pause != 0ns) {
    const bool unarmed = !head->hint_tried && track.in_order;
    if (unarmed) pause = std::min(pause, kSpin);
    if (head->hint_armed) pause = track.pacer.pause_with_hint(now);
  }
  return std::min(now + pause, next_sweep(track, now));
}

}  // namespace clpulse::poller
