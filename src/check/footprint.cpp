#include "check/footprint.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

namespace clpulse::check {
namespace {

constexpr std::uint64_t kWord = 8;
constexpr std::uint64_t kMostUnchangedShare = 8;

std::uint64_t word_at(std::span<const char> bytes, std::uint64_t at) {
  std::uint64_t word = 0;
  if (at + kWord <= bytes.size()) [[likely]] {
    std::memcpy(&word, &bytes[at], kWord);
  } else {
    std::memcpy(&word, &bytes[at], bytes.size() - at);
  }
  return std::endian::native == std::endian::little ? word : __builtin_bswap64(word);
}

// A bit for each byte that is not zero.
unsigned nonzero_bytes(std::uint64_t word) {
  constexpr std::uint64_t kLowBits = 0x7F7F7F7F7F7F7F7F;
  const std::uint64_t high_bits = (((word & kLowBits) + kLowBits) | word) & ~kLowBits;
  return static_cast<unsigned>((high_bits >> 7) * 0x0102040810204080 >> 56);
}

// The bits of the elements that have any bit set.
unsigned whole_elements(unsigned bits, std::size_t size) {
  if (size >= 2) bits |= (bits & 0x55) << 1 | (bits & 0xAA) >> 1;
  if (size >= 4) bits |= (bits & 0x33) << 2 | (bits & 0xCC) >> 2;
  return size >= 8 && bits != 0 ? 0xFF : bits;
}

}  // namespace

Footprint::Footprint(const Region& region, std::span<const char> before,
                     std::span<const char> after, std::size_t element_size)
    : region_(region) {
  if (std::memcmp(before.data(), after.data(), after.size()) == 0) return;
  element_size = std::bit_floor(std::clamp<std::size_t>(element_size, 1, kWord));
  changed_.resize((after.size() + kWord - 1) / kWord);
  std::uint64_t unchanged_bytes = after.size();
  bool unchanged_are_zero = true;
  for (std::uint64_t i = 0; i < changed_.size(); ++i) {
    const std::uint64_t now = word_at(after, i * kWord);
    changed_[i] = static_cast<std::uint8_t>(nonzero_bytes(now ^ word_at(before, i * kWord)));
    const unsigned written = whole_elements(changed_[i], element_size);
    unchanged_bytes -=
        std::min<std::uint64_t>(unchanged_bytes, written == 0xFF ? kWord : std::popcount(written));
    if (written != 0xFF && (nonzero_bytes(now) & ~written) != 0) unchanged_are_zero = false;
  }
  if (unchanged_are_zero && unchanged_bytes <= after.size() / kMostUnchangedShare)
    unchanged_of_whole_ = unchanged_bytes / element_size;

  while (changed_.back() == 0) changed_.pop_back();
  const std::uint64_t end = changed_.size() * kWord - std::countl_zero(changed_.back());
  extent_ = {region.run_at_index(find(0, end, true)).begin, region.run_at_index(end - 1).begin + 1};
}

// The number of the first byte from `from` that is changed, or unchanged; `until` if none is.
std::uint64_t Footprint::find(std::uint64_t from, std::uint64_t until, bool changed) const {
  for (; from < until; from = (from / kWord + 1) * kWord) {
    if (from / kWord >= changed_.size()) return changed ? until : from;
    const unsigned bits = changed_[from / kWord];
    const unsigned wanted = (changed ? bits : bits ^ 0xFF) >> (from % kWord);
    if (wanted != 0) return std::min<std::uint64_t>(until, from + std::countr_zero(wanted));
  }
  return until;
}

Range Footprint::run_from(std::uint64_t address) const {
  const Range row = address < extent_.end ? region_.run_from(address) : Range{};
  if (row.empty()) return {};
  const std::uint64_t first = find(region_.index_of(row.begin), region_.bytes(), true);
  if (first == region_.bytes()) return {};
  const Range rest_of_row = region_.run_at_index(first);
  return {rest_of_row.begin,
          rest_of_row.begin + (find(first, first + rest_of_row.size(), false) - first)};
}

}  // namespace clpulse::check
