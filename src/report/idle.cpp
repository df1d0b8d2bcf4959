#include "report/idle.hpp"

#include <algorithm>
#include <numeric>
#include <span>
#include <utility>

namespace clpulse::report {
namespace {

constexpr std::size_t kMostGaps = 8192;
constexpr std::size_t kMostCompactGaps = 16;
constexpr std::size_t kFewestRecentGaps = 1024;

}  // namespace

IdleCauses& IdleCauses::operator+=(const IdleCauses& other) {
  for (std::size_t i = 0; i < times.size(); ++i) times[i] += other.times[i];
  return *this;
}

Nanoseconds IdleCauses::total() const { return std::reduce(times.begin(), times.end()); }

IdleTime::Gap IdleTime::Gap::part(Nanoseconds part_from, Nanoseconds part_to) const {
  Gap result{part_from, part_to, causes};
  if (auto* sums = std::get_if<IdleCauses>(&result.causes)) {
    const double share = static_cast<double>(part_to - part_from) / static_cast<double>(to - from);
    for (Nanoseconds& time : sums->times)
      time = static_cast<Nanoseconds>(share * static_cast<double>(time));
  }
  return result;
}

void IdleTime::add_busy(Nanoseconds started, Nanoseconds ended) { add_busy(started, ended, {}); }

void IdleTime::add_busy(const Command& command) {
  const Readiness& ready = command.ready;
  const bool compiled = command.compile_wait != 0;
  // A driver that submitted the command nearer to its enqueue than to the flush did not need one.
  const bool needed_flush =
      !compiled && command.submitted - ready.enqueued > ready.flushed - command.submitted;
  const Nanoseconds flushed = needed_flush ? ready.flushed : 0;
  add_busy(command.started, command.ended,
           {ready.enqueued, ready.unblocked, ready.dependencies_ended, flushed,
            compiled ? command.started : 0});
}

void IdleTime::add_busy(Nanoseconds started, Nanoseconds ended, const CauseEnds& cause_ends) {
  if (!std::exchange(any_, true)) first_ = last_ = started;
  in_order_ = started >= last_ ? in_order_ + 1 : 0;
  if (started > last_) {
    gaps_.push_back({last_, started, cause_ends});
  } else if (ended < first_) {
    gaps_.insert(gaps_.begin(), {ended, first_, first_cause_ends_});
  } else if (started < last_) {
    fill_gaps(started, ended, cause_ends);
  }
  if (started <= first_) first_cause_ends_ = cause_ends;
  first_ = std::min(first_, started);
  last_ = std::max(last_, ended);
  if (gaps_.size() >= kMostGaps) merge_oldest(kMostGaps / 4);
  if (in_order_ >= kMostGaps && in_order_ % kFewestRecentGaps == 0) merge_less_recent();
}

// Where nothing has come late for so long, gaps are merged while they are still in the cache.
void IdleTime::merge_less_recent() {
  if (gaps_.size() < 2 * kFewestRecentGaps) return;
  const auto end = gaps_.end() - kFewestRecentGaps;
  const auto begin = end - kFewestRecentGaps;
  IdleCauses sums;
  for (const Gap& gap : std::span(begin, end)) add_causes(sums, gap);
  *begin = {begin->from, (end - 1)->to, sums};
  gaps_.erase(begin + 1, end);
}

void IdleTime::fill_gaps(Nanoseconds started, Nanoseconds ended, const CauseEnds& cause_ends) {
  const auto begin = std::ranges::upper_bound(gaps_, started, {}, &Gap::to);
  const auto end = std::ranges::lower_bound(begin, gaps_.end(), ended, {}, &Gap::from);
  if (begin == end) return;
  Gap front = *begin;
  const Gap back = *(end - 1);
  if (std::holds_alternative<CauseEnds>(front.causes)) front.causes = cause_ends;
  auto place = gaps_.erase(begin, end);
  if (ended < back.to) place = gaps_.insert(place, back.part(ended, back.to));
  if (front.from < started) gaps_.insert(place, front.part(front.from, started));
}

void IdleTime::merge_oldest(std::size_t pairs) {
  for (std::size_t i = 0; i < pairs; ++i) {
    IdleCauses sums;
    add_causes(sums, gaps_[2 * i]);
    add_causes(sums, gaps_[2 * i + 1]);
    gaps_[i] = {gaps_[2 * i].from, gaps_[2 * i + 1].to, sums};
  }
  const auto merged = gaps_.begin() + static_cast<std::ptrdiff_t>(pairs);
  gaps_.erase(merged, merged + static_cast<std::ptrdiff_t>(pairs));
}

void IdleTime::compact() {
  while (gaps_.size() > kMostCompactGaps) merge_oldest(gaps_.size() / 2);
  gaps_.shrink_to_fit();
}

// Each moment goes to the first cause, in their order, that still held.
void IdleTime::add_causes(IdleCauses& sums, const Gap& gap) const {
  if (const auto* merged = std::get_if<IdleCauses>(&gap.causes)) return void(sums += *merged);
  const auto& ends = std::get<CauseEnds>(gap.causes);
  Nanoseconds from = gap.from;
  const Nanoseconds to = gap.to;
  if (builds_ != nullptr && builds_->last_ > from) {
    const Nanoseconds building = builds_->busy_within(from, std::clamp(ends.front(), from, to));
    sums[IdleCause::host] -= building;
    sums[IdleCause::build] += building;
  }
  for (std::size_t i = 0; i < ends.size(); ++i) {
    if (ends[i] <= from) continue;
    const Nanoseconds reached = std::min(ends[i], to);
    sums.times[i] += reached - std::exchange(from, reached);
  }
  sums[IdleCause::driver] += to - from;
}

Nanoseconds IdleTime::busy_within(Nanoseconds from, Nanoseconds to) const {
  from = std::max(from, first_);
  to = std::min(to, last_);
  if (from >= to) return 0;
  Nanoseconds busy = to - from;
  for (auto gap = std::ranges::upper_bound(gaps_, from, {}, &Gap::to);
       gap != gaps_.end() && gap->from < to; ++gap) {
    const Gap part = gap->part(std::max(from, gap->from), std::min(to, gap->to));
    const auto* sums = std::get_if<IdleCauses>(&part.causes);
    busy -= sums != nullptr ? sums->total() : part.to - part.from;
  }
  return busy;
}

IdleCauses IdleTime::causes() const {
  IdleCauses sums;
  for (const Gap& gap : gaps_) add_causes(sums, gap);
  return sums;
}

}  // namespace clpulse::report
