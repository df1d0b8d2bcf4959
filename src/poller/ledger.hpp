#pragma once

#include <vector>

#include "poller/records.hpp"
#include "poller/slabs.hpp"

namespace clpulse::poller {

/// What is pending, what is due, and in which order. It calls neither the driver nor a callback,
/// and allocates only to accept a callback.
///
/// Thread safety: none. The engine keeps it under its lock.
class Ledger {
 public:
  explicit Ledger(Clock clock) : clock_(clock) {}
  Ledger(const Ledger&) = delete;
  Ledger& operator=(const Ledger&) = delete;
  /// Drops the callbacks that were never delivered. Their tracks must still be there.
  ~Ledger();

  /// Memory for small records, the owner's too.
  Slabs slabs;

  /// Has the command polled until it ends.
  void watch(Watch& watch, Interest interest);
  /// Throws std::bad_alloc, and then nothing has changed.
  void add(Watch& watch, const Callback& callback, Registration registration);

  /// From a callback of a command that has ended: adds another behind all that are due in its lane.
  /// Waits that drain the first drain this one too. Throws std::bad_alloc.
  void follow_lane(Watch& watch, const Callback& callback);

  /// Moves the callbacks of pending commands to `withdrawn`, where the driver can be relied on to
  /// make them. True if any had to stay.
  bool withdraw(std::vector<std::pair<Watch*, Callback>>& withdrawn);

  /// The tracks with any watch, and those with due calls of commands that have ended.
  List<Track::Entry> active;
  List<Track::Entry> delivering;

  // Polling.

  Instant next_pass() const { return in_pass_.empty() ? next_scheduled() : kAtOnce; }
  /// Asks for a look at the track by `when`.
  void schedule(Track& track, Instant when);
  /// Asks for a look at the command at once.
  void hurry(Watch& watch);
  /// A user event that some of the track's commands wait for has been set, or has failed.
  void disturb(Track& track, bool failed);
  /// Up to `most` of the tracks that are being polled, the most urgent first.
  std::size_t polled_tracks(std::span<Track*> found) const;
  /// Lines up the tracks whose time has come, behind any that an earlier pass has not reached.
  void begin_pass(Instant now);
  /// The next of those, or null. It must be given to `end_visit`.
  Track* begin_visit();
  void end_visit(Track& track);
  bool any_visited() const { return !visited_.empty(); }
  /// Deletes a track with no watches, now or when the pass is done with it.
  static void destroy(Track& track);

  /// Records a status, and makes the callbacks due that it satisfies.
  void advance(Watch& watch, cl_int status);
  /// A finished watch with no calls left, which the caller must give to Track::release.
  Watch* take_spent();

  // Delivery.

  bool has_ready() const { return !ready_.empty(); }
  /// Whether anything besides the next call is ready.
  bool has_more_ready() const { return has_ready() && ready_.after(*ready_.front()) != nullptr; }
  /// The next call whose lane is free. The lane stays taken until `delivered`.
  Call& take_ready();
  void delivered(Call& call);

 private:
  Instant next_scheduled() const { return schedule_.empty() ? kNever : schedule_.begin()->first; }
  Call& make_call(Watch& watch, const Callback& callback);
  void insert(Watch& watch);
  void attend(Watch& watch, Interest interest);
  void file_as_finished(Watch& watch);
  void leave_finished(Watch& watch);
  void make_due(Watch& watch);
  void feed_lane(Watch& watch);

  Clock clock_;
  Schedule schedule_;
  List<Track::Entry> in_pass_;
  List<Track::Entry> visited_;
  List<Watch> spent_;
  Fifo<Call> ready_;
};

}  // namespace clpulse::poller
