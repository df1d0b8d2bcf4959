// Which commands happen before which, by the specification's rules alone.
//
// Commands form chains, in each of which they run one after another: one chain for an in-order
// queue, and as many as it takes for another. A command is *retired* once the program knows that it
// has ended, and then comes before all that is enqueued afterwards. That holds for every thread,
// since the program's own locks cannot be seen.
#pragma once

#include <CL/cl.h>

#include <atomic>
#include <functional>
#include <span>
#include <vector>

#include "check/findings.hpp"
#include "check/vector_clock.hpp"

namespace clpulse::check {

/// A command. It can outlive the core's record.
struct Operation {
  Actor actor;
  std::uint64_t serial = 0;  ///< Among all commands.
  Place place;
  VectorClock after;  ///< The commands of other chains that it follows.

  /// It waits for an unset user event, so the program can still order other commands before it.
  std::atomic<bool> blocked = false;
  /// It was refused or has failed, and touches nothing.
  std::atomic<bool> is_void = false;
  std::atomic<bool> ended = false;
  /// Null until the driver has it. It is no reference, and is only for finding the core's record.
  std::atomic<cl_event> event = nullptr;
};
using OperationPtr = std::shared_ptr<Operation>;

/// What a queue's next command follows.
struct QueueOrder {
  /// The newest of each chain. Every command of the queue is one of these, or comes before one.
  std::vector<OperationPtr> tails;
  OperationPtr barrier;
  std::size_t last_extended = 0;
  std::size_t next_to_try = 0;
};

/// Thread safety: none.
class Order {
 public:
  /// `retired` is told whenever a chain is retired further.
  explicit Order(std::function<void(Place)> retired) : on_retired_(std::move(retired)) {}

  struct Dependencies {
    std::span<const OperationPtr> listed;
    bool in_order = true;
    bool follows_queue = false;  ///< A marker or a barrier with no wait list.
    bool is_barrier = false;
  };
  /// Gives the operation its place.
  void add(const OperationPtr& operation, QueueOrder& queue, const Dependencies& dependencies);

  bool is_retired(Place place) const { return place.number <= chains_[place.chain].retired; }
  bool is_retired(const Operation& operation) const { return is_retired(operation.place); }
  /// Whether `earlier` is retired, or `later` follows it on the device.
  bool precedes(const Operation& earlier, const Operation& later) const {
    return is_retired(earlier) || follows(later, earlier);
  }

  /// It, and all that precedes it.
  void retire(const Operation& operation);
  /// For what the program may learn in a way that cannot be seen. These retire commands that may
  /// still be pending, which can hide a race and never invents one.
  void assume_predecessors_known(const Operation& operation);
  void assume_all_known();
  /// Call it before retiring commands that may not have ended.
  void note_assumption() { has_assumed_ = true; }
  /// Whether it is retired and certain to have ended, or is void.
  bool is_over(const Operation& operation) const {
    return operation.is_void || (is_retired(operation) && (operation.ended || !has_assumed_));
  }

 private:
  struct Chain {
    std::uint64_t last = 0;
    std::uint64_t retired = 0;
    bool listed_as_idle = false;
  };

  static bool follows(const Operation& later, const Operation& earlier);
  void add_edge(Operation& operation, const Operation& earlier, const Operation* so_far) const;
  OperationPtr* choose_tail(Operation& operation, QueueOrder& queue) const;
  std::uint32_t take_idle_chain();
  void retire(Place place);
  void retire_predecessors(const Operation& operation);

  std::function<void(Place)> on_retired_;
  std::vector<Chain> chains_;
  std::vector<std::uint32_t> idle_chains_;  // They were wholly retired, and may be still.
  std::uint64_t added_ = 0;
  bool has_assumed_ = false;
};

}  // namespace clpulse::check
