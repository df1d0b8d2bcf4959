#include "report/durations.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

namespace clpulse::report {
namespace {

// A bucket holds the values that agree in this many leading bits.
constexpr int kBucketBits = 8;

}  // namespace

void Durations::add(Nanoseconds duration) {
  least_ = count_ == 0 ? duration : std::min(least_, duration);
  most_ = std::max(most_, duration);
  total_ += duration;
  if (++count_ <= kMostExact) return exact_.push_back(duration);
  if (!exact_.empty()) {
    for (const Nanoseconds earlier : std::exchange(exact_, {})) count_in_bucket(earlier);
  }
  count_in_bucket(duration);
}

void Durations::count_in_bucket(Nanoseconds duration) {
  const auto value = static_cast<std::uint64_t>(duration);
  const std::size_t octave = std::bit_width(value >> kBucketBits);
  if (octaves_.size() <= octave) octaves_.resize(octave + 1);
  if (octaves_[octave].empty()) octaves_[octave].resize(1 << kBucketBits);
  ++octaves_[octave][value >> octave];
}

Nanoseconds Durations::median() const {
  return (at_rank((count_ + 1) / 2) + at_rank(count_ / 2 + 1)) / 2;
}

Nanoseconds Durations::quantile(double share) const {
  const double rank = std::ceil(std::clamp(share, 0.0, 1.0) * static_cast<double>(count_));
  return at_rank(std::max<std::uint64_t>(static_cast<std::uint64_t>(rank), 1));
}

Nanoseconds Durations::at_rank(std::uint64_t rank) const {
  if (!exact_.empty()) {
    std::vector<Nanoseconds> values = exact_;
    const auto place = values.begin() + static_cast<std::ptrdiff_t>(rank - 1);
    std::ranges::nth_element(values, place);
    return *place;
  }
  std::uint64_t seen = 0;
  for (std::size_t octave = 0; octave < octaves_.size(); ++octave) {
    for (std::size_t bucket = 0; bucket < octaves_[octave].size(); ++bucket) {
      seen += octaves_[octave][bucket];
      if (seen < rank) continue;
      const auto middle = static_cast<Nanoseconds>(((2 * bucket + 1) << octave) / 2);
      return std::clamp(middle, least_, most_);
    }
  }
  return most_;
}

}  // namespace clpulse::report
