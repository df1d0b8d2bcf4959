#include "poller/pacer.hpp"

#include <algorithm>

namespace clpulse::poller {
namespace {

using namespace std::chrono_literals;

constexpr Duration kFineStep = 12us;
constexpr std::size_t kStreamLength = 4;
constexpr Duration kBriefestCommand = 1us;
constexpr Duration kLongestStreamPause = 500us;
constexpr Duration kStreamEnded = 4ms;
constexpr std::uint32_t kMostEvidence = 96;

Duration blind_step(Duration waited) {
  return std::clamp<Duration>(waited / 55, 100us, kLongestPause);
}

// Beside a long command, another look or two cost little. A thread that sleeps on one is there to
// save CPU, so only a callback gets them.
Duration finest_step(Duration length, bool has_callbacks) {
  return has_callbacks && length >= 5ms ? kFineStep / 2 : kFineStep;
}

}  // namespace

void Pacer::begin(Instant now) {
  began_ = last_pending_ = now;
  measurable_ = true;
  predict();
}

void Pacer::restart(Instant now) {
  begin(now);
  measurable_ = false;
}

void Pacer::saw_ended(Instant now, std::size_t count) {
  const Duration uncertainty = now - last_pending_;
  last_wait_ = waited(now) / static_cast<Duration::rep>(count);
  brief_ = last_wait_ < 2 * kSpin;
  streaming_ = brief_ && count >= kStreamLength;
  Duration length = waited(now) - uncertainty / 2;
  if (last_pending_ - began_ < earliest_end_ - kFineStep && waited(now) >= earliest_end_) {
    length = earliest_end_ - kFineStep;  // The first fine look was too late, most likely by little.
  }
  if (measurable_) learn(length, uncertainty);
  if (count > 1) repeats_ = {};
  began_ = last_pending_ = now;
}

void Pacer::learn(Duration length, Duration uncertainty) {
  const Duration tolerance = 2 * blind_step(length);
  const bool slept_through = last_pending_ - began_ < earliest_end_ - tolerance;
  if (slept_through && uncertainty > tolerance) {
    evidence_needed_ = std::min(2 * evidence_needed_, kMostEvidence);
    repeats_ = {};
  } else {
    if (earliest_end_ != 0ns && evidence_needed_ > kLeastEvidence && count_ % 2 == 0) {
      --evidence_needed_;
    }
    for (std::size_t period = 1; period <= kLongestPeriod; ++period) {
      std::uint32_t& run = repeats_[period - 1];
      const bool matches = std::chrono::abs(length - past(period)) <= tolerance;
      run = matches ? std::min(run + 1, kMostEvidence) : 0;
    }
  }
  lengths_[count_++ % kHistory] = length;
}

void Pacer::predict() {
  earliest_end_ = latest_end_ = 0ns;
  for (std::size_t period = 1; period <= kLongestPeriod; ++period) {
    const std::size_t run = repeats_[period - 1];
    if (run < evidence_needed_ + period - 1) continue;
    std::array<Duration, kHistory> alike{};
    std::size_t count = 0;
    for (std::size_t age = period; age <= std::min(run + period, kHistory); age += period) {
      alike[count++] = past(age);
    }
    std::sort(alike.begin(), alike.begin() + static_cast<std::ptrdiff_t>(count));
    // The outer samples are left to coarser steps: most commands end between the others.
    earliest_end_ = alike[count / 5] - kFineStep;
    latest_end_ = alike[count - 1 - count / 5] + kFineStep;
    if (earliest_end_ < kSpin) earliest_end_ = latest_end_ = 0ns;
    return;
  }
}

bool Pacer::expects_end(Instant now) const {
  const Duration age = waited(now);
  if (earliest_end_ == 0ns) return count_ != 0 && brief_ && age < kSpin;
  return measurable_ && age > earliest_end_ - kSpin && age < latest_end_ + kSpin;
}

Duration Pacer::pause(Instant now, bool has_callbacks) const {
  const Duration age = waited(now);
  const Duration blind = blind_step(age);
  if (earliest_end_ == 0ns || !measurable_) {
    if (streaming_) return blind;
    if (age < kSpin && brief_) return 0ns;
    return std::clamp(age / 2, 2 * kFineStep, blind);
  }
  // One look a blind step ahead tells a slightly early end from a wrong prediction.
  const Duration approach = earliest_end_ - blind_step(earliest_end_);
  if (age < approach - kFineStep) {
    return std::min({approach - age, std::max<Duration>(earliest_end_ / 2, 1ms), kLongestPause});
  }
  if (age < earliest_end_ - kFineStep) return earliest_end_ - age;
  const Duration fine =
      std::max(finest_step(earliest_end_, has_callbacks), (latest_end_ - earliest_end_) / 12);
  return std::min(std::max(fine, (age - latest_end_) / 2), blind);
}

Duration Pacer::pause_for_backlog(Instant now, std::size_t backlog) const {
  if (!streaming_ || waited(now) > kStreamEnded) return 0ns;
  return std::min(static_cast<Duration::rep>(backlog) * kBriefestCommand, kLongestStreamPause);
}

Duration Pacer::pause_with_hint(Instant now) const {
  // A command as long as the last is left wholly to the hint.
  const Duration past_expected_end = last_wait_ + last_wait_ / 8 - waited(now);
  return std::clamp<Duration>(std::max(waited(now), past_expected_end), 4ms, kLongestPause);
}

}  // namespace clpulse::poller
