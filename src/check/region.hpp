// The bytes that a command touches. A rectangle is kept as rows, since two that interleave do not
// overlap.
#pragma once

#include <cstdint>
#include <optional>

namespace clpulse::check {

/// From `begin` up to, and not including, `end`.
struct Range {
  std::uint64_t begin = 0;
  std::uint64_t end = 0;

  bool empty() const { return begin >= end; }
  std::uint64_t size() const { return end - begin; }
  bool overlaps(Range other) const { return begin < other.end && other.begin < end; }
  bool contains(Range other) const { return begin <= other.begin && other.end <= end; }
  friend bool operator==(Range, Range) = default;
};

class Region {
 public:
  Region() = default;
  explicit Region(Range range) : begin_(range.begin), width_(range.empty() ? 0 : range.size()) {}
  /// Empty if rows or slices overlap, or the end is past all addresses: a driver refuses those.
  static Region rectangle(std::uint64_t begin, std::uint64_t width, std::uint64_t rows,
                          std::uint64_t row_pitch, std::uint64_t slices, std::uint64_t slice_pitch);

  bool empty() const { return width_ == 0; }
  std::uint64_t bytes() const { return width_ * rows_ * slices_; }
  /// From its first byte to its last.
  Range extent() const {
    return {begin_, begin_ + (slices_ - 1) * slice_pitch_ + (rows_ - 1) * row_pitch_ + width_};
  }

  /// The first run of its bytes from `address` on. Empty if there is none.
  Range run_from(std::uint64_t address) const;
  /// The run from its byte number `index` on, counting its own bytes alone.
  Range run_at_index(std::uint64_t index) const;

  /// The number of its byte at `address`.
  std::uint64_t index_of(std::uint64_t address) const;

  bool covers(const Region& other) const;

 private:
  std::uint64_t begin_ = 0;
  std::uint64_t width_ = 0;
  std::uint64_t rows_ = 1;
  std::uint64_t row_pitch_ = 0;
  std::uint64_t slices_ = 1;
  std::uint64_t slice_pitch_ = 0;
};

/// The first run of bytes that two sets share. Each has a `run_from` like Region's.
std::optional<Range> first_shared_run(const auto& one, const auto& other) {
  for (std::uint64_t address = 0;;) {
    const Range run = one.run_from(address);
    if (run.empty()) return std::nullopt;
    const Range match = other.run_from(run.begin);
    if (match.empty()) return std::nullopt;
    if (match.begin < run.end) return Range{match.begin, match.end < run.end ? match.end : run.end};
    address = match.begin;
  }
}

}  // namespace clpulse::check
