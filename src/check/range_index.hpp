// Finds the entries that overlap a range, at a cost that does not grow with the others.
#pragma once

#include <bit>
#include <map>
#include <tuple>
#include <utility>

#include "check/region.hpp"

namespace clpulse::check {

enum class Visit : std::uint8_t { keep, erase, stop };

/// Entries are sorted by the magnitude of their size and then by their start, so a search looks at
/// a short stretch of each magnitude that is in use.
///
/// Thread safety: none.
template <typename Value>
class RangeIndex {
 public:
  std::size_t size() const { return entries_.size(); }

  /// It replaces an entry with the same range and tag, and returns that or `Value()`. The range
  /// must not be empty.
  Value put(Range range, std::uint64_t tag, Value value) {
    const Key key = key_of(range, tag);
    magnitudes_ |= std::uint64_t{1} << std::get<0>(key);
    return std::exchange(entries_[key], std::move(value));
  }

  void erase(Range range, std::uint64_t tag) { entries_.erase(key_of(range, tag)); }

  /// `visit` returns a Visit. False if it stopped.
  bool for_each_overlapping(Range range, const auto& visit) {
    if (entries_.empty()) magnitudes_ = 0;
    for (std::uint64_t left = magnitudes_; left != 0; left &= left - 1) {
      const auto magnitude = static_cast<unsigned>(std::countr_zero(left));
      const std::uint64_t longest = (std::uint64_t{2} << magnitude) - 1;
      auto entry = entries_.lower_bound(
          {magnitude, range.begin > longest ? range.begin - longest : 0, 0, 0});
      while (entry != entries_.end()) {
        const auto [its_magnitude, begin, end, tag] = entry->first;
        if (its_magnitude != magnitude || begin >= range.end) break;
        const Visit outcome = end > range.begin ? visit(entry->second) : Visit::keep;
        if (outcome == Visit::stop) return false;
        entry = outcome == Visit::erase ? entries_.erase(entry) : std::next(entry);
      }
    }
    return true;
  }

  void erase_if(const auto& unwanted) {
    std::erase_if(entries_, [&](const auto& entry) { return unwanted(entry.second); });
  }

 private:
  using Key = std::tuple<unsigned, std::uint64_t, std::uint64_t, std::uint64_t>;

  static Key key_of(Range range, std::uint64_t tag) {
    return {static_cast<unsigned>(std::bit_width(range.size())) - 1, range.begin, range.end, tag};
  }

  std::map<Key, Value> entries_;
  std::uint64_t magnitudes_ = 0;
};

}  // namespace clpulse::check
