// The one record of a command queue.
#pragma once

#include <set>

#include "common/function_ref.hpp"
#include "core/blockers.hpp"
#include "core/device.hpp"
#include "core/end_bounds.hpp"
#include "core/enqueue_lock.hpp"
#include "os/process.hpp"

namespace clpulse::core {

class Driver;

/// It lives while the program or any command refers to it. The driver's queue may go sooner, with
/// the program's last release: from then on the handle is not used. A record with no handle holds
/// the events that have no queue.
class Queue final : public poller::Track {
 public:
  Queue(cl_command_queue its_handle, Driver& its_driver, Device* its_device)
      : handle(its_handle), driver(its_driver), device(its_device) {}

  // These need no lock.

  cl_command_queue const handle;
  Driver& driver;
  std::atomic<Device*> device;  ///< Null if there is no handle.
  const unsigned made_after_forks = os::forks;
  /// Counts from 1, in order of creation. Zero if it was not seen being made.
  unsigned number = 0;
  std::atomic<bool> ordered = false;
  std::atomic<bool> profiling = false;
  /// Its commands may take the short way of plain_enqueue.hpp.
  std::atomic<bool> plain = true;
  /// Only the observers asked for profiling: the program cannot read timestamps.
  std::atomic<bool> hides_profiling = false;
  /// The program's property list, with its terminator, if the driver was given another.
  std::optional<std::vector<cl_queue_properties>> asked_properties;

  /// Each under its observer's lock.
  mutable Notes notes;

  // What workarounds may set in Driver::prepare.

  /// A command that neither blocks nor waits for anything may go past the workarounds.
  bool passes_workarounds = true;
  bool serialized = false;
  /// When a callback's registration asks for the command's status.
  enum class EarlyQuery : std::uint8_t { never, outside_streams, always };
  EarlyQuery early_query = EarlyQuery::outside_streams;
  /// The times of other commands than is_device_work's mean nothing.
  bool stamps_only_device_work = false;
  bool overtakes_blocked = false;     ///< Later commands pass one that waits for a user event.
  bool markers_wait_for_all = false;  ///< Even with a wait list.

  /// For workarounds: no command up to here can still be running.
  std::atomic<Position> finished_through = Position::none;
  /// For workarounds: no watched command is behind the newest of is_device_work's.
  std::atomic<bool> has_unwatched_work = false;

  alignas(kCacheLine) EnqueueLock enqueue_lock;
  std::atomic<Position> newest = Position::none;
  /// The newest position that the program has flushed.
  std::atomic<Position> flushed = Position::none;
  std::atomic<bool> has_upstream = false;
  /// The last launch of a series that others may still join. To clear it ends the series.
  mutable std::atomic<Position> series_last = Position::none;
  /// The program polls this queue's events without flushing it.
  std::atomic<bool> flush_next_event = false;

  Position after_newest() const {
    return Position{static_cast<std::uint64_t>(newest.load(std::memory_order_relaxed)) + 1};
  }
  /// Under enqueue_lock, or under the model's lock if there is no handle.
  Position next_position() {
    const Position next = after_newest();
    newest.store(next, std::memory_order_relaxed);
    return next;
  }
  /// For a thread that has given up on enqueue_lock.
  Position next_position_unlocked() {
    Position known = newest.load();
    const auto next = [&] { return Position{static_cast<std::uint64_t>(known) + 1}; };
    while (!newest.compare_exchange_weak(known, next())) continue;
    return next();
  }
  /// Whether the driver's queue can be used.
  bool usable() const { return has_handle.load(std::memory_order_relaxed); }

  // Under the model's lock.

  alignas(kCacheLine) std::size_t references = 1;
  std::size_t program_references = 0;  ///< Zero if it was not seen being made.
  /// The program, and calls under way. When none is left the handle is released.
  std::size_t handle_users = 0;
  std::size_t flushes_under_way = 0;  ///< Among those calls.
  bool keeps_handle = false;          ///< Until the record goes, instead.
  std::atomic<bool> has_handle = false;
  /// Other queues that its commands wait on, not flushed since. They may be gone.
  std::set<cl_command_queue> upstream;
  Blockers blockers{*this};
  /// On a profiling queue, the newest command that is not a marker.
  CommandRef last_work;
  /// On a profiling queue, the newest command whose end was asked for and is exact.
  struct {
    Position position{};
    cl_ulong ended = 0;
  } last_timed;
  /// The first launch of the newest series, until it ends.
  Command* series_first = nullptr;
  EndBounds end_bounds;
  Position flushed_for_polls{};

  /// The commands that were last seen to end. Only the thread that polls the queue uses it.
  struct Timeline {
    Instant batch_began;
    Instant batch_seen;
    cl_ulong ended = 0;
    bool ended_exactly = false;
    std::int64_t ended_on_host = 0;
    std::optional<Timestamps> raw;
  } timeline;

  // The poller's way to the driver, in polling.cpp.

  cl_int query(cl_event event) override;
  cl_int confirm(std::span<const cl_event> events) override;
  bool request_hint(cl_event event) override;
  void hand_to_driver(cl_event event, const Callback& callback) override;
  void observe_end(poller::Watch& watch, cl_int status, const poller::ObservedEnd& end) override;
  bool does_work(const poller::Watch& watch) const override;
  void invoke(poller::Watch& watch, const Callback& callback, cl_int status) override;
  void flush(Locked& state) override;
  void retain(poller::Watch& watch) override;
  void release(Locked& state, poller::Watch& watch) override;
};

// Those that make a record throw std::bad_alloc.

/// Null unless the program made the queue through us. The answer is good for as long
/// as the program holds the handle.
Queue* program_queue(cl_command_queue handle);
/// Empty if there is no record. It does not use the handle.
QueueRef find_queue(cl_command_queue handle);
/// For a handle that the caller holds. Empty for a bad one, and for a queue on the device.
QueueRef hold_queue(cl_command_queue handle);
/// For a handle that may be dead. The queue is taken to be in order.
QueueRef stand_in_queue(cl_command_queue handle, cl_context context);

/// Records a queue that the program has just made, and takes over its reference.
Queue* add_program_queue(cl_command_queue handle);
cl_int retain_queue(cl_command_queue handle);
cl_int release_queue(cl_command_queue handle);

/// Keeps the driver's queue through a call, during which a callback may make the last release.
class HandleUse {
 public:
  explicit HandleUse(Queue& queue);
  HandleUse(const HandleUse&) = delete;
  HandleUse& operator=(const HandleUse&) = delete;
  ~HandleUse();

 private:
  Queue& queue_;
  bool counted_ = false;
};

/// Flushes every queue that this one waits on, and with `itself` this one too. It may drop the
/// lock.
cl_int flush(Locked& state, Queue& queue, bool itself);
/// The same for a call of the program's that flushes the queue.
cl_int flush_as_program(Queue& queue, bool itself);

/// The same for a program that polls a status. Observers do not count it as the program's.
void flush_for_polls(Locked& state, Queue& queue);

void forget_last_work(Queue& queue);
/// The queue's watched commands that have not been seen to end. On an in-order queue, in order.
void for_each_pending(Locked& state, const Queue& queue, FunctionRef<void(Command&)> visit);

}  // namespace clpulse::core
