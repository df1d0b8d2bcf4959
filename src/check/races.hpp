// Follows each command through the checks of memory: race, host-memory and mapping.
//
// Thread safety: any thread, with no lock held. `note_enqueued` may be under a queue's.
#pragma once

#include "check/notes.hpp"
#include "check/observations.hpp"
#include "core/enqueue.hpp"

namespace clpulse::check {

/// Spans one enqueue call. The command takes its place in the order as the call begins, so that
/// nothing that happens during the checks' own waits can order it.
class CheckedEnqueue {
 public:
  CheckedEnqueue(core::Enqueue& request, const Actor& actor);
  CheckedEnqueue(const CheckedEnqueue&) = delete;
  CheckedEnqueue& operator=(const CheckedEnqueue&) = delete;
  ~CheckedEnqueue();

  const OperationPtr& operation() const { return operation_; }

  /// Before the driver's call.
  void prepare();
  void note_enqueued(const core::Command& command);
  /// After it. Gives the verdicts.
  void finish(cl_int error);

 private:
  struct Suspect {
    AccessPtr earlier;
    AccessPtr own;
    bool was_blocked = false;  ///< Either of the two.
  };

  void take_place(Tracker& tracker);
  void add_use(Tracker& tracker, const Use& use);
  void suspect(const AccessPtr& earlier, const AccessPtr& own);
  void withdraw();
  void judge(Tracker& tracker);
  void open_map(Tracker& tracker);

  core::Enqueue& request_;
  const OperationPtr operation_ = std::make_shared<Operation>();
  Uses uses_;
  std::vector<Suspect> suspects_;
  std::vector<std::pair<AccessPtr, AccessPtr>> uses_while_mapped_;
  /// What this command stands for in the histories, unless the driver refuses it.
  std::vector<std::pair<AllocationPtr, AccessPtr>> displaced_;
  Observations to_close_;
  Observations to_abandon_;
  Observations own_;
};

/// The queue's commands as they are now, for a wait that begins.
std::vector<OperationPtr> newest_operations(const core::Queue& queue);
/// Whether the calling thread may be held up, as bursts.hpp explains.
enum class Delay : bool { none, allowed };
/// The program learns that these have ended. They do not throw.
void retire_operations(std::span<const OperationPtr> operations, Delay delay);
void retire_command(const core::Command& command, Delay delay);

/// From now on, a wait may return before all that it waited for has ended.
void note_early_return();

/// Gives the verdicts that waited for a user event.
void judge_unblocked();

}  // namespace clpulse::check
