#include "report/idle.hpp"

#include <algorithm>
#include <utility>

namespace clpulse::report {
namespace {

constexpr std::size_t kMostGaps = 8192;

}  // namespace

IdleTime::Gap IdleTime::Gap::part(Nanoseconds part_from, Nanoseconds part_to) const {
  const double density = static_cast<double>(idle) / static_cast<double>(to - from);
  return {part_from, part_to,
          static_cast<Nanoseconds>(density * static_cast<double>(part_to - part_from))};
}

void IdleTime::add_busy(Nanoseconds started, Nanoseconds ended) {
  if (!std::exchange(any_, true)) first_ = last_ = started;
  if (started > last_) {
    gaps_.push_back({last_, started, started - last_});
  } else if (ended < first_) {
    gaps_.insert(gaps_.begin(), {ended, first_, first_ - ended});
  } else if (started < last_) {
    fill_gaps(started, ended);
  }
  first_ = std::min(first_, started);
  last_ = std::max(last_, ended);
  if (gaps_.size() >= kMostGaps) merge_old_gaps();
}

void IdleTime::fill_gaps(Nanoseconds started, Nanoseconds ended) {
  const auto begin = std::ranges::upper_bound(gaps_, started, {}, &Gap::to);
  const auto end = std::ranges::lower_bound(begin, gaps_.end(), ended, {}, &Gap::from);
  if (begin == end) return;
  const Gap front = *begin;
  const Gap back = *(end - 1);
  auto place = gaps_.erase(begin, end);
  if (ended < back.to) place = gaps_.insert(place, back.part(ended, back.to));
  if (front.from < started) gaps_.insert(place, front.part(front.from, started));
}

void IdleTime::merge_old_gaps() {
  constexpr std::size_t kPairs = kMostGaps / 4;
  for (std::size_t i = 0; i < kPairs; ++i) {
    const Gap a = gaps_[2 * i];
    const Gap b = gaps_[2 * i + 1];
    gaps_[i] = {a.from, b.to, a.idle + b.idle};
  }
  gaps_.erase(gaps_.begin() + kPairs, gaps_.begin() + 2 * kPairs);
}

Nanoseconds IdleTime::total() const {
  Nanoseconds sum = 0;
  for (const Gap& gap : gaps_) sum += gap.idle;
  return sum;
}

}  // namespace clpulse::report
