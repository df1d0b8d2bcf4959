#include "check/order.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace clpulse::check {
namespace {

constexpr std::size_t kMostChainsInQueue = 4096;
constexpr std::size_t kTailsTried = 4;

}  // namespace

bool Order::follows(const Operation& later, const Operation& earlier) {
  return later.place.chain == earlier.place.chain && later.place.number != 0
             ? earlier.place.number < later.place.number
             : later.after.includes(earlier.place);
}

// `so_far` is the newest of all that the operation follows yet, if there is such a one.
void Order::add_edge(Operation& operation, const Operation& earlier,
                     const Operation* so_far) const {
  const bool replaces = so_far != nullptr && precedes(*so_far, earlier);
  operation.after =
      (replaces ? earlier.after : operation.after.joined(earlier.after)).with(earlier.place);
}

// A tail that the operation follows, or null if it needs a chain of its own.
OperationPtr* Order::choose_tail(Operation& operation, QueueOrder& queue) const {
  std::vector<OperationPtr>& tails = queue.tails;
  for (std::size_t tried = 0; tried < kTailsTried && !tails.empty(); ++tried) {
    if (tried != 0) queue.last_extended = ++queue.next_to_try;
    OperationPtr& tail = tails[queue.last_extended % tails.size()];
    if (precedes(*tail, operation)) return &tail;
  }
  if (tails.size() < kMostChainsInQueue) return nullptr;
  // An order that is not there can only hide a race.
  count_unchecked(Unchecked::forgotten_command);
  OperationPtr& tail = tails[queue.last_extended % tails.size()];
  add_edge(operation, *tail, nullptr);
  return &tail;
}

void Order::add(const OperationPtr& operation, QueueOrder& queue,
                const Dependencies& dependencies) {
  const bool follows_all = dependencies.in_order || dependencies.follows_queue;
  const Operation* only_tail =
      follows_all && queue.tails.size() == 1 ? queue.tails[0].get() : nullptr;
  if (only_tail != nullptr) operation->after = only_tail->after;
  const Operation* so_far = only_tail;
  bool follows_any = only_tail != nullptr;
  const auto follow = [&](const OperationPtr& earlier) {
    if (earlier == nullptr || earlier.get() == only_tail || precedes(*earlier, *operation)) return;
    if (only_tail != nullptr && follows(*only_tail, *earlier)) return;
    const bool is_newest = !follows_any || (so_far != nullptr && precedes(*so_far, *earlier));
    add_edge(*operation, *earlier, so_far);
    so_far = is_newest ? earlier.get() : nullptr;
    follows_any = true;
  };
  for (const OperationPtr& listed : dependencies.listed) follow(listed);
  follow(queue.barrier);

  OperationPtr* tail = nullptr;
  if (follows_all && !queue.tails.empty()) {
    for (const OperationPtr& each : queue.tails) follow(each);
    queue.tails.resize(1);
    tail = queue.tails.data();
  } else {
    tail = choose_tail(*operation, queue);
  }
  // A chain that was wholly retired may have gone to another queue.
  const bool extends =
      tail != nullptr && chains_[(*tail)->place.chain].last == (*tail)->place.number;
  const std::uint32_t chain = extends ? (*tail)->place.chain : take_idle_chain();
  if (tail == nullptr) {
    queue.last_extended = queue.tails.size();
    tail = &queue.tails.emplace_back();
  }
  operation->serial = ++added_;
  operation->place = {chain, ++chains_[chain].last};
  *tail = operation;
  if (dependencies.is_barrier && !dependencies.in_order) queue.barrier = operation;
}

std::uint32_t Order::take_idle_chain() {
  while (true) {
    for (; !idle_chains_.empty(); idle_chains_.pop_back()) {
      Chain& chain = chains_[idle_chains_.back()];
      if (chain.retired == chain.last) return idle_chains_.back();
      chain.listed_as_idle = false;
    }
    if (chains_.size() < VectorClock::kChains) break;
    count_unchecked(Unchecked::forgotten_command, chains_.size());
    assume_all_known();
  }
  idle_chains_.reserve(std::bit_ceil(chains_.size() + 1));  // So that retiring cannot fail.
  chains_.emplace_back();
  return static_cast<std::uint32_t>(chains_.size() - 1);
}

void Order::retire(Place place) {
  if (is_retired(place)) return;
  Chain& chain = chains_[place.chain];
  chain.retired = place.number;
  if (chain.retired == chain.last && !std::exchange(chain.listed_as_idle, true))
    idle_chains_.push_back(place.chain);
  on_retired_(place);
}

void Order::retire(const Operation& operation) {
  if (is_retired(operation)) return;
  retire_predecessors(operation);
  retire(operation.place);
}

void Order::retire_predecessors(const Operation& operation) {
  operation.after.drain([this](Place place) { retire(place); });
  retire(Place{operation.place.chain, operation.place.number - 1});
}

void Order::assume_predecessors_known(const Operation& operation) {
  has_assumed_ = true;
  retire_predecessors(operation);
}

void Order::assume_all_known() {
  has_assumed_ = true;
  for (std::uint32_t chain = 0; chain < chains_.size(); ++chain)
    retire(Place{chain, chains_[chain].last});
}

}  // namespace clpulse::check
