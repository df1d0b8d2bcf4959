#include "poller/ledger.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "common/invariant.hpp"

namespace clpulse::poller {
namespace {

using Stage = Watch::Stage;

// A burst of registrations within this time shares one flush, and so one batch.
constexpr Duration kFlushDelay = std::chrono::microseconds(200);

bool is_exact(const Watch* watch) { return watch->placement == Placement::exact; }

bool is_nearer_front(const Watch& watch) {
  const auto place = [](const Watch* one) { return static_cast<std::uint64_t>(one->position); };
  return 2 * place(&watch) < place(watch.track.pending.front()) + place(watch.track.pending.back());
}

void put_in_order(Watch& watch) {
  Track& track = watch.track;
  Watch* ahead = track.pending.back();
  // A sweep finds any that turns out to be in the wrong place.
  track.order_uncertain = track.order_uncertain || (!is_exact(&watch) && ahead != nullptr);
  // One that has ended, and is back for a late callback, can hold up no later command.
  if (watch.placement == Placement::out_of_turn && !watch.ended())
    return track.pending.push_back(watch);
  // An approximate position is that of the next command to be enqueued.
  const auto follows = [&](const Watch* other) {
    return other != nullptr && other->placement != Placement::approximate &&
           watch.position <= other->position;
  };
  track.inserted_ahead = track.inserted_ahead || follows(ahead);
  if (!track.order_uncertain && follows(ahead) && is_nearer_front(watch)) {
    ahead = nullptr;
    for (Watch* other = track.pending.front(); !follows(other); other = track.pending.after(*other))
      ahead = other;
  }
  while (follows(ahead)) ahead = track.pending.before(*ahead);
  if (ahead != nullptr) {
    track.order_uncertain = track.order_uncertain || !is_exact(ahead);
    return watch.move_after(*ahead);
  }
  track.fresh = true;
  track.pending.push_front(watch);
}

// An earlier command may have got its first callback after this one was seen to end.
bool must_wait_for_turn(const Watch& finished) {
  const Track& track = finished.track;
  const Watch* head = track.pending.front();
  return track.in_order && head != nullptr &&
         (track.order_uncertain || !is_exact(&finished) || !is_exact(head) ||
          head->position < finished.position);
}

// Whether its next call is the late one that put it back among the pending.
bool late_call_is_next(const Watch& watch) {
  if (watch.finished() || watch.calls.empty() || !watch.calls.front()->late) return false;
  const Fifo<Call>& lane = watch.track.lane_calls;
  if (!lane.empty() && lane.front()->watch == &watch) return false;  // Spares the count below.
  std::uint32_t held = 0;
  for (const Call* call = watch.calls.front(); call != nullptr; call = watch.calls.after(*call))
    ++held;
  return held == watch.undelivered;
}

// A watch that waits for its turn again may have left calls in the lane.
void leave_delivering_if_done(Track& track) {
  if (track.finished.empty() && track.lane_head == nullptr) track.in_delivering.unlink();
}

}  // namespace

Ledger::~Ledger() {
  const auto drop = [&](Fifo<Call>& calls) {
    while (!calls.empty()) slabs.destroy(calls.pop());
  };
  drop(ready_);
  for (const Track::Entry& entry : active) {
    Track& track = entry.track;
    drop(track.lane_calls);
    for (const List<Watch>* list : {&track.pending, &track.hot, &track.parked, &track.finished}) {
      for (Watch& watch : *list) drop(watch.calls);
    }
  }
}

void Ledger::watch(Watch& watch, Interest interest) {
  if (watch.stage == Stage::unwatched) {
    watch.track.retain(watch);
    if (watch.track.size++ == 0) active.push_back(watch.track.in_active);
    insert(watch);
  }
  if (!watch.finished()) attend(watch, interest);
}

Call& Ledger::make_call(Watch& watch, const Callback& callback) {
  if (watch.undelivered == Watch::kMostCalls) throw std::bad_alloc();
  Call& call = *slabs.make<Call>(Call{.notify = callback.notify,
                                      .data = callback.data,
                                      .watch = &watch,
                                      .trigger = static_cast<std::int8_t>(callback.trigger),
                                      .from_opencl = callback.from_opencl});
  ++watch.undelivered;
  if (watch.track.callbacks++ == 0) watch.track.callback_mask = os::SignalMask::current();
  return call;
}

void Ledger::follow_lane(Watch& watch, const Callback& callback) {
  Call& call = make_call(watch, callback);
  call.due = true;
  (watch.track.in_order ? watch.track.lane_calls : watch.calls).push(call);
}

void Ledger::add(Watch& watch, const Callback& callback, Registration registration) {
  Track& track = watch.track;
  Call& call = make_call(watch, callback);
  watch.calls.push(call);
  call.registration = registration;
  call.late = watch.finished();
  if (watch.undelivered == 1) watch.registered = registration;
  if (call.late && must_wait_for_turn(watch)) {
    leave_finished(watch);
    insert(watch);
  } else if (call.late) {
    call.due = true;
    if (watch.undelivered == 1) file_as_finished(watch);
  }
  if (watch.finished()) return feed_lane(watch);
  this->watch(watch, Interest::progress);
  if (callback.trigger == CL_COMPLETE) return;
  watch.has_early = track.order_uncertain = true;
  if (!track.in_order || &watch == track.pending.front()) hurry(watch);
}

void Ledger::insert(Watch& watch) {
  Track& track = watch.track;
  watch.stage = Stage::pending;
  watch.eager = watch.overtook = false;
  watch.hint = Watch::Hint::none;
  if (!track.needs_polling()) {
    track.fresh = true;
    track.ever_flushed = track.order_uncertain = track.sweep_owed = track.sweep_awaited = false;
  }
  track.in_order ? put_in_order(watch) : track.hot.push_back(watch);
}

void Ledger::attend(Watch& watch, Interest interest) {
  Track& track = watch.track;
  const bool first_eager = interest != Interest::record && track.eager == 0;
  if (interest != Interest::record && !watch.eager) {
    watch.eager = true;
    ++track.eager;
    // It may run while the head does not, so the time that the head has waited says nothing.
    track.fresh = track.fresh || (track.in_order && track.order_uncertain &&
                                  (track.pending.front()->placement == Placement::out_of_turn ||
                                   (track.head_is_blocked() && !watch.has_early)));
  }
  const bool first_owed = interest == Interest::progress && !track.flush_owed;
  if (first_owed) track.flush_owed = true;

  if (track.eager == 0) {
    if (track.next_poll == kNever) schedule(track, clock_() + kRecorderPause);
  } else if (first_eager || track.fresh || (first_owed && !track.ever_flushed)) {
    schedule(track, kAtOnce);
  } else if (first_owed || !track.hot.empty()) {
    schedule(track, track.signalled_by_hook ? kAtOnce : clock_() + kFlushDelay);
  }
}

bool Ledger::withdraw(std::vector<std::pair<Watch*, Callback>>& withdrawn) {
  bool kept = false;
  for (const Track::Entry& entry : active) {
    Track& track = entry.track;
    if (track.signalled_by_hook) continue;  // The hook starts the engine again.
    const bool driver_calls_back =
        track.awaits_hints || (track.hints_allowed && track.hints_missed == 0);
    for (List<Watch>* list : {&track.pending, &track.hot}) {
      for (Watch& watch : *list) {
        for (Call* call = watch.calls.front(); call != nullptr; call = watch.calls.after(*call)) {
          if (call->notify == nullptr || call->due) continue;
          kept = kept || !driver_calls_back;
          if (!driver_calls_back) continue;
          withdrawn.emplace_back(&watch, call->callback());
          call->notify = nullptr;
        }
      }
    }
  }
  return kept;
}

void Ledger::schedule(Track& track, Instant when) {
  if (!track.needs_polling() || when >= track.next_poll) return;
  track.next_poll = when;
  if (track.in_pass.linked()) return;
  if (track.schedule_node.empty()) track.schedule_node = schedule_.extract(track.schedule_place);
  track.schedule_node.key() = when;
  track.schedule_place = schedule_.insert(std::exchange(track.schedule_node, {}));
}

void Ledger::hurry(Watch& watch) {
  if (watch.stage != Stage::pending) return;
  Track& track = watch.track;
  if (track.in_order) {
    track.sweep_owed =
        track.sweep_owed || (track.order_uncertain && &watch != track.pending.front());
  } else {
    // Ahead of any sweep under way. User events, which are never swept, keep the order of setting.
    track.signalled_by_hook ? track.hot.push_back(watch) : track.hot.push_front(watch);
  }
  schedule(track, kAtOnce);
}

void Ledger::disturb(Track& track, bool failed) {
  if (!track.needs_polling()) return;
  // Some drivers flush only as far as the first command that waits for a user event.
  track.disturbed = track.flush_owed = true;
  track.order_uncertain =
      track.order_uncertain || (failed && (track.in_order || track.awaits_hints));
  track.sweep_owed = track.sweep_owed || failed || (!track.in_order && !track.hints_trusted);
  schedule(track, kAtOnce);
}

std::size_t Ledger::polled_tracks(std::span<Track*> found) const {
  std::size_t count = 0;
  for (const List<Track::Entry>* list : {&visited_, &in_pass_}) {
    for (const Track::Entry& entry : *list) {
      if (count == found.size()) break;
      found[count++] = &entry.track;
    }
  }
  for (const auto& [when, track] : schedule_) {
    if (count == found.size()) break;
    found[count++] = track;
  }
  return count;
}

void Ledger::begin_pass(Instant now) {
  while (next_scheduled() <= now) {
    Track& track = *schedule_.begin()->second;
    track.schedule_node = schedule_.extract(schedule_.begin());
    in_pass_.push_back(track.in_pass);
  }
}

Track* Ledger::begin_visit() {
  Track::Entry* entry = in_pass_.front();
  if (entry == nullptr) return nullptr;
  visited_.push_back(*entry);
  return &entry->track;
}

void Ledger::end_visit(Track& track) {
  track.in_pass.unlink();
  const Instant when = std::exchange(track.next_poll, kNever);
  CLPULSE_INVARIANT(track.needs_polling() ? when != kNever
                                          : track.eager == 0 || !track.parked.empty());
  if (!track.needs_polling()) track.flush_owed = track.disturbed = false;
  track.delete_after_pass ? destroy(track) : schedule(track, when);
}

void Ledger::destroy(Track& track) {
  CLPULSE_INVARIANT(track.size == 0 && track.callbacks == 0 && !track.schedule_node.empty());
  track.delete_after_pass = true;
  if (!track.in_pass.linked()) delete &track;
}

void Ledger::advance(Watch& watch, cl_int status) {
  CLPULSE_INVARIANT(watch.stage == Stage::pending);
  if (watch.ended() && status > CL_COMPLETE) return;  // A sweep is holding it back.
  watch.status = std::min(watch.status, status);
  if (watch.ended()) {
    CLPULSE_INVARIANT(!watch.observed);
    watch.stage = Stage::finished;
    if (watch.eager) --watch.track.eager;
    file_as_finished(watch);
  } else if (!watch.has_early || watch.status > CL_SUBMITTED) {
    return;
  }
  if (watch.calls.empty()) return;
  make_due(watch);
  feed_lane(watch);
}

void Ledger::file_as_finished(Watch& watch) {
  if (watch.undelivered == 0) {
    leave_finished(watch);
    return spent_.push_back(watch);
  }
  watch.track.finished.push_back(watch);
  if (!watch.track.in_delivering.linked()) delivering.push_back(watch.track.in_delivering);
}

void Ledger::leave_finished(Watch& watch) {
  watch.unlink();
  leave_delivering_if_done(watch.track);
}

Watch* Ledger::take_spent() {
  Watch* watch = spent_.front();
  if (watch == nullptr) return nullptr;
  CLPULSE_INVARIANT(watch->finished() && watch->calls.empty() && watch->lane == Lane::free);
  watch->unlink();
  watch->stage = Stage::unwatched;
  if (--watch->track.size == 0) watch->track.in_active.unlink();
  return watch;
}

void Ledger::make_due(Watch& watch) {
  Fifo<Call> due;
  std::array<Fifo<Call>, CL_SUBMITTED + 1> newly_due;
  Fifo<Call> waiting;
  watch.has_early = false;
  while (!watch.calls.empty()) {
    Call& call = *watch.calls.pop();
    if (call.due) {
      due.push(call);
    } else if (watch.status <= call.trigger) {
      call.due = true;
      newly_due[call.trigger].push(call);
    } else {
      watch.has_early = watch.has_early || call.trigger != CL_COMPLETE;
      waiting.push(call);
    }
  }
  for (const cl_int state : {CL_SUBMITTED, CL_RUNNING, CL_COMPLETE}) due.append(newly_due[state]);
  due.append(waiting);
  watch.calls = due;
}

void Ledger::feed_lane(Watch& watch) {
  Track& track = watch.track;
  const auto has_due = [&] { return !watch.calls.empty() && watch.calls.front()->due; };
  while (track.in_order && has_due()) track.lane_calls.push(*watch.calls.pop());
  if (track.lane_of(watch) != Lane::free) return;
  if (track.in_order ? track.lane_calls.empty() : !has_due()) return;
  track.set_lane_of(watch, Lane::busy);
  Call& call = *(track.in_order ? track.lane_calls : watch.calls).pop();
  if (track.in_order) track.lane_head = &call;
  ready_.push(call);
}

Call& Ledger::take_ready() {
  Call& call = *ready_.pop();
  CLPULSE_INVARIANT(call.due && call.watch->track.lane_of(*call.watch) == Lane::busy);
  // Otherwise a callback that keeps registering itself would hold a wait for ever.
  if (call.late) call.watch->registered = call.registration;
  return call;
}

void Ledger::delivered(Call& call) {
  Watch& watch = *call.watch;
  CLPULSE_INVARIANT(watch.undelivered != 0 && watch.track.callbacks >= watch.undelivered);
  slabs.destroy(&call);
  --watch.undelivered;
  --watch.track.callbacks;
  watch.track.set_lane_of(watch, Lane::free);
  watch.track.lane_head = nullptr;
  if (late_call_is_next(watch)) watch.registered = watch.calls.front()->registration;
  feed_lane(watch);
  if (watch.finished() && watch.undelivered == 0) file_as_finished(watch);
  leave_delivering_if_done(watch.track);
}

}  // namespace clpulse::poller
