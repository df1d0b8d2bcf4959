#include "check/hangs.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <unordered_map>

#include "check/notes.hpp"
#include "common/names.hpp"
#include "core/model.hpp"

namespace clpulse::check {
namespace {

using core::Command;
using core::Locked;

constexpr std::size_t kMostLinksShown = 6;
constexpr std::size_t kOldestLookedAt = 16;

struct Hang {
  std::vector<core::CommandRef> chain;  // From the command to the root of its trouble.
  cl_int root_status = CL_QUEUED;
  std::map<std::string, std::size_t> behind;  // Further commands with the same root.
  std::vector<const Stuck*> waiters;
  bool begins_with_wait = false;
};

std::string place_of(const Command& command) {
  const core::Queue& queue = command.queue();
  if (queue.signalled_by_hook) return "a user event";
  return actor_of(command).where() + (queue.number != 0 ? "" : " on an extension's queue");
}

double seconds(Duration duration) { return std::chrono::duration<double>(duration).count(); }

cl_int known_status(const Command& command) {
  return std::min(command.status,
                  command.details() != nullptr ? command.details()->status : CL_QUEUED);
}

bool is_blocked(const Command& command) {
  return command.queue().blockers.blocks(command.position);
}

// The program's pending commands, and for each the one that its queue makes it wait for, if any.
struct Pending {
  std::vector<Command*> oldest_first;
  std::unordered_map<const Command*, Command*> ahead;
};

void add_queue(Locked& state, const core::Queue& queue, Pending& pending) {
  std::vector<Command*> commands;
  core::for_each_pending(state, queue, [&](Command& command) {
    if (command.details() != nullptr && command.details()->announced) commands.push_back(&command);
  });
  std::ranges::sort(commands, {}, &Command::position);
  Command* barrier = nullptr;
  Command* slowest = nullptr;  // A guess: the newest that is blocked, or else the newest.
  for (Command* command : commands) {
    const core::Details& details = *command->details();
    pending.ahead[command] =
        is_marker(details.type) && details.dependencies.empty() ? slowest : barrier;
    if ((queue.ordered && !queue.overtakes_blocked) || details.type == CL_COMMAND_BARRIER)
      barrier = command;
    if (slowest == nullptr || is_blocked(*command) || !is_blocked(*slowest)) slowest = command;
    pending.oldest_first.push_back(command);
  }
}

// A failure explains the most, then an unset user event.
Command* main_dependency(const Pending& pending, const Command& command) {
  const auto ahead = pending.ahead.find(&command);
  if (ahead == pending.ahead.end()) return nullptr;
  Command* chosen = ahead->second;
  for (const core::CommandRef& other : command.details()->dependencies) {
    if (known_status(*other) < 0) return other.get();
    const bool waits = known_status(*other) > CL_COMPLETE && other->details() != nullptr;
    if (waits && (chosen == nullptr || !is_blocked(*chosen))) chosen = other.get();
  }
  return chosen;
}

bool has_run_too_long(const Command& command, const Stall& stall) {
  const CommandNote* note = note_of(command);
  return note != nullptr && note->running_since && stall.now - *note->running_since >= stall.limit;
}

// The poller is in no hurry with these commands, so it is asked to look. True if one has been
// running for too long, which progress on other queues does not excuse.
bool look_at_oldest(Locked& state, const Stall& stall) {
  bool found = false;
  for (const poller::Track::Entry& entry : state->ledger.active) {
    poller::Track& track = entry.track;
    state->ledger.schedule(track, kAtOnce);
    std::size_t left = track.in_order ? 1 : kOldestLookedAt;
    for (poller::Watch* watch = track.pending.front(); watch != nullptr && left-- != 0;
         watch = track.pending.after(*watch)) {
      const auto& command = static_cast<const Command&>(*watch);
      if (command.status != CL_RUNNING || command.details() == nullptr ||
          !command.details()->announced)
        continue;
      CommandNote& note = *note_of(command);
      if (!note.running_since) note.running_since = stall.now;
      found = found || (!note.hang_reported && has_run_too_long(command, stall));
    }
  }
  return found;
}

bool is_unflushed(const Command& command) {
  const core::Queue& queue = command.queue();
  return queue.handle != nullptr && command.status == CL_QUEUED &&
         queue.flushed.load() < command.position;
}

class HangFinder {
 public:
  HangFinder(Locked& state, std::vector<Hang>& hangs) : state_(state), hangs_(hangs) {
    for (const poller::Track::Entry& entry : state->ledger.active)
      add_queue(state, static_cast<const core::Queue&>(entry.track), pending_);
    std::ranges::sort(pending_.oldest_first, {}, [](Command* one) {
      return std::pair(one->details()->enqueued, one->position);
    });
  }

