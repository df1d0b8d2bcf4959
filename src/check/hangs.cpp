#include "check/hangs.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <unordered_map>

#include "check/findings.hpp"
#include "common/names.hpp"
#include "core/model.hpp"

namespace clpulse::check {
namespace {

using core::Command;
using core::Locked;

constexpr std::size_t kMostLinksShown = 6;

struct Hang {
  std::vector<core::CommandRef> chain;  // From the command to the root of its trouble.
  cl_int root_status = CL_QUEUED;
  std::map<std::string, std::size_t> behind;  // Further commands with the same root.
};

std::string place_of(const Command& command) {
  const core::Queue& queue = command.queue();
  if (queue.signalled_by_hook) return "a user event";
  return queue.number != 0 ? fmt::format("{} on queue {}", description_of(command), queue.number)
                           : description_of(command) + " on an extension's queue";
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

void find_hangs(Instant enqueued_before, std::vector<Hang>& hangs) {
  Locked state = core::lock();
  Pending pending;
  for (const poller::Track::Entry& entry : state->ledger.active) {
    add_queue(state, static_cast<const core::Queue&>(entry.track), pending);
  }
  std::ranges::sort(pending.oldest_first, {}, [](Command* one) {
    return std::pair(one->details()->enqueued, one->position);
  });
  std::unordered_map<const Command*, std::size_t> hang_of;
  for (Command* command : pending.oldest_first) {
    if (command->details()->enqueued > enqueued_before) break;
    if (std::exchange(note_of(*command)->hang_reported, true)) continue;
    std::vector<Command*> chain{command};
    Command* next = main_dependency(pending, *command);
    for (; next != nullptr && !hang_of.contains(next); next = main_dependency(pending, *next)) {
      chain.push_back(next);
    }
    const std::size_t index = next != nullptr ? hang_of[next] : hangs.size();
    for (const Command* link : chain) hang_of[link] = index;
    if (next != nullptr) {
      ++hangs[index].behind[place_of(*command)];
      continue;
    }
    Hang& hang = hangs.emplace_back(Hang{.root_status = known_status(*chain.back())});
    for (Command* link : chain) hang.chain.emplace_back(state, *link);
  }
}

std::string cause_of(const Hang& hang) {
  const Command& root = *hang.chain.back();
  if (hang.root_status < 0) {
    return fmt::format("a failed dependency: {} ended with status {}", place_of(root),
                       hang.root_status);
  }
  if (root.queue().signalled_by_hook) return "a user event that was never set";
  const bool unflushed =
      root.queue().flushed.load() < root.position && core::status_of(root.event) == CL_QUEUED;
  return fmt::format("the device has not ended {}{}", place_of(root),
                     unflushed ? ", and the program has not flushed that queue" : "");
}

std::string report_of(const Hang& hang, Instant now) {
  const auto state_of = [](const Command& command) {
    return status_name(core::status_of(command.event));
  };
  const Command& command = *hang.chain.front();
  std::string text =
      fmt::format("hang: {} has been pending for {:.1f} s, in state {}", place_of(command),
                  seconds(now - command.details()->enqueued), state_of(command));
  for (std::size_t i = 1; i < hang.chain.size(); ++i) {
    if (i < kMostLinksShown || i + 1 == hang.chain.size()) {
      text +=
          fmt::format("\n  waits for {} ({})", place_of(*hang.chain[i]), state_of(*hang.chain[i]));
    } else if (i == kMostLinksShown) {
      text += fmt::format("\n  waits for {} more", hang.chain.size() - kMostLinksShown - 1);
    }
  }
  text += "\n  cause: " + cause_of(hang);
  for (const auto& [place, count] : hang.behind) {
    text += fmt::format("\n  also held up: {} x {}", count, place);
  }
  return text;
}

}  // namespace

std::vector<std::string> describe_new_hangs(Instant now, Duration limit) {
  std::vector<Hang> hangs;
  find_hangs(now - limit, hangs);
  std::vector<std::string> reports;
  for (const Hang& hang : hangs) {
    // The poller is in no hurry with these, and may not have seen the end yet.
    if (core::status_of(hang.chain.front()->event) > CL_COMPLETE)
      reports.push_back(report_of(hang, now));
  }
  return reports;
}

std::string describe_slow_callback(const Command& command, Duration running) {
  return fmt::format("hang: a callback of {} has been running for {:.1f} s", place_of(command),
                     seconds(running));
}

}  // namespace clpulse::check
