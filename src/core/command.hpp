// The one record of a command or a user event.
#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "clpulse/timestamps.hpp"
#include "common/enqueue_calls.hpp"
#include "core/device_clock.hpp"
#include "core/follower.hpp"
#include "poller/records.hpp"

namespace clpulse::core {

using poller::Callback;
using poller::Locked;
using poller::Placement;
using poller::Position;

class Command;
class Queue;

/// Locks the model.
Locked lock();

/// These drop one reference. The last also releases the driver's handle, with the lock dropped.
void release(Locked& state, Command& command);
void release(Locked& state, Queue& queue);

/// One reference to a Command or a Queue. Its destructor takes the model's lock, so declare it
/// before a Locked, or else use `reset`.
template <typename Record>
class Held {
 public:
  Held() = default;
  Held(Locked& /*state*/, Record& record) : record_(&record) { ++record.references; }
  Held(Held&& other) noexcept : record_(other.give_away()) {}
  /// Swaps, so that it can be used under the lock.
  Held& operator=(Held&& other) noexcept {
    std::swap(record_, other.record_);
    return *this;
  }
  ~Held() {
    if (record_ == nullptr) return;
    Locked state = lock();
    reset(state);
  }

  static Held take_over(Record* record) {
    Held held;
    held.record_ = record;
    return held;
  }
  Record* give_away() { return std::exchange(record_, nullptr); }
  void reset(Locked& state) {
    if (record_ != nullptr) release(state, *give_away());
  }

  explicit operator bool() const { return record_ != nullptr; }
  Record* get() const { return record_; }
  Record* operator->() const { return record_; }
  Record& operator*() const { return *record_; }

 private:
  Record* record_ = nullptr;
};

using CommandRef = Held<Command>;
using QueueRef = Held<Queue>;

/// What an observer keeps with a command. It is destroyed under the model's lock.
struct Note {
  virtual ~Note() = default;
};
/// One for each observer.
using Notes = std::array<std::unique_ptr<Note>, 2>;

/// Is told how a command ended, by the polling thread and before its callbacks. It must be brief,
/// and must not wait.
struct Listener {
  void (*notify)(void* data, cl_int status) = nullptr;
  void* data = nullptr;
};

/// The part of a command's record that only observers, timestamps, the library and some workarounds
/// need.
struct Details {
  /// Since when the host has known of the command.
  enum class Known : std::uint8_t { since_enqueue, since_adoption, after_its_end };

  // Fixed before anyone else can see it.

  cl_command_type type = 0;
  Known known = Known::since_enqueue;
  bool is_stamp = false;   ///< The library enqueued it only to mark a place in the queue.
  bool announced = false;  ///< The observers were told of it.
  bool retyped = false;    ///< A workaround gave the driver a command of another type.
  /// The start and end of its enqueue call, or else both the time of its adoption.
  Instant enqueued;
  Instant returned;
  /// For a marker, the newest command ahead of it that is none.
  CommandRef work_ahead;
  Notes notes;

  /// The host is to time it, although its queue has no profiling.
  std::atomic<bool> wants_times = false;

  // Under the model's lock.

  Command* same_bucket = nullptr;
  bool followed = false;      ///< The poller reports its end. A user event's hook does.
  cl_int status = CL_QUEUED;  ///< Until its end is reported.
  Instant seen;
  /// When it ran, if that was inside a call to the driver.
  std::optional<Interval> ran;
  std::optional<Timestamps> times;
  /// Of a followed command, its wait list, until it ends.
  std::vector<CommandRef> dependencies;
  std::vector<Listener> listeners;
  /// Of the first launch of a series, the others, until it ends.
  std::vector<Follower> followers;
  std::size_t program_references = 0;

  bool ended() const { return status <= CL_COMPLETE; }
  bool does_work() const { return !is_stamp && !is_marker(type); }
};

/// It owns one of the driver's references to its event, so no other event can take that address.
/// The program's references are counted here, and never reach the driver.
class Command : public poller::Watch {
 public:
  using Watch::Watch;

  // Under the model's lock.

  std::uint32_t references : 30 = 1;
  /// Its enqueue was not seen, so the program's references are the driver's to count.
  bool adopted : 1 = false;
  /// The event must not be released before the command has been seen to end.
  bool keep_until_end : 1 = false;

  Queue& queue() const;

  /// Null if it has none. It needs no lock.
  Details* details() const {
    const std::uintptr_t link = link_.load(std::memory_order_acquire);
    return (link & 1) != 0 ? std::bit_cast<Details*>(link - 1) : nullptr;
  }
  void attach(Details& added) {
    added.same_bucket = same_bucket();
    link_.store(reinterpret_cast<std::uintptr_t>(&added) + 1, std::memory_order_release);
  }

  // For the CommandTable.
  Command* same_bucket() const {
    return details() != nullptr ? details()->same_bucket
                                : std::bit_cast<Command*>(link_.load(std::memory_order_relaxed));
  }
  void set_same_bucket(Command* other) {
    if (details() != nullptr) return static_cast<void>(details()->same_bucket = other);
    link_.store(std::bit_cast<std::uintptr_t>(other), std::memory_order_relaxed);
  }

 private:
  // The next in its bucket or, with the low bit set, the Details that hold that. It saves a word.
  std::atomic<std::uintptr_t> link_ = 0;
};

static_assert(sizeof(poller::Call) + sizeof(Command) <= 112,
              "a pending callback may cost 128 bytes in all");

/// The event's record, which is made if there is none. Empty, with the driver's error, for a bad
/// event. It may drop the lock. Throws std::bad_alloc.
CommandRef hold(Locked& state, cl_event event, cl_int& error);
CommandRef hold(cl_event event, cl_int& error);
/// Another reference.
CommandRef share(Command& command);

/// Makes the record of an event, and takes over the caller's reference to that event. Throws
/// std::bad_alloc, as does the next.
CommandRef make_command(Locked& state, cl_event event, Queue& queue, Position position);
/// A command with none gets details as of `known`.
Details& details_of(Locked& state, Command& command, cl_command_type type, Details::Known known,
                    Instant enqueued);
/// Has the poller report the end of a command with details. Alert the engine afterwards.
void follow(Locked& state, Command& command, poller::Interest interest);

// clRetainEvent, clReleaseEvent and clGetEventInfo. A status query that finds an unflushed command
// still queued flushes it, since the program may be polling for it.
cl_int retain_event(cl_event event);
cl_int release_event(cl_event event);
cl_int get_event_info(cl_event event, cl_event_info name, size_t capacity, void* value,
                      size_t* size);

/// Tells the observers that the program is about to learn of the command's end.
void reveal_end(Command& command);

/// The driver's status for the event. A query that fails counts as a failure with that code.
cl_int status_of(cl_event event);

}  // namespace clpulse::core
