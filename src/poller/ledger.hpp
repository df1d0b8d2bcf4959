#pragma once

#include <unordered_map>
#include <vector>

#include "poller/command_table.hpp"
#include "poller/records.hpp"
#include "poller/slabs.hpp"

namespace clpulse::poller {

/// What is pending, what is due, and in which order. It calls neither the driver nor a callback.
///
/// Thread safety: none. The engine keeps it under its lock.
class Ledger {
 public:
  explicit Ledger(Clock clock) : clock_(clock) {}
  Ledger(const Ledger&) = delete;
  Ledger& operator=(const Ledger&) = delete;
  ~Ledger();

  Command* find(cl_event event) const { return commands_.find(event); }
  Track* find(cl_command_queue queue);
  /// Drops what was learnt about a queue that is gone.
  void forget(cl_command_queue queue);

  template <typename Visit>
  void for_each_track(Visit visit) {
    for (auto& [queue, track] : tracks_) visit(track);
  }

  /// Records a request. Throws std::bad_alloc, and then nothing has changed.
  Command& add(const Request& request, const Placement& placement, Ticket ticket);

  /// Moves the waiters of unfinished commands to `withdrawn`, and with `callbacks` their callbacks
  /// too, where the driver can be given one. The commands stay. True if any callback does.
  bool withdraw(bool callbacks, std::vector<Request>& withdrawn);

  // Polling.

  List<Track>& polled() { return polled_; }
  /// When the next pass is wanted.
  Instant next_pass = kNever;
  /// Asks for a look at the track by `when`.
  void schedule(Track& track, Instant when);
  /// Asks for a look at the command at once.
  void hurry(Command& command);
  /// Takes a track with nothing left to poll off the list. It may be destroyed.
  void rest(Track& track);
  /// Records a status, and makes the callbacks due that it satisfies. Before a command may finish,
  /// its inline listeners must have been taken.
  void advance(Command& command, cl_int status);
  /// Moves a command's inline listeners to `told`. Hand them back through `discard`.
  static void take_inline(Command& command, Fifo<Call>& told);
  void discard(Fifo<Call>& told);

  // User events.

  Ticket gate_epoch{};
  /// Asks for a look at whatever the change of this user event may have let go, or failed.
  void gate_changed(cl_event user_event, cl_int status, Ticket now);

  // Delivery.

  bool has_ready() const { return !ready_.empty(); }
  /// Whether anything besides the next call is ready.
  bool has_more_ready() const { return has_ready() && ready_.after(*ready_.front()) != nullptr; }
  /// The next call whose lane is free. The lane stays taken until `delivered`.
  Call* take_ready();
  /// What the caller must release once the call has returned, with no lock held.
  struct References {
    cl_event event = nullptr;
    cl_command_queue queue = nullptr;
  };
  References returned(Call& call);
  /// Frees the lane, and the command if `returned` gave its event away.
  void delivered(Call& call, const References& released);

 private:
  static constexpr std::size_t kIdleTracksKept = 256;

  Track& track_for(const Placement& placement);
  void insert(Command& command, const Placement& placement);
  void reopen_if_out_of_turn(Command& command);
  void attend(Command& command, Listener listener);
  void make_due(Command& command);
  void feed_lane(Command& command);
  void drop_if_surplus(Track& track);

  Clock clock_;
  Slabs slabs_;
  std::pmr::polymorphic_allocator<> records_{&slabs_};
  CommandTable commands_;
  std::unordered_map<cl_command_queue, Track> tracks_;
  Track* last_found_ = nullptr;
  List<Track> polled_;
  Fifo<Call> ready_;
};

}  // namespace clpulse::poller
