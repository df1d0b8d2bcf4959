#include "core/blockers.hpp"

#include <algorithm>

#include "common/enqueue_calls.hpp"
#include "common/invariant.hpp"
#include "core/queue.hpp"
#include "poller/state.hpp"

namespace clpulse::core {
namespace {

bool is_blocked(const CommandRef& command) {
  return command->queue().blockers.blocks(command->position);
}

}  // namespace

Blockers::Node* Blockers::find(Position position) const {
  if (const auto own = others_.find(position); own != others_.end()) return own->second.get();
  const auto later = barriers_.upper_bound(position);
  return later != barriers_.begin() ? std::prev(later)->second.get() : nullptr;
}

bool Blockers::orders_everything() const { return queue_.ordered && !queue_.overtakes_blocked; }

bool Blockers::waits_for_whole_queue(cl_command_type type, bool has_wait_list) const {
  return is_marker(type) && (!has_wait_list || queue_.markers_wait_for_all);
}

bool Blockers::would_block(cl_command_type type, std::span<const CommandRef> wait_list) const {
  return !barriers_.empty() || std::ranges::any_of(wait_list, is_blocked) ||
         (!others_.empty() && waits_for_whole_queue(type, !wait_list.empty()));
}

void Blockers::add_user_event(Position position) {
  others_.emplace(position, std::make_shared<Node>(Node{this, position}));
}

void Blockers::add_command(Position position, cl_command_type type,
                           std::span<const CommandRef> wait_list) {
  const bool whole_queue = waits_for_whole_queue(type, !wait_list.empty());
  std::vector<Node*> causes;
  for (const CommandRef& command : wait_list) {
    if (Node* cause = command->queue().blockers.find(command->position)) causes.push_back(cause);
  }
  for (auto other = others_.lower_bound(newest_full_marker_); whole_queue && other != others_.end();
       ++other) {
    causes.push_back(other->second.get());
  }
  if (causes.empty()) return;
  if (!barriers_.empty()) causes.push_back(barriers_.rbegin()->second.get());

  const auto node = std::make_shared<Node>(Node{this, position, causes.size()});
  for (Node* cause : causes) cause->dependents.push_back(node);
  (orders_everything() || type == CL_COMMAND_BARRIER ? barriers_ : others_).emplace(position, node);
  if (whole_queue) newest_full_marker_ = position;
  publish();
}

void Blockers::when_free(Locked& state, Position position, Action action) {
  Node* node = find(position);
  node != nullptr ? node->actions.push_back(std::move(action)) : action(state, false);
}

void Blockers::publish() {
  any_.store(!barriers_.empty() || !others_.empty(), std::memory_order_relaxed);
  queue_.blocked_from =
      orders_everything() && !barriers_.empty() ? barriers_.begin()->first : Position::last;
}

void Blockers::user_event_set(Locked& state, Position position, bool failed) {
  const auto found = others_.find(position);
  if (found == others_.end()) return;
  if (failed) spread_failure(state, found->second);
  resolve(state, found->second);
}

void Blockers::completed(Locked& state, Position position) {
  while (!barriers_.empty() && barriers_.begin()->first <= position) {
    resolve(state, barriers_.begin()->second);
  }
  user_event_set(state, position, false);
}

void Blockers::forget(Position position) { others_.erase(position); }

void Blockers::clear() {
  barriers_.clear();
  others_.clear();
}

void Blockers::resolve(Locked& state, std::shared_ptr<Node> first) {
  first->unresolved = 0;
  for (Node* last = first.get(); first != nullptr; first = std::move(first->next)) {
    Blockers& owner = *first->owner;
    [[maybe_unused]] const std::size_t erased =
        owner.barriers_.erase(first->position) + owner.others_.erase(first->position);
    CLPULSE_INVARIANT(erased == 1);
    owner.publish();
    if (!owner.queue_.signalled_by_hook) state->ledger.disturb(owner.queue_, false);
    for (const auto& action : first->actions) action(state, first->saw_failure);
    for (const std::weak_ptr<Node>& weak : first->dependents) {
      const std::shared_ptr<Node> dependent = weak.lock();
      if (dependent == nullptr || dependent->unresolved == 0) continue;
      if (--dependent->unresolved != 0) continue;
      last->next = dependent;
      last = dependent.get();
    }
  }
}

// A driver may fail a command at once, although it also waits for another user event.
void Blockers::spread_failure(Locked& state, std::shared_ptr<Node> first) {
  for (Node* last = first.get(); first != nullptr; first = std::move(first->next)) {
    for (const std::weak_ptr<Node>& weak : first->dependents) {
      const std::shared_ptr<Node> dependent = weak.lock();
      if (dependent == nullptr || std::exchange(dependent->saw_failure, true)) continue;
      state->ledger.disturb(dependent->owner->queue_, true);
      last->next = dependent;
      last = dependent.get();
    }
  }
}

}  // namespace clpulse::core
