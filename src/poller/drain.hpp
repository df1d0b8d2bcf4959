// To drain is to wait until certain callbacks have returned.
#pragma once

#include <array>
#include <condition_variable>
#include <optional>

#include "common/function_ref.hpp"
#include "poller/ledger.hpp"

namespace clpulse::poller {

/// The callbacks that a wait should outlast. Those in a stalled lane never count.
struct Scope {
  /// Only commands that had a callback before this count.
  Registration began{};
  /// If null, every command that has been seen to end.
  Track* track = nullptr;
  /// The track's commands up to this position, and `watch`.
  Position through = Position::none;
  Watch* watch = nullptr;
  /// Also what only a wait for the whole queue can have waited for: Placement::out_of_turn, and
  /// the unknown commands that came after `through` and before the next.
  bool whole_queue = false;
  /// Also commands with no exact position, if they turn out to have ended.
  bool and_ended = false;
  /// The wait is no proof that these commands have ended, so those that have not are left out.
  bool only_ended = false;

  bool has_positions() const { return whole_queue || through != Position::none; }
  bool includes(const Watch& candidate) const;
  /// If the list is `sorted` by position, the search ends past `through`.
  bool includes_any(const List<Watch>& list, bool sorted = false) const;
  /// Whether it includes any of the track's due callbacks, without a search of pending commands.
  bool includes_due_call(const Track& one) const;
  /// Whether a callback in this scope has yet to return.
  bool outstanding(const Ledger& ledger) const;
};

/// A thread that sleeps on the engine. It lives on that thread's stack.
struct Waiter : Link {
  Waiter(FunctionRef<bool()> condition, const Scope* its_scope)
      : done(condition), scope(its_scope) {}
  ~Waiter() { unlink(); }

  FunctionRef<bool()> done;
  const Scope* scope;  ///< Null unless it drains.
  Instant last_progress;
  std::condition_variable changed;
};

/// Decides which callbacks are not worth waiting for.
///
/// A callback may need a lock that the waiting thread holds, so a wait gives up on one that has not
/// returned within `patience`. Its lane is then stalled, and nobody waits for it again. If it was
/// merely slow, that is all. If it returns right after the wait does, or its function is given up
/// on twice, then for a while every call of that function stalls its lane from the start.
///
/// Thread safety: none.
class Stalls {
 public:
  /// A callback that is running. It lives on its thread's stack.
  struct Running : Link {
    Watch* watch = nullptr;
    Notify function = nullptr;
    Instant given_up = kNever;
  };

  explicit Stalls(Duration its_patience) : patience(its_patience) {}

  const Duration patience;
  /// For a call of a function that an earlier call, given up on, has not returned from.
  Duration short_patience() const { return patience / 4; }

  /// True if it stalls its lane.
  bool began(Running& running, Clock clock);
  void returned(Running& running, Clock clock);
  /// How long a drain of `scope` waits for a callback to return.
  Duration patience_for(const Scope& scope) const;
  void give_up(const Scope& scope, Instant now);

 private:
  struct Suspect {
    Notify function = nullptr;
    Instant until;
    bool skipped = false;  ///< Otherwise it has only been given up on once.
  };

  Suspect* find(Notify function, Instant now);

  List<Running> running_;
  std::array<Suspect, 32> suspects_{};
  std::size_t suspected_ = 0;
};

}  // namespace clpulse::poller
