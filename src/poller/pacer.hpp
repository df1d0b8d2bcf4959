#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "os/clock.hpp"

namespace clpulse::poller {

/// The longest that a command goes without a look, if it is free to run.
inline constexpr Duration kLongestPause = std::chrono::milliseconds(250);

/// The same behind an unset user event. Setting that wakes the poller, so these looks find only
/// what happened unseen, such as a device's failure.
inline constexpr Duration kLongestBlockedPause = std::chrono::seconds(1);

/// The pause when only recorders are listening.
inline constexpr Duration kRecorderPause = std::chrono::milliseconds(4);

/// How long a brief command is polled without sleeping. It outlasts a round trip on a busy machine.
inline constexpr Duration kSpin = std::chrono::microseconds(150);

/// The pause that takes the place of a spin where none is allowed.
inline constexpr Duration kNap = std::chrono::microseconds(10);

/// Decides when to look at one queue's oldest command again.
///
/// With no pattern to go by, it polls often enough to be at most about 100 µs or 2% late. When the
/// last lengths repeat, steadily or in alternation, it sleeps to just before the expected end and
/// polls finely there. Each time that this makes it late, it demands a longer run of evidence.
///
/// Thread safety: none.
class Pacer {
 public:
  /// A command has become the oldest.
  void begin(Instant now);
  /// What it waited for has changed, so the time so far says nothing.
  void restart(Instant now);
  /// The oldest command was still pending at `now`.
  void saw_pending(Instant now) { last_pending_ = now; }
  /// `count` commands had ended by `now`. Call `begin` for the next, so that a lone callback does
  /// not wait for a prediction that nobody needs yet.
  void saw_ended(Instant now, std::size_t count);

  Duration waited(Instant now) const { return now - began_; }
  /// Whether the last commands were too short to sleep on.
  bool brief() const { return brief_; }
  /// Whether they also came in numbers, so that it pays to collect them a batch at a time.
  bool streaming() const { return streaming_; }
  /// Whether earlier commands suggest that this one is about to end.
  bool expects_end(Instant now) const;

  /// How long to leave the queue alone. Zero means spin.
  Duration pause(Instant now, bool has_callbacks) const;
  /// The least pause with `backlog` commands pending. A stream takes a while to get through them.
  Duration pause_for_backlog(Instant now, std::size_t backlog) const;
  /// The pause when the driver's callback is expected to end it.
  Duration pause_with_hint(Instant now) const;

 private:
  static constexpr std::size_t kLongestPeriod = 3;
  static constexpr std::size_t kHistory = 12;
  static constexpr std::uint32_t kLeastEvidence = 3;

  Duration past(std::size_t age) const { return lengths_[(count_ + kHistory - age) % kHistory]; }
  void learn(Duration length, Duration uncertainty);
  void predict();

  Instant began_;
  Instant last_pending_;
  Duration last_wait_{};
  bool measurable_ = false;
  bool brief_ = true;
  bool streaming_ = false;
  std::array<Duration, kHistory> lengths_{};
  std::size_t count_ = 0;
  std::array<std::uint32_t, kLongestPeriod> repeats_{};  // For each period, the run of matches.
  std::uint32_t evidence_needed_ = kLeastEvidence;
  Duration earliest_end_{};  // Both zero when there is no prediction.
  Duration latest_end_{};
};

}  // namespace clpulse::poller
