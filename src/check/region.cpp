#include "check/region.hpp"

#include <algorithm>

namespace clpulse::check {

Region Region::rectangle(std::uint64_t begin, std::uint64_t width, std::uint64_t rows,
                         std::uint64_t row_pitch, std::uint64_t slices, std::uint64_t slice_pitch) {
  if (width == 0 || rows == 0 || slices == 0) return {};
  const auto span_of = [](std::uint64_t count, std::uint64_t pitch, std::uint64_t each) {
    std::uint64_t span = 0;
    const bool invalid = (count > 1 && pitch < each) ||
                         __builtin_mul_overflow(count - 1, pitch, &span) ||
                         __builtin_add_overflow(span, each, &span);
    return invalid ? 0 : span;
  };
  const std::uint64_t slice = span_of(rows, row_pitch, width);
  const std::uint64_t whole = slice != 0 ? span_of(slices, slice_pitch, slice) : 0;
  if (whole == 0 || begin + whole < begin) return {};
  if (whole == width * rows * slices) return Region({begin, begin + whole});
  Region region({begin, begin + width});
  region.rows_ = rows;
  region.row_pitch_ = rows > 1 ? row_pitch : width;
  region.slices_ = slices;
  region.slice_pitch_ = slices > 1 ? slice_pitch : slice;
  return region;
}

Range Region::run_from(std::uint64_t address) const {
  if (empty() || address >= extent().end) return {};
  address = std::max(address, begin_);
  if (rows_ == 1 && slices_ == 1) return {address, begin_ + width_};
  std::uint64_t slice = (address - begin_) / slice_pitch_;
  const std::uint64_t within = address - begin_ - slice * slice_pitch_;
  std::uint64_t row = within / row_pitch_ + (within % row_pitch_ >= width_ ? 1 : 0);
  if (row >= rows_) {
    row = 0;
    ++slice;
  }
  const std::uint64_t start = begin_ + slice * slice_pitch_ + row * row_pitch_;
  return {std::max(start, address), start + width_};
}

Range Region::run_at_index(std::uint64_t index) const {
  const std::uint64_t line = index / width_;
  const std::uint64_t start = begin_ + line / rows_ * slice_pitch_ + line % rows_ * row_pitch_;
  return {start + index % width_, start + width_};
}

std::uint64_t Region::index_of(std::uint64_t address) const {
  const std::uint64_t offset = address - begin_;
  if (rows_ == 1 && slices_ == 1) return offset;
  const std::uint64_t within = offset % slice_pitch_;
  return (offset / slice_pitch_ * rows_ + within / row_pitch_) * width_ + within % row_pitch_;
}

bool Region::covers(const Region& other) const {
  if (!extent().contains(other.extent())) return false;
  if (rows_ == 1 && slices_ == 1) return true;
  for (Range needed = other.run_from(0); !needed.empty();) {
    const Range own = run_from(needed.begin);
    if (own.empty() || own.begin != needed.begin) return false;
    needed = other.run_from(own.end);
  }
  return true;
}

}  // namespace clpulse::check
