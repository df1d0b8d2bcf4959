// The bytes of an argument that one launch was seen to change.
#pragma once

#include <span>
#include <vector>

#include "check/region.hpp"

namespace clpulse::check {

class Footprint {
 public:
  /// The contents of `region`, with no gaps, before and after. The argument is an array of elements
  /// of the given size.
  Footprint(const Region& region, std::span<const char> before, std::span<const char> after,
            std::size_t element_size);

  bool empty() const { return extent_.empty(); }
  Range extent() const { return extent_; }
  Range run_from(std::uint64_t address) const;

  /// How many elements are as they were, if those may have been written too: they are few, and
  /// zero, as where a result of zero went into fresh memory.
  std::optional<std::uint64_t> unchanged_of_whole() const { return unchanged_of_whole_; }

 private:
  std::uint64_t find(std::uint64_t from, std::uint64_t until, bool changed) const;

  Region region_;
  std::vector<std::uint8_t> changed_;  // A bit for each byte.
  Range extent_;
  std::optional<std::uint64_t> unchanged_of_whole_;
};

}  // namespace clpulse::check
