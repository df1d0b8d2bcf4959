#include "check/flushes.hpp"

#include <algorithm>
#include <map>
#include <random>
#include <thread>

#include "check/calls.hpp"
#include "check/notes.hpp"
#include "check/unflushed.hpp"
#include "core/callbacks.hpp"
#include "core/critical_section.hpp"

namespace clpulse::check {
namespace {

using namespace std::chrono_literals;
using core::Command;
using core::CommandRef;
using core::Queue;
using ThreadState = os::ThreadActivity::State;

// The layer gives way at a moment that is drawn evenly from this span.
constexpr Duration kLeastDelay = 700ms;
constexpr Duration kDelaySpread = 1200ms;
// The chance that a program goes on so soon after it by accident, at which it is blamed. A thread
// that naps or polls is evidently waiting for something, and needs longer to notice.
constexpr double kChanceOfAccident = 0.002;
constexpr double kChanceOfAccidentIfPolling = 0.01;
constexpr unsigned kMostTrials = 8;
constexpr std::size_t kLeastPolls = 4;

// One test of whether a thread is waiting for an unflushed command.
struct Trial {
  Actor waiter;
  int thread = os::thread_id();
  Instant gives_way_at;
  /// Since shortly before then, nothing has shown that the thread is busy with something else.
  bool is_valid = true;
  bool in_call = true;
  bool is_polling = false;
  std::optional<std::pair<Instant, os::ThreadActivity>> seen;

  CommandRef helped;  // The newest command that the layer let go ahead unflushed.
  Instant gave_way = kNever;
};

// A queue's callbacks that wait for a flush, or its commands that are polled without one.
struct Holding {
  Trial trial;
  std::deque<std::pair<CommandRef, core::Callback>> callbacks;
  std::size_t polls = 0;
  Instant last_poll = steady_now();
  CommandRef polled;
  bool is_decided = false;
};

struct Evidence {
  double chance_of_accident = 1;
  unsigned trials = 0;
};

struct Blame {
  unsigned queue = 0;
  int thread = 0;
  FindingId finding = 0;
};

struct Flushes {
  UnflushedWork work;
  std::map<const Queue*, Holding> of_callbacks;
  std::map<const Queue*, Holding> of_polls;
  std::map<const Site*, Evidence> evidence;
  std::vector<Blame> blames;
  bool has_waited_in_vain = false;
  std::minstd_rand random{static_cast<unsigned>(steady_now().time_since_epoch().count())};

  Instant random_moment() {
    return steady_now() + kLeastDelay + kDelaySpread * (random() % 1024) / 1024;
  }
};

std::atomic<bool> any_holding = false;

// Callbacks are passed on under this lock, so that they keep the order of their registration.
class LockedFlushes {
 public:
  LockedFlushes() = default;
  LockedFlushes(const LockedFlushes&) = delete;
  LockedFlushes& operator=(const LockedFlushes&) = delete;
  ~LockedFlushes() noexcept(false) {
    any_holding = !access_->of_callbacks.empty() || !access_->of_polls.empty();
  }

  Flushes* operator->() const { return &*access_; }
  Flushes& operator*() const { return *access_; }

