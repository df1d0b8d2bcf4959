#include "check/flushes.hpp"

#include <algorithm>
#include <deque>
#include <map>
#include <thread>

#include "check/findings.hpp"
#include "check/watchdog.hpp"
#include "core/callbacks.hpp"
#include "core/critical_section.hpp"

namespace clpulse::check {
namespace {

using namespace std::chrono_literals;
using core::Command;
using core::CommandRef;
using core::Position;
using core::Queue;

constexpr Duration kGrace = 600ms;
// How soon after the layer's help a call of the program's shows that it was waiting for it. A
// thread that was working or napping is given the benefit of the doubt, unless it moves at once.
constexpr Duration kReactionOfBlocked = 500ms;
constexpr Duration kReactionOfBusy = 15ms;

// `needed` was on another queue, and could not start without a flush.
struct CrossQueueWait {
  CommandRef waiting;
  CommandRef needed;
};

struct HeldCallback {
  CommandRef command;
  core::Callback callback;
};

// A queue's callbacks that wait for a flush.
struct Holding {
  std::deque<HeldCallback> callbacks;
  Instant last_enqueue;
  CommandRef helped;  // The newest whose callback went ahead unflushed.
  Instant delivered = kNever;
  int thread = 0;  // The last to register.
  Duration reaction{};
  bool blamed = false;
};

struct Unflushed {
  std::deque<CrossQueueWait> waits;
  std::map<const Queue*, Holding> holdings;
};

// Callbacks are passed on under this lock, so that they keep the order of their registration.
class LockedUnflushed {
 public:
  Unflushed* operator->() const { return &*access_; }
  Unflushed& operator*() const { return *access_; }

