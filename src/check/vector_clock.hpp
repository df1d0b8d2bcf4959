// For each chain of commands, the newest that comes before some other command.
#pragma once

#include <array>
#include <cstdint>
#include <memory>

#include "common/function_ref.hpp"

namespace clpulse::check {

/// A command's place: its chain, and its number there, from 1.
struct Place {
  std::uint32_t chain = 0;
  std::uint64_t number = 0;
};

/// An immutable tree whose unchanged parts are shared between copies, so that an operation's cost
/// depends on what it changes and not on the number of chains.
///
/// Thread safety: `drain` needs a lock over all clocks that share a part with this one.
class VectorClock {
 public:
  static constexpr std::uint32_t kChains = 1 << 15;

  bool includes(Place place) const;
  VectorClock with(Place place) const;
  VectorClock joined(const VectorClock& other) const;

  /// Visits the entries, but for those in parts that an earlier drain of any clock has visited.
  void drain(FunctionRef<void(Place)> visit) const;

 private:
  static constexpr unsigned kBitsPerLevel = 3;
  static constexpr unsigned kTopShift = 12;
  static constexpr std::uint32_t kWidth = 1 << kBitsPerLevel;

  struct Node;
  using NodePtr = std::shared_ptr<const Node>;
  struct Node {
    std::array<NodePtr, kWidth> children;
    std::array<std::uint64_t, kWidth> numbers{};  ///< Instead, at the lowest level.
    mutable bool drained = false;
  };

  static NodePtr with(const NodePtr& node, unsigned shift, Place place);
  static NodePtr joined(const NodePtr& one, const NodePtr& other);
  static void drain(const Node* node, std::uint32_t prefix, FunctionRef<void(Place)> visit);

  NodePtr root_;
};

}  // namespace clpulse::check
