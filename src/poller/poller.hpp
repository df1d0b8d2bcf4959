#pragma once

#include <array>
#include <bitset>
#include <cstddef>

#include "poller/state.hpp"

namespace clpulse::poller {

/// Asks the driver about the commands whose time has come, and tells the ledger.
///
/// Thread safety: none. Each polling thread has its own, and no two visit one track at once.
class Poller {
 public:
  explicit Poller(Clock clock) : clock_(clock) {}

  /// Drops the lock around every driver call. Without `may_spin`, brief commands get naps and
  /// hints. It tells `visiting` of each track. Once `goes_on` is false, it leaves the other
  /// tracks to the next pass.
  void pass(Locked& state, bool may_spin, FunctionRef<bool()> goes_on,
            FunctionRef<void(const Track&)> visiting);
  /// Whether the last command to end was too short to sleep on, with someone waiting for it.
  bool saw_brief() const { return saw_brief_; }

 private:
  static constexpr std::size_t kBatch = 128;

  void visit(Locked& state, Track& track);
  std::size_t poll_in_order(Locked& state, Track& track);
  std::size_t poll_unordered(Locked& state, Track& track, bool sweep);
  std::size_t sweep_in_order(Locked& state, Track& track);
  void leave_backlog(Track& track) {
    track.next_poll = kAtOnce;
    left_backlog_ = true;
  }
  /// Whether the command's status can be had only from the driver.
  bool needs_query(const Watch& watch) const;
  void arm_hint(Locked& state, Track& track);
  Instant next_sweep(const Track& track, Instant now) const;
  Instant next_poll(const Track& track, Instant now) const;

  // A batch: gather commands, query them, then settle them.
  void gather(Watch& watch) { watches_[count_++] = &watch; }
  /// With `until_pending`, cuts the batch after the first command that has not ended.
  void query(Locked& state, bool until_pending);
  void confirm(Track& track);
  void report_ends(Locked& state);
  /// On an in-order track, a command that was put ahead of the batch meanwhile goes first.
  std::size_t settle(Locked& state, bool sweeping = false);

  Clock clock_;
  bool may_spin_ = true;
  bool saw_brief_ = false;
  bool left_backlog_ = false;  // In this visit, as is the next.
  bool awaiting_hints_ = false;

  std::size_t count_ = 0;
  Instant seen_at_;
  bool cut_short_ = false;
  std::array<Watch*, kBatch> watches_{};
  std::array<cl_event, kBatch> events_{};
  std::array<cl_int, kBatch> statuses_{};
  std::bitset<kBatch> hinted_complete_;
};

}  // namespace clpulse::poller