 private:
  core::CriticalSection section_;
  Guarded<Unflushed>::Access access_ = os::per_process<Guarded<Unflushed>>().lock();
};

bool is_flushed(const Command& command) {
  const Queue& queue = command.queue();
  return queue.number == 0 || note_of(command) == nullptr ||
         command.position <= queue.flushed.load();
}

// A command on another queue that the one at `position` needs, and that was never flushed. With
// `and_earlier`, also those needed by the commands before it on an out-of-order queue.
const Command* unflushed_need(const Unflushed& state, const Queue& queue, Position position,
                              bool and_earlier = false) {
  struct Place {
    const Queue* queue;
    Position position;
    bool and_earlier;
  };
  if (state.waits.empty()) return nullptr;
  std::vector<Place> reached{{&queue, position, and_earlier || queue.ordered}};
  // Newest first: a command waits only on older ones.
  for (auto wait = state.waits.rbegin(); wait != state.waits.rend(); ++wait) {
    const Command& waiting = *wait->waiting;
    const Command& needed = *wait->needed;
    if (std::ranges::none_of(reached, [&](const Place& place) {
          return place.queue == &waiting.queue() &&
                 (place.position == waiting.position ||
                  (place.and_earlier && waiting.position < place.position));
        })) {
      continue;
    }
    if (!is_flushed(needed)) return &needed;
    reached.push_back({&needed.queue(), needed.position, needed.queue().ordered});
  }
  return nullptr;
}

// What keeps the command from starting, which may be itself.
const Command* missing_flush(const Unflushed& state, const Command& command) {
  if (note_of(command) == nullptr) return nullptr;
  const Command* needed = unflushed_need(state, command.queue(), command.position);
  return needed != nullptr || is_flushed(command) ? needed : &command;
}

void blame(const char* waiter, const Command& needed) {
  add_finding(std::string(waiter) + " waited on " + description_of(needed) + " in queue " +
              std::to_string(needed.queue().number) + ", which the program had not flushed");
}

void blame_callback(const Unflushed& state, Holding& holding, const Command& command) {
  holding.blamed = true;
  const Command* needed = unflushed_need(state, command.queue(), command.position);
  needed != nullptr ? blame("a command", *needed) : blame("a callback", command);
}

// The program has made a call on the queue. If that follows the layer's help at once, it was
// waiting for the callback.
Holding* judge_reaction(Unflushed& state, const Queue& queue) {
  const auto found = state.holdings.find(&queue);
  if (found == state.holdings.end()) return nullptr;
  Holding& holding = found->second;
  if (in_callback) return &holding;
  const Instant delivered = std::exchange(holding.delivered, kNever);
  if (holding.helped && !holding.blamed && delivered != kNever &&
      steady_now() - delivered < holding.reaction) {
    blame_callback(state, holding, *holding.helped);
  }
  return &holding;
}

// With `helping`, also those that still lack a flush. True if nothing is left to remember.
bool release_callbacks(const Unflushed& state, Holding& holding, bool helping) {
  auto& held = holding.callbacks;
  if (helping) {
    holding.helped = core::share(*held.back().command);
    holding.reaction = os::is_blocked(holding.thread) ? kReactionOfBlocked : kReactionOfBusy;
  }
  for (; !held.empty() && (helping || missing_flush(state, *held.front().command) == nullptr);
       held.pop_front()) {
    core::register_callback(*held.front().command, held.front().callback);
  }
  if (holding.helped && missing_flush(state, *holding.helped) == nullptr) holding.helped = {};
  return held.empty() && !holding.helped;
}

// True if any are still held.
bool release_callbacks(Unflushed& state, FunctionRef<bool(const Holding&)> overdue) {
  bool any_held = false;
  for (auto entry = state.holdings.begin(); entry != state.holdings.end();) {
    Holding& holding = entry->second;
    const bool helping = !holding.callbacks.empty() && overdue(holding);
    const bool spent = release_callbacks(state, holding, helping);
    any_held = any_held || !holding.callbacks.empty();
    entry = spent ? state.holdings.erase(entry) : std::next(entry);
  }
  return any_held;
}

}  // namespace

void note_enqueue(const Queue& queue) {
  const LockedUnflushed state;
  if (Holding* holding = judge_reaction(*state, queue)) holding->last_enqueue = steady_now();
}

void note_wait_list(Command& command, std::span<const CommandRef> wait_list) {
  for (const CommandRef& needed : wait_list) {
    if (&needed->queue() == &command.queue()) continue;
    const LockedUnflushed state;
    if (missing_flush(*state, *needed) == nullptr) continue;
    state->waits.push_back({core::share(command), core::share(*needed)});
  }
}

void note_flush(const Queue& queue) {
  const LockedUnflushed state;
  Holding* own = judge_reaction(*state, queue);
  if (state->waits.empty()) {  // No other queue can be affected.
    if (own != nullptr && release_callbacks(*state, *own, false)) state->holdings.erase(&queue);
    return;
  }
  while (!state->waits.empty() && is_flushed(*state->waits.front().needed))
    state->waits.pop_front();
  release_callbacks(*state, [](const Holding&) { return false; });
}

// Another thread may be about to flush, so it is given the time to.
void note_wait(const core::Wait& wait) {
  static std::atomic<bool> blamed = false;
  const Position newest =
      wait.whole_queue != nullptr ? wait.whole_queue->newest.load() : Position::none;
  const auto find_unflushed = [&](const Unflushed& state) -> const Command* {
    for (const CommandRef& command : wait.commands) {
      if (const Command* needed = missing_flush(state, *command)) return needed;
    }
    return wait.whole_queue != nullptr ? unflushed_need(state, *wait.whole_queue, newest, true)
                                       : nullptr;
  };
  for (const Instant deadline = steady_now() + (blamed ? 0s : kGrace);;
       std::this_thread::sleep_for(1ms)) {
    const LockedUnflushed state;
    const Command* needed = find_unflushed(*state);
    if (needed == nullptr) return;
    if (steady_now() < deadline) continue;
    blamed = true;
    blame("a command", *needed);
    release_callbacks(*state, [](const Holding&) { return true; });  // The wait is to drain them.
    return;
  }
}

bool hold_until_flushed(Command& command, const core::Callback& callback) {
  {
    const LockedUnflushed state;
    // Others may be free but not yet passed on, and must not be overtaken.
    const auto known = state->holdings.find(&command.queue());
    const bool behind_others =
        known != state->holdings.end() && !known->second.callbacks.empty() &&
        missing_flush(*state, *known->second.callbacks.back().command) == nullptr;
    if (missing_flush(*state, command) == nullptr && !behind_others) return false;
    Holding& holding = state->holdings[&command.queue()];
    if (holding.blamed) return false;
    holding.last_enqueue = steady_now();
    holding.thread = os::thread_id();
    holding.callbacks.push_back({core::share(command), callback});
  }
  wake_watchdog();
  return true;
}

bool release_overdue_callbacks() {
  const Instant now = steady_now();
  return release_callbacks(*LockedUnflushed(), [&](const Holding& holding) {
    return holding.blamed || now - holding.last_enqueue > kGrace;
  });
}

void note_delivery(const Command& command) try {
  const LockedUnflushed state;
  const auto found = state->holdings.find(&command.queue());
  if (found == state->holdings.end() || missing_flush(*state, command) == nullptr) return;
  found->second.delivered = steady_now();
} catch (const std::bad_alloc&) {
  return;  // The callback must still run.
}

void find_missing_flushes() {
  const LockedUnflushed state;
  for (auto& [queue, holding] : state->holdings) {
    const CommandRef& last =
        holding.callbacks.empty() ? holding.helped : holding.callbacks.back().command;
    if (last && !holding.blamed && missing_flush(*state, *last) != nullptr) {
      blame_callback(*state, holding, *last);
    }
  }
  for (const CrossQueueWait& wait : state->waits) {
    if (!is_flushed(*wait.needed)) return blame("a command", *wait.needed);
  }
}

}  // namespace clpulse::check