  // Work that was never flushed has no reason to start, unless something waits for it.
  void add_commands(const Stall& stall, bool is_awaited) {
    const Instant enqueued_before = steady_now() - stall.limit;
    for (Command* command : pending_.oldest_first) {
      if (command->details()->enqueued > enqueued_before) break;
      CommandNote& note = *note_of(*command);
      if (note.hang_reported) continue;
      const Command& root = root_of(*command);
      const bool is_stalled = stall.idle >= stall.limit && (is_awaited || !is_unflushed(root));
      if (!is_stalled && !has_run_too_long(root, stall)) continue;
      note.hang_reported = true;
      const auto [known, is_new] = hang_of_root_.try_emplace(&root, hangs_.size());
      is_new ? add_hang(*command)
             : static_cast<void>(++hangs_[known->second].behind[place_of(*command)]);
    }
  }

  void add_wait(const Stuck& wait) {
    const auto [known, is_new] = hang_of_root_.try_emplace(&root_of(*wait.awaited), hangs_.size());
    if (is_new) add_hang(*wait.awaited);
    Hang& hang = hangs_[known->second];
    hang.waiters.push_back(&wait);
    hang.begins_with_wait = hang.begins_with_wait || is_new;
  }

 private:
  const Command& root_of(const Command& command) {
    std::vector<const Command*> path{&command};
    while (!roots_.contains(path.back())) {
      const Command* next = main_dependency(pending_, *path.back());
      next != nullptr ? path.push_back(next) : static_cast<void>(roots_[path.back()] = path.back());
    }
    const Command* root = roots_[path.back()];
    for (const Command* link : path) roots_[link] = root;
    return *root;
  }

  void add_hang(Command& command) {
    Hang& hang = hangs_.emplace_back(Hang{.root_status = known_status(root_of(command))});
    for (Command* link = &command; link != nullptr; link = main_dependency(pending_, *link))
      hang.chain.emplace_back(state_, *link);
  }

