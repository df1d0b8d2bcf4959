#include "poller/ledger.hpp"

#include <algorithm>
#include <array>
#include <utility>

namespace clpulse::poller {
namespace {

// A burst of registrations within this time shares one flush, and so one batch.
constexpr Duration kFlushDelay = std::chrono::microseconds(200);

bool idle(const Track& track) { return track.size == 0 && track.finished.empty(); }

bool flushes(Listener listener) {
  return listener == Listener::callback || listener == Listener::waiter;
}

void put_in_order(Command& command) {
  Track& track = *command.track;
  Command* ahead = track.pending.back();
  if (!command.order_known) {
    // Taken as the newest. If it is not, a sweep finds it.
    command.order = ahead != nullptr ? ahead->order : Ticket{};
    track.has_strays = track.has_strays || ahead != nullptr;
    return track.pending.push_back(command);
  }
  const auto follows = [&](const Command* other) {
    return other != nullptr && other->order_known && earlier(command.order, other->order);
  };
  if (follows(ahead) && follows(track.pending.front())) ahead = nullptr;
  while (follows(ahead)) ahead = track.pending.before(*ahead);
  if (ahead != nullptr) {
    track.has_strays = track.has_strays || !ahead->order_known;
    return command.move_after(*ahead);
  }
  track.fresh = true;
  track.pending.push_front(command);
}

}  // namespace

Ledger::~Ledger() {
  const auto destroy_calls = [&](Fifo<Call>& calls) {
    while (!calls.empty()) records_.delete_object(calls.pop());
  };
  destroy_calls(ready_);
  for_each_track([&](Track& track) {
    destroy_calls(track.lane);
    for (List<Command>* list : {&track.pending, &track.hot, &track.parked, &track.finished}) {
      while (Command* command = list->front()) {
        destroy_calls(command->calls);
        command->unlink();
        records_.delete_object(command);
      }
    }
  });
}

Track* Ledger::find(cl_command_queue queue) {
  if (last_found_ != nullptr && last_found_->queue == queue) return last_found_;
  const auto found = tracks_.find(queue);
  return last_found_ = found == tracks_.end() ? nullptr : &found->second;
}

void Ledger::forget(cl_command_queue queue) {
  Track* track = find(queue);
  if (track == nullptr || !idle(*track) || track->linked()) return;
  last_found_ = nullptr;
  tracks_.erase(queue);
}

void Ledger::drop_if_surplus(Track& track) {
  if (tracks_.size() > kIdleTracksKept && !track.covers_off) forget(track.queue);
}

Track& Ledger::track_for(const Placement& placement) {
  Track* known = find(placement.queue);
  Track& track = known != nullptr ? *known : tracks_[placement.queue];
  if (idle(track)) {  // The handle may be another queue's by now.
    track.queue = placement.queue;
    track.in_order = placement.in_order;
    track.hints_allowed = true;
  }
  track.hints_allowed = track.hints_allowed && placement.hints;
  return track;
}

Command& Ledger::add(const Request& request, const Placement& placement, Ticket ticket) {
  Command* command = find(request.event);
  if (command != nullptr && command->undelivered == Command::kMostCalls) throw std::bad_alloc();
  Track& track = command != nullptr ? *command->track : track_for(placement);
  Call& call = *records_.new_object<Call>();
  if (command == nullptr) {
    try {
      command = records_.new_object<Command>();
    } catch (const std::bad_alloc&) {
      records_.delete_object(&call);
      throw;
    }
    command->event = request.event;
    command->track = &track;
    command->born = ticket;
    insert(*command, placement);
  }
  const bool late = command->finished();
  if (late && placement.queue != nullptr) reopen_if_out_of_turn(*command);
  call = {.notify = request.notify,
          .data = request.data,
          .command = command,
          .ticket = ticket,
          .listener = request.listener,
          .trigger = static_cast<std::int8_t>(request.trigger),
          .due = command->finished(),
          .late = late};
  if (request.listener == Listener::callback) {
    ++command->undelivered;
  } else {
    command->has_inline = true;
  }
  command->calls.push(call);
  if (command->finished()) {
    feed_lane(*command);
    return *command;
  }
  if (request.trigger != CL_COMPLETE) {
    command->has_early = true;
    track.has_strays = true;
    if (!track.in_order || command == track.pending.front()) hurry(*command);
  }
  attend(*command, request.listener);
  return *command;
}

void Ledger::insert(Command& command, const Placement& placement) {
  Track& track = *command.track;
  commands_.insert(command);
  ++track.size;
  command.announced = placement.announced;
  command.order_known = placement.order.has_value();
  if (!track.needs_polling()) {
    track.fresh = true;
    track.ever_flushed = track.has_strays = track.sweep_owed = false;
    track.has_leaky_gate = track.overtaking = false;
    track.gate = nullptr;
    track.gate_moved = command.born;
  }
  command.gated = placement.gated_since == gate_epoch &&
                  (track.gate == nullptr || track.gate == placement.gate);
  if (command.gated) track.gate = placement.gate;
  if (track.has_leaky_gate && !command.gated) track.overtaking = track.fresh = true;
  if (placement.leaky_gates && placement.gated_since) track.has_leaky_gate = true;
  if (!track.in_order) return track.hot.push_back(command);
  if (placement.order) command.order = *placement.order;
  put_in_order(command);
}

// An earlier command may have got its first callback after this one was seen to end.
void Ledger::reopen_if_out_of_turn(Command& command) {
  const Track& track = *command.track;
  const Command* head = track.pending.front();
  if (!track.in_order || head == nullptr) return;
  const bool is_first = command.order_known && head->order_known &&
                        earlier(command.order, head->order) && !track.has_strays;
  if (is_first) return;
  command.reopened = true;
  command.eager = command.ending = command.gated = command.hint_armed = false;
  put_in_order(command);
}

void Ledger::attend(Command& command, Listener listener) {
  Track& track = *command.track;
  const bool first_eager = listener != Listener::recorder && track.eager == 0;
  if (listener != Listener::recorder && !command.eager) {
    command.eager = true;
    ++track.eager;
  }
  const bool first_owed = flushes(listener) && !track.flush_owed;
  if (first_owed) track.flush_owed = true;

  if (track.eager == 0) {
    if (!track.linked()) schedule(track, clock_() + kRecorderPause);
  } else if (first_eager || track.fresh || (first_owed && !track.ever_flushed)) {
    schedule(track, kAtOnce);
  } else if (listener == Listener::waiter) {
    hurry(command);
  } else if (first_owed || !track.hot.empty()) {
    schedule(track, track.queue == nullptr ? kAtOnce : clock_() + kFlushDelay);
  }
}

bool Ledger::withdraw(bool callbacks, std::vector<Request>& withdrawn) {
  bool kept = false;
  const auto withdraw_from = [&](Command& command) {
    const Track& track = *command.track;
    const bool driver_calls_back = track.hints_allowed && track.hints_missed == 0;
    for (Call* call = command.calls.front(); call != nullptr; call = command.calls.after(*call)) {
      const bool is_callback = call->listener == Listener::callback;
      if (call->notify == nullptr || call->due ||
          (!is_callback && call->listener != Listener::waiter))
        continue;
      if (is_callback && !(callbacks && driver_calls_back)) {
        kept = true;
        continue;
      }
      withdrawn.push_back({command.event, call->listener, call->trigger, call->notify, call->data});
      call->notify = nullptr;
    }
  };
  for_each_track([&](Track& track) {
    for (List<Command>* list : {&track.pending, &track.hot, &track.parked}) {
      for (Command* command = list->front(); command != nullptr; command = list->after(*command)) {
        withdraw_from(*command);
      }
    }
  });
  return kept;
}

void Ledger::schedule(Track& track, Instant when) {
  if (!track.needs_polling()) return;
  if (!track.linked()) polled_.push_back(track);
  track.next_poll = std::min(track.next_poll, when);
  next_pass = std::min(next_pass, when);
}

void Ledger::hurry(Command& command) {
  if (command.finished()) return;
  Track& track = *command.track;
  // Ahead of any sweep under way. User events, which are never swept, keep the order of setting.
  if (!track.in_order)
    command.announced ? track.hot.push_back(command) : track.hot.push_front(command);
  schedule(track, kAtOnce);
}

void Ledger::gate_changed(cl_event user_event, cl_int status, Ticket now) {
  if (Command* command = find(user_event)) hurry(*command);
  for (Track* track = polled_.front(); track != nullptr; track = polled_.after(*track)) {
    const bool other_gate = track->gate != nullptr && track->gate != user_event;
    if (track->queue == nullptr || (other_gate && status >= 0 && track->head_is_gated())) continue;
    if (!other_gate) {
      track->gate = nullptr;
      track->gate_moved = now;
    }
    track->disturbed = true;
    track->overtaking = track->has_leaky_gate;
    track->sweep_owed =
        track->sweep_owed || status < 0 || (!track->in_order && !track->hints_trusted);
    schedule(*track, kAtOnce);
  }
}

void Ledger::rest(Track& track) {
  track.unlink();
  track.next_poll = kNever;
  track.flush_owed = track.disturbed = false;
  drop_if_surplus(track);
}

void Ledger::take_inline(Command& command, Fifo<Call>& told) {
  Fifo<Call> kept;
  while (!command.calls.empty()) {
    Call& call = *command.calls.pop();
    (call.listener == Listener::callback ? kept : told).push(call);
  }
  command.calls = kept;
  command.has_inline = false;
  command.ending = true;
}

void Ledger::discard(Fifo<Call>& told) {
  while (!told.empty()) {
    Call& call = *told.pop();
    Command& command = *call.command;
    if (!command.calls.empty()) {
      records_.delete_object(&call);
      continue;
    }
    // Releasing the event can run a program's destructor callbacks, so it is delivered like one.
    call.notify = nullptr;
    call.listener = Listener::callback;
    call.release_only = true;
    ++command.undelivered;
    command.calls.push(call);
  }
}

void Ledger::advance(Command& command, cl_int status) {
  Track& track = *command.track;
  if (command.reopened && status > CL_COMPLETE) return;
  command.reopened = false;
  command.status = std::min(command.status, status);
  if (command.finished()) {
    track.finished.push_back(command);
    if (command.eager) --track.eager;
  } else if (!command.has_early || command.status > CL_SUBMITTED) {
    return;
  }
  make_due(command);
  feed_lane(command);
}

void Ledger::make_due(Command& command) {
  Fifo<Call> due;
  std::array<Fifo<Call>, CL_SUBMITTED + 1> newly_due;
  Fifo<Call> waiting;
  command.has_early = false;
  while (!command.calls.empty()) {
    Call& call = *command.calls.pop();
    if (call.due) {
      due.push(call);
    } else if (command.status <= call.trigger) {
      call.due = true;
      newly_due[call.trigger].push(call);
    } else {
      command.has_early = command.has_early || call.trigger != CL_COMPLETE;
      waiting.push(call);
    }
  }
  for (const cl_int state : {CL_SUBMITTED, CL_RUNNING, CL_COMPLETE}) due.append(newly_due[state]);
  due.append(waiting);
  command.calls = due;
}

void Ledger::feed_lane(Command& command) {
  Track& track = *command.track;
  const auto has_due = [&] { return !command.calls.empty() && command.calls.front()->due; };
  if (!track.in_order) {
    if (command.lane_busy || !has_due()) return;
    command.lane_busy = true;
    return ready_.push(*command.calls.pop());
  }
  while (has_due()) {
    Call& call = *command.calls.pop();
    (call.release_only ? ready_ : track.lane).push(call);
  }
  if (track.lane_busy || track.lane.empty()) return;
  track.lane_busy = true;
  ready_.push(*track.lane.pop());
}

Call* Ledger::take_ready() {
  if (ready_.empty()) return nullptr;
  Call* call = ready_.pop();
  // Otherwise a callback that keeps registering itself would hold a wait for ever.
  if (call->late) call->command->born = call->ticket;
  return call;
}

Ledger::References Ledger::returned(Call& call) {
  Command& command = *call.command;
  Track& track = *command.track;
  if (command.undelivered > 1 || !command.finished()) return {};
  // The entry goes first, because the driver may reuse the address as soon as it is released.
  commands_.erase(command);
  const bool release_queue = --track.size == 0 && std::exchange(track.holds_queue, false);
  return {command.event, release_queue ? track.queue : nullptr};
}

void Ledger::delivered(Call& call, const References& released) {
  Command& command = *call.command;
  Track& track = *command.track;
  --command.undelivered;
  command.lane_busy = false;
  if (!call.release_only) track.lane_busy = false;
  feed_lane(command);
  if (!command.finished() && command.calls.empty() && command.undelivered == 0) {
    // Its last callback was an early one. The record is needed again, to release the event.
    Fifo<Call> spare;
    call = {.command = &command};
    spare.push(call);
    return discard(spare);
  }
  records_.delete_object(&call);
  if (released.event == nullptr) return;
  command.unlink();
  records_.delete_object(&command);
  drop_if_surplus(track);
}

}  // namespace clpulse::poller
