#include "poller/drain.hpp"

#include <algorithm>

namespace clpulse::poller {
namespace {

// A callback that returns this soon after a wait gave up was most likely waiting for that thread.
constexpr Duration kPromptReturn = std::chrono::milliseconds(100);
// A function is suspected for this many times the patience, which bounds the share of time lost.
constexpr int kSuspicionFactor = 60;

// For a command with a callback running.
bool in_the_way(const Watch& watch, const Scope& scope) {
  const Track& track = watch.track;
  if (track.in_order && scope.track == nullptr) return scope.includes_due_call(track);
  return track.in_order && &track == scope.track ? track.lane == Lane::busy : scope.includes(watch);
}

}  // namespace

bool Scope::includes(const Watch& candidate) const {
  if (candidate.undelivered == 0 || !earlier(candidate.registered, began) ||
      candidate.track.lane_of(candidate) == Lane::stalled) {
    return false;
  }
  if (track == nullptr) return candidate.ended();
  if (&candidate == watch) return true;
  if (&candidate.track != track) return false;
  if (only_ended && !candidate.ended()) return false;
  if (and_ended && candidate.placement != Placement::exact && candidate.ended()) return true;
  if (whole_queue && candidate.placement == Placement::approximate) {
    return static_cast<std::uint64_t>(candidate.position) - 1 <=
           static_cast<std::uint64_t>(through);
  }
  return candidate.position <= through &&
         (whole_queue || candidate.placement != Placement::out_of_turn);
}

// The first command usually settles it, since callbacks are delivered oldest first.
bool Scope::includes_any(const List<Watch>& list, bool sorted) const {
  for (const Watch& candidate : list) {
    if (includes(candidate)) return true;
    if (sorted && candidate.position > through) break;
  }
  return false;
}

bool Scope::includes_due_call(const Track& one) const {
  if (includes_any(one.finished)) return true;
  // A late callback can put a finished command back among the pending, while its earlier callbacks
  // are still in the lane.
  if (one.lane_head != nullptr && includes(*one.lane_head->watch)) return true;
  for (const Call* call = one.lane_calls.front(); call != nullptr;
       call = one.lane_calls.after(*call)) {
    if (includes(*call->watch)) return true;
  }
  return false;
}

bool Scope::outstanding(const Ledger& ledger) const {
  if (track == nullptr) {
    for (const Track::Entry& entry : ledger.delivering) {
      if (entry.track.lane != Lane::stalled && includes_due_call(entry.track)) return true;
    }
    return false;
  }
  if (watch != nullptr && includes(*watch)) return true;
  if (!has_positions() || track->callbacks == 0 || track->lane == Lane::stalled) {
    return false;
  }
  if (only_ended) return includes_due_call(*track);
  return includes_any(track->finished) || includes_any(track->hot) ||
         includes_any(track->pending, track->in_order && !track->order_uncertain);
}

Stalls::Suspect* Stalls::find(Notify function, Instant now) {
  for (Suspect& suspect : suspects_) {
    if (suspect.function == function && now < suspect.until) return &suspect;
  }
  return nullptr;
}

bool Stalls::began(Running& running, Clock clock) {
  running_.push_back(running);
  const Suspect* suspect = suspected_ != 0 ? find(running.function, clock()) : nullptr;
  if (suspect == nullptr || !suspect->skipped) return false;
  running.watch->track.set_lane_of(*running.watch, Lane::stalled);
  return true;
}

void Stalls::returned(Running& running, Clock clock) {
  running.unlink();
  if (running.given_up == kNever || clock() - running.given_up >= kPromptReturn) return;
  if (Suspect* suspect = find(running.function, running.given_up)) suspect->skipped = true;
}

Duration Stalls::patience_for(const Scope& scope) const {
  for (const Running& stuck : running_) {
    if (stuck.given_up == kNever) continue;
    for (const Running& other : running_) {
      if (other.function == stuck.function && in_the_way(*other.watch, scope))
        return short_patience();
    }
  }
  return patience;
}

void Stalls::give_up(const Scope& scope, Instant now) {
  for (Running& running : running_) {
    Watch& watch = *running.watch;
    if (!in_the_way(watch, scope)) continue;
    watch.track.set_lane_of(watch, Lane::stalled);
    running.given_up = now;
    const Instant until = now + kSuspicionFactor * patience;
    if (Suspect* known = find(running.function, now)) {
      // Several calls that one wait gives up on count once.
      *known = {running.function, until, known->skipped || known->until != until};
    } else {
      suspects_[suspected_++ % suspects_.size()] = {running.function, until};
    }
  }
}

}  // namespace clpulse::poller
