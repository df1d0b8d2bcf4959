#include "check/unflushed.hpp"

#include <algorithm>

#include "check/notes.hpp"

namespace clpulse::check {
namespace {

// One that is forgotten can only go unblamed.
constexpr std::size_t kMostCrossQueueWaits = 64;

bool is_flushed(const core::Command& command) {
  const core::Queue& queue = command.queue();
  return queue.number == 0 || note_of(command) == nullptr ||
         command.position <= queue.flushed.load();
}

}  // namespace

void UnflushedWork::note_wait_list(core::Command& command,
                                   std::span<const core::CommandRef> wait_list) {
  for (const core::CommandRef& needed : wait_list) {
    if (&needed->queue() == &command.queue() || waits_.size() == kMostCrossQueueWaits ||
        missing_flush(*needed) == nullptr)
      continue;
    waits_.push_back({core::share(command), core::share(*needed)});
  }
}

void UnflushedWork::forget_flushed() {
  while (!waits_.empty() && is_flushed(*waits_.front().needed)) waits_.pop_front();
}

const core::Command* UnflushedWork::unflushed_need(const core::Queue& queue,
                                                   core::Position position,
                                                   bool and_earlier) const {
  struct Reached {
    const core::Queue* queue;
    core::Position position;
    bool and_earlier;
  };
  if (waits_.empty()) return nullptr;
  std::vector<Reached> reached{{&queue, position, and_earlier || queue.ordered}};
  // Newest first: a command waits only on older ones.
  for (auto wait = waits_.rbegin(); wait != waits_.rend(); ++wait) {
    const core::Command& waiting = *wait->waiting;
    const core::Command& needed = *wait->needed;
    const auto leads_there = [&](const Reached& place) {
      return place.queue == &waiting.queue() &&
             (place.position == waiting.position ||
              (place.and_earlier && waiting.position < place.position));
    };
    if (std::ranges::none_of(reached, leads_there)) continue;
    if (!is_flushed(needed)) return &needed;
    reached.push_back({&needed.queue(), needed.position, needed.queue().ordered});
  }
  return nullptr;
}

const core::Command* UnflushedWork::missing_flush(const core::Command& command) const {
  if (note_of(command) == nullptr) return nullptr;
  const core::Command* needed = unflushed_need(command.queue(), command.position);
  return needed != nullptr || is_flushed(command) ? needed : &command;
}

const core::Command* UnflushedWork::any_unflushed_need() const {
  const auto found = std::ranges::find_if(
      waits_, [](const CrossQueueWait& wait) { return !is_flushed(*wait.needed); });
  return found != waits_.end() ? found->needed.get() : nullptr;
}

}  // namespace clpulse::check
