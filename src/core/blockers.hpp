// Which commands wait for a user event that is not set yet, however indirectly. Setting one costs
// time only for what waits for it, and a run of commands behind it costs no memory.
#pragma once

#include <functional>
#include <map>
#include <span>

#include "core/command.hpp"

namespace clpulse::core {

/// One queue's blocked commands, or a driver's unset user events.
///
/// Thread safety: under the model's lock, but for `any`.
class Blockers {
 public:
  /// It is told whether a user event that the command waited for has failed.
  using Action = std::function<void(Locked&, bool failed)>;

  explicit Blockers(Queue& queue) : queue_(queue) {}

  bool any() const { return any_.load(std::memory_order_relaxed); }
  bool blocks(Position position) const { return find(position) != nullptr; }
  /// Whether such a command would be blocked if it were enqueued now.
  bool would_block(cl_command_type type, std::span<const CommandRef> wait_list) const;

  // These three throw std::bad_alloc.

  void add_user_event(Position position);
  void add_command(Position position, cl_command_type type, std::span<const CommandRef> wait_list);
  /// Calls `action`, under the lock, once the command is not blocked. That may be at once. Actions
  /// come in an order in which their commands can run.
  void when_free(Locked& state, Position position, Action action);

  /// Frees what waited only for this user event, and has the poller look at what that concerns.
  void user_event_set(Locked& state, Position position, bool failed);
  /// What has completed was not blocked, whatever was thought. A user event can be set unseen.
  void completed(Locked& state, Position position);
  /// The user event is gone. If it was not set, what waits for it stays blocked.
  void forget(Position position);
  /// The queue is gone.
  void clear();

 private:
  /// An unset user event, or a command that has a reason of its own to be blocked.
  struct Node {
    Blockers* owner = nullptr;
    Position position{};
    std::size_t unresolved = 0;
    bool saw_failure = false;
    std::vector<std::weak_ptr<Node>> dependents;
    std::vector<Action> actions;
    /// In the work lists, which must not allocate.
    std::shared_ptr<Node> next;
  };
  using Nodes = std::map<Position, std::shared_ptr<Node>>;

  Node* find(Position position) const;
  bool orders_everything() const;
  bool waits_for_whole_queue(cl_command_type type, bool has_wait_list) const;
  void publish();
  static void resolve(Locked& state, std::shared_ptr<Node> first);
  static void spread_failure(Locked& state, std::shared_ptr<Node> first);

  Queue& queue_;
  /// These hold back all later commands: any on an in-order queue, and barriers on another.
  Nodes barriers_;
  Nodes others_;
  /// The newest marker or barrier that waits for all before it.
  Position newest_full_marker_{};
  std::atomic<bool> any_ = false;
};

}  // namespace clpulse::core