 private:
  core::CriticalSection section_;
  Guarded<Flushes>::Access access_ = os::per_process<Guarded<Flushes>>().lock();
};

void blame(Flushes& state, std::string_view how, const Actor& waiter, int thread,
           const Command& needed) {
  const Actor unflushed = actor_of(needed);
  const auto is_known = [&](const Blame& known) {
    return known.queue == unflushed.queue && known.thread == thread;
  };
  if (std::ranges::any_of(state.blames, is_known)) return;
  const FindingId finding = add_finding({Kind::flush, how, waiter, &unflushed}, [&](Finding& made) {
    const std::string queue = "queue " + std::to_string(unflushed.queue);
    made.message = std::string(how) + " waited on " + unflushed.what() + " in " + queue +
                   ", which the program had not flushed";
    made.parties = {unflushed.party("was not flushed")};
    if (!waiter.name.empty()) made.parties.push_back(waiter.party("depends on it"));
    made.fix = "call clFlush on " + queue + " after enqueuing " + unflushed.what();
  });
  state.blames.push_back({unflushed.queue, thread, finding});
}

void blame(Flushes& state, Holding& holding, const Command& command) {
  holding.is_decided = true;
  const Command* needed = state.work.missing_flush(command);
  if (needed == nullptr) return;
  const std::string_view how = needed != &command   ? "a command"
                               : holding.polls != 0 ? "a poll"
                                                    : "a callback";
  blame(state, how, holding.trial.waiter, holding.trial.thread, *needed);
}

void weigh_reaction(Flushes& state, Holding& holding, bool flushes_first) {
  Trial& trial = holding.trial;
  const Duration reaction = steady_now() - std::exchange(trial.gave_way, kNever);
  if (!trial.helped || holding.is_decided || !trial.is_valid) return;
  const double chance = static_cast<double>(std::max<Duration>(reaction, 100us).count()) /
                        static_cast<double>(kDelaySpread.count());
  double& overall = state.evidence[trial.waiter.site].chance_of_accident;
  overall = flushes_first || chance > 0.2 ? 1 : overall * chance;
  if (overall <= (trial.is_polling ? kChanceOfAccidentIfPolling : kChanceOfAccident))
    blame(state, holding, *trial.helped);
}

// Sees, a while before giving way and then again, what the thread is doing.
void look_at_thread(Trial& trial, Instant now) {
  if (!trial.seen) {
    trial.seen = {now, os::activity_of(trial.thread)};
    trial.is_valid = !trial.in_call;
  } else if (now >= trial.gives_way_at) {
    const os::ThreadActivity activity = os::activity_of(trial.thread);
    trial.is_polling = activity.sleeps > trial.seen->second.sleeps + 2;
    if (!trial.is_polling && activity.state == ThreadState::in_timed_sleep) trial.is_valid = false;
    trial.seen = {now, activity};
  }
}

// With `helping`, also those that still lack a flush. True if nothing is left to remember.
bool release_callbacks(Flushes& state, Holding& holding, bool helping) {
  auto& held = holding.callbacks;
  if (helping) {
    holding.trial.helped = core::share(*held.back().first);
    ++state.evidence[holding.trial.waiter.site].trials;
  }
  for (; !held.empty() && (helping || state.work.missing_flush(*held.front().first) == nullptr);
       held.pop_front())
    core::register_callback(*held.front().first, held.front().second);
  if (holding.trial.helped && state.work.missing_flush(*holding.trial.helped) == nullptr)
    holding.trial.helped = {};
  return held.empty() && !holding.trial.helped;
}

// True if any are still held.
bool release_callbacks(Flushes& state, FunctionRef<bool(Holding&)> overdue) {
  bool any_held = false;
  for (auto entry = state.of_callbacks.begin(); entry != state.of_callbacks.end();) {
    Holding& holding = entry->second;
    const bool spent =
        release_callbacks(state, holding, !holding.callbacks.empty() && overdue(holding));
    any_held = any_held || !holding.callbacks.empty();
    entry = spent ? state.of_callbacks.erase(entry) : std::next(entry);
  }
  return any_held;
}

// What a loop that only waits may call.
bool is_part_of_polling(std::string_view call) {
  return call == "clGetEventInfo" || call == "clRetainEvent" || call == "clReleaseEvent" ||
         call.starts_with("clEnqueueMarker");
}

void withdraw_blames(Flushes& state, const Queue& queue) {
  const ProgramCall* call = ProgramCall::current();
  if (call != nullptr && call->name.starts_with("clRelease")) return;  // That is only cleaning up.
  std::erase_if(state.blames, [&](const Blame& blame) {
    if (blame.queue != queue.number || blame.thread == os::thread_id()) return false;
    withdraw_finding(blame.finding);
    return true;
  });
}

}  // namespace

void note_call(std::string_view name, bool begins) noexcept try {
  if (!any_holding.load(std::memory_order_relaxed)) return;
  const LockedFlushes state;
  const auto note = [&](Holding& holding) {
    Trial& trial = holding.trial;
    if (trial.thread != os::thread_id()) return;
    trial.in_call = begins;
    if (begins && trial.gave_way != kNever) weigh_reaction(*state, holding, name == "clFlush");
    trial.is_valid = false;
  };
  for (auto& [queue, holding] : state->of_callbacks) note(holding);
  if (is_part_of_polling(name)) return;
  for (auto& [queue, holding] : state->of_polls) note(holding);
} catch (...) {
  return;
}

void note_enqueue(Command& command, std::span<const CommandRef> wait_list) {
  if (wait_list.empty()) return;
  LockedFlushes()->work.note_wait_list(command, wait_list);
}

void note_flush(const Queue& queue) {
  const LockedFlushes state;
  withdraw_blames(*state, queue);
  const bool affects_others = state->work.crosses_queues();
  state->work.forget_flushed();
  std::erase_if(state->of_polls, [&](const auto& entry) {
    return state->work.missing_flush(*entry.second.polled) == nullptr;
  });
  if (affects_others) {
    release_callbacks(*state, [](Holding&) { return false; });
  } else if (const auto own = state->of_callbacks.find(&queue);
             own != state->of_callbacks.end() && release_callbacks(*state, own->second, false)) {
    state->of_callbacks.erase(own);
  }
}

// Another thread may be about to flush, so the first time it is given a while to.
void note_wait(const core::Wait& wait) {
  const core::Position newest =
      wait.whole_queue != nullptr ? wait.whole_queue->newest.load() : core::Position::none;
  const auto find_unflushed = [&](const UnflushedWork& work) -> const Command* {
    for (const CommandRef& command : wait.commands) {
      if (const Command* needed = work.missing_flush(*command)) return needed;
    }
    return wait.whole_queue != nullptr ? work.unflushed_need(*wait.whole_queue, newest, true)
                                       : nullptr;
  };
  if (find_unflushed(LockedFlushes()->work) == nullptr) return;
  const Actor waiter = ProgramCall::actor();
  for (const Instant deadline = steady_now() + kLeastDelay;; std::this_thread::sleep_for(1ms)) {
    const LockedFlushes state;
    const Command* needed = find_unflushed(state->work);
    if (needed == nullptr) return;
    if (!state->has_waited_in_vain && steady_now() < deadline) {
      note_progress();
      continue;
    }
    state->has_waited_in_vain = true;
    blame(*state, "a command", waiter, os::thread_id(), *needed);
    release_callbacks(*state, [](Holding&) { return true; });  // The wait is to drain them.
    return;
  }
}

bool hold_until_flushed(Command& command, const core::Callback& callback) {
  const Actor waiter = ProgramCall::actor();
  {
    const LockedFlushes state;
    // Others may be free but not yet passed on, and must not be overtaken.
    const auto known = state->of_callbacks.find(&command.queue());
    const bool behind_others =
        known != state->of_callbacks.end() && !known->second.callbacks.empty();
    const bool behind_free_ones =
        behind_others &&
        state->work.missing_flush(*known->second.callbacks.back().first) == nullptr;
    if (state->work.missing_flush(command) == nullptr && !behind_free_ones) return false;
    Holding& holding = state->of_callbacks[&command.queue()];
    if (!behind_others) {
      if (holding.is_decided || state->evidence[waiter.site].trials >= kMostTrials) {
        holding.trial.helped = core::share(command);
        return false;
      }
      holding.trial = {.waiter = waiter,
                       .gives_way_at = state->random_moment(),
                       .helped = std::move(holding.trial.helped)};
    }
    holding.callbacks.emplace_back(core::share(command), callback);
  }
  wake_watchdog();
  return true;
}

bool release_overdue_callbacks() {
  const Instant now = steady_now();
  return release_callbacks(*LockedFlushes(), [&](Holding& holding) {
    const bool was_seen = holding.trial.seen.has_value();
    if (now + kLeastDelay / 2 >= holding.trial.gives_way_at) look_at_thread(holding.trial, now);
    return holding.is_decided || (was_seen && now >= holding.trial.gives_way_at);
  });
}

void note_delivery(const Command& command, bool begins) noexcept try {
  if (!any_holding.load(std::memory_order_relaxed)) return;
  const LockedFlushes state;
  const auto found = state->of_callbacks.find(&command.queue());
  if (found == state->of_callbacks.end() || state->work.missing_flush(command) == nullptr) return;
  Trial& trial = found->second.trial;
  if (!trial.seen || !found->second.callbacks.empty()) return;
  if (begins) {
    trial.seen->second = os::activity_of(trial.thread);
    trial.gave_way = steady_now();
    return;
  }
  // A thread that the callback has woken need not make a call to show it.
  const os::ThreadActivity before = trial.seen->second;
  if (trial.gave_way == kNever || trial.is_polling || before.state != ThreadState::blocked) return;
  const os::ThreadActivity after = os::activity_of(trial.thread);
  if (after.state != before.state || after.sleeps != before.sleeps)
    weigh_reaction(*state, found->second, false);
} catch (...) {
  return;
}

bool hides_status(Command& command) {
  const ProgramCall* call = ProgramCall::current();
  if (call == nullptr || LockedFlushes()->work.missing_flush(command) == nullptr) return false;
  const Actor waiter = ProgramCall::actor();
  const LockedFlushes state;
  // Once the layer has let anything go ahead unflushed, the program may know that this has ended.
  const auto has_helped = [](const auto& entry) {
    return static_cast<bool>(entry.second.trial.helped);
  };
  if (state->has_waited_in_vain || std::ranges::any_of(state->of_callbacks, has_helped))
    return false;
  const auto [entry, is_new] = state->of_polls.try_emplace(&command.queue());
  Holding& holding = entry->second;
  Trial& trial = holding.trial;
  holding.polled = core::share(command);
  if (is_new)
    trial = {.waiter = waiter, .gives_way_at = state->random_moment(), .is_polling = true};
  if (trial.helped) return false;
  ++holding.polls;
  const Instant now = steady_now();
  const Instant previous_poll = std::exchange(holding.last_poll, now);
  if (now + kLeastDelay / 2 < trial.gives_way_at) trial.is_valid = true;
  if (now < trial.gives_way_at && state->evidence[waiter.site].trials < kMostTrials) return true;
  if (holding.polls < kLeastPolls) holding.is_decided = true;
  ++state->evidence[waiter.site].trials;
  trial.helped = core::share(command);
  trial.gave_way = previous_poll;  // Any moment since then would have given this answer.
  return false;
}

void find_missing_flushes() {
  const LockedFlushes state;
  for (auto* holdings : {&state->of_callbacks, &state->of_polls}) {
    for (auto& [queue, holding] : *holdings) {
      const CommandRef& last =
          holding.callbacks.empty() ? holding.trial.helped : holding.callbacks.back().first;
      if (last && !holding.is_decided) blame(*state, holding, *last);
    }
  }
  const Command* needed = state->work.any_unflushed_need();
  if (needed != nullptr && state->blames.empty()) blame(*state, "a command", {}, 0, *needed);
}

}  // namespace clpulse::check