  Locked& state_;
  std::vector<Hang>& hangs_;
  Pending pending_;
  std::unordered_map<const Command*, const Command*> roots_;
  std::unordered_map<const Command*, std::size_t> hang_of_root_;
};

// What is stuck must not keep this thread waiting too, as in a serialized driver.
bool may_ask_driver(const Command& command) {
  const Locked state = core::lock();
  return !command.queue().serialized && !command.queue().may_block;
}

std::string_view state_of(const Command& command) {
  if (may_ask_driver(command)) return status_name(core::status_of(command.event));
  const Locked state = core::lock();
  return status_name(known_status(command));
}

std::string cause_of(const Hang& hang) {
  const Command& root = *hang.chain.back();
  if (hang.root_status < 0) {
    return fmt::format("a failed dependency: {} ended with status {}", place_of(root),
                       hang.root_status);
  }
  if (root.queue().signalled_by_hook) return "a user event that was never set";
  Locked state = core::lock();
  const bool unflushed = is_unflushed(root);
  state.unlock();
  return fmt::format("the device has not ended {}{}", place_of(root),
                     unflushed ? ", and the program has not flushed that queue" : "");
}

std::string not_returned(const Stuck& call) {
  return fmt::format("{} has not returned for {:.1f} s", call.actor.what(), seconds(call.age));
}

void report(const Hang& hang) {
  const Command& command = *hang.chain.front();
  const std::size_t first_link = hang.begins_with_wait ? 0 : 1;
  Finding described;
  described.message =
      hang.begins_with_wait
          ? not_returned(*hang.waiters.front())
          : fmt::format("{} has been pending for {:.1f} s, in state {}", place_of(command),
                        seconds(steady_now() - command.details()->enqueued), state_of(command));
  for (std::size_t i = first_link; i < hang.chain.size(); ++i) {
    if (i < kMostLinksShown || i + 1 == hang.chain.size()) {
      described.details.push_back(
          fmt::format("waits for {} ({})", place_of(*hang.chain[i]), state_of(*hang.chain[i])));
    } else if (i == kMostLinksShown) {
      described.details.push_back(
          fmt::format("waits for {} more", hang.chain.size() - kMostLinksShown - 1));
    }
  }
  described.details.push_back("cause: " + cause_of(hang));
  for (const auto& [place, count] : hang.behind)
    described.details.push_back(fmt::format("also held up: {} x {}", count, place));

  const Actor root = actor_of(*hang.chain.back());
  const Actor first = hang.begins_with_wait ? hang.waiters.front()->actor : actor_of(command);
  add_finding({Kind::hang, "chain", first, &root}, [&](Finding& finding) {
    finding.message = std::move(described.message);
    finding.details = std::move(described.details);
    for (const Stuck* waiter : hang.waiters)
      finding.parties.push_back(waiter->actor.party("is waiting"));
    if (!hang.begins_with_wait && hang.chain.size() > 1)
      finding.parties.push_back(first.party("is held up"));
    finding.parties.push_back(root.party("is the cause"));
  });
}

void report(const Stuck& stuck) {
  add_finding(
      {Kind::hang, stuck.is_callback ? "callback" : "call", stuck.actor}, [&](Finding& finding) {
        finding.message = stuck.is_callback
                              ? fmt::format("a callback of {} has been running for {:.1f} s",
                                            stuck.actor.where(), seconds(stuck.age))
                              : not_returned(stuck);
        if (!stuck.is_callback)
          finding.details = {
              "cause: the call is stuck in the driver, with no command known to hold it up"};
        finding.parties = {
            stuck.actor.party(stuck.is_callback ? "has that callback" : "was called")};
      });
}

}  // namespace

core::CommandRef first_awaited(const core::Wait& wait) {
  Locked state = core::lock();
  Command* chosen = nullptr;
  const auto consider = [&](Command& command) {
    if (known_status(command) > CL_COMPLETE && (chosen == nullptr || !is_blocked(*chosen)))
      chosen = &command;
  };
  if (wait.whole_queue != nullptr) core::for_each_pending(state, *wait.whole_queue, consider);
  for (const core::CommandRef& command : wait.commands) consider(*command);
  return chosen != nullptr ? core::CommandRef(state, *chosen) : core::CommandRef();
}

bool may_be_compiling_a_launch() {
  const Locked state = core::lock();
  for (const poller::Track::Entry& entry : state->ledger.active) {
    const auto* oldest = static_cast<const Command*>(entry.track.pending.front());
    if (oldest != nullptr && oldest->status == CL_SUBMITTED && oldest->details() != nullptr &&
        command_name(oldest->details()->type) == "kernel" &&
        oldest->queue().device.load()->is_cpu) {
      return true;
    }
  }
  return false;
}

bool report_hangs(const Stall& stall, const std::vector<Stuck>& stuck) {
  std::vector<Hang> hangs;
  {
    Locked state = core::lock();
    const bool any_running = look_at_oldest(state, stall);
    if (any_running || stall.idle >= stall.limit) {
      HangFinder finder(state, hangs);
      finder.add_commands(stall, std::ranges::any_of(stuck, [](const Stuck& one) {
                            return static_cast<bool>(one.awaited);
                          }));
      for (const Stuck& one : stuck) {
        if (one.awaited) finder.add_wait(one);
      }
    }
    core::engine().alert_and_unlock(state);
  }
  // The poller may not have seen the end yet.
  std::erase_if(hangs, [](const Hang& hang) {
    const Command& command = *hang.chain.front();
    return hang.waiters.empty() && may_ask_driver(command) &&
           core::status_of(command.event) <= CL_COMPLETE;
  });
  for (const Hang& hang : hangs) report(hang);
  for (const Stuck& one : stuck) {
    if (!one.awaited) report(one);
  }
  return !hangs.empty() || !stuck.empty();
}

}  // namespace clpulse::check
