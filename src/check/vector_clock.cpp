#include "check/vector_clock.hpp"

#include <algorithm>

namespace clpulse::check {

bool VectorClock::includes(Place place) const {
  const Node* node = root_.get();
  for (unsigned shift = kTopShift; node != nullptr && shift != 0; shift -= kBitsPerLevel)
    node = node->children[(place.chain >> shift) % kWidth].get();
  return node != nullptr && node->numbers[place.chain % kWidth] >= place.number;
}

VectorClock VectorClock::with(Place place) const {
  VectorClock result = *this;
  if (!includes(place)) result.root_ = with(root_, kTopShift, place);
  return result;
}

VectorClock VectorClock::joined(const VectorClock& other) const {
  VectorClock result;
  result.root_ = joined(root_, other.root_);
  return result;
}

void VectorClock::drain(FunctionRef<void(Place)> visit) const { drain(root_.get(), 0, visit); }

VectorClock::NodePtr VectorClock::with(const NodePtr& node, unsigned shift, Place place) {
  auto copy = node != nullptr ? std::make_shared<Node>(*node) : std::make_shared<Node>();
  copy->drained = false;
  const std::uint32_t index = (place.chain >> shift) % kWidth;
  if (shift == 0) {
    copy->numbers[index] = place.number;
  } else {
    copy->children[index] = with(copy->children[index], shift - kBitsPerLevel, place);
  }
  return copy;
}

VectorClock::NodePtr VectorClock::joined(const NodePtr& one, const NodePtr& other) {
  if (one == other || other == nullptr) return one;
  if (one == nullptr) return other;
  Node both;
  for (std::uint32_t i = 0; i < kWidth; ++i) {
    both.children[i] = joined(one->children[i], other->children[i]);
    both.numbers[i] = std::max(one->numbers[i], other->numbers[i]);
  }
  for (const NodePtr* given : {&one, &other}) {
    if (both.children == (*given)->children && both.numbers == (*given)->numbers) return *given;
  }
  return std::make_shared<Node>(std::move(both));
}

void VectorClock::drain(const Node* node, std::uint32_t prefix, FunctionRef<void(Place)> visit) {
  if (node == nullptr || node->drained) return;
  for (std::uint32_t i = 0; i < kWidth; ++i) {
    drain(node->children[i].get(), prefix * kWidth + i, visit);
    if (node->numbers[i] != 0) visit({prefix * kWidth + i, node->numbers[i]});
  }
  node->drained = true;
}

}  // namespace clpulse::check
