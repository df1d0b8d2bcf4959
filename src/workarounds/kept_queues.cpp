// Fault::deadlocks_on_last_reference. The thread that runs a command holds its queue for a moment
// after the command has ended. An event holds its queue too, so a last marker's event is kept until
// well after that. It is given up in a later release, on the program's thread.
//
// The plainer ways meet other faults of this driver. A handle that is released late crashes it
// after a failure, and a clFinish or a release on a thread of ours can deadlock with the program's
// own wait.

#include <list>

#include "core/enqueue.hpp"
#include "core/model.hpp"
#include "workarounds/stack.hpp"

namespace clpulse::workarounds {
namespace {

// Far longer than a thread is kept off its core.
constexpr Duration kKeptAfterEnd = std::chrono::milliseconds(250);
// Each takes about 10 kB of the driver's.
constexpr std::size_t kMostEndedKept = 1024;
// More than one, so that the lists shrink; and few, so that a release's cost does not grow.
constexpr int kLooksPerRelease = 4;

struct Marker {
  core::CommandRef command;
  Instant seen_ended = kNever;
};

struct Markers {
  std::list<Marker> pending;
  std::list<Marker> ended;  ///< The oldest first.
  /// The markers keep their context too, which its destructor callback would show.
  bool allowed = true;
};

class KeptQueues final : public core::Workaround {
 public:
  using Workaround::Workaround;

  void released(core::Queue& queue) override {
    if (!queue.ordered) {
      for (int look = 0; look < kLooksPerRelease; ++look) review_oldest();
      if (!keep(queue)) workers_at_risk_ = true;
    }
    Workaround::released(queue);
  }

  void context_destructor_set() override {
    const Markers dropped = std::exchange(*markers_.lock(), {.allowed = false});
    if (!dropped.pending.empty() || !dropped.ended.empty()) workers_at_risk_ = true;
    Workaround::context_destructor_set();
  }

  // With its workers hung, the driver runs commands only inside its own waits. So these do not
  // sleep.

  cl_int wait(std::span<const core::CommandRef> commands, const cl_event* events) override {
    // NOLINTNEXTLINE(bugprone-parent-virtual-call)
    return workers_at_risk_ ? Driver::wait(commands, events) : Workaround::wait(commands, events);
  }

  cl_int finish(core::Queue& queue) override {
    // NOLINTNEXTLINE(bugprone-parent-virtual-call)
    return workers_at_risk_ ? Driver::finish(queue) : Workaround::finish(queue);
  }

 private:
  bool keep(core::Queue& queue) try {
    if (!markers_.lock()->allowed) return false;
    std::list<Marker> made(1);
    core::enqueue_marker(queue, core::Origin::internal, nullptr, made.front().command);
    return made.front().command && put_back(made);
  } catch (const std::bad_alloc&) {
    return false;
  }

  // No marker is asked about or destroyed under the lock.
  void review_oldest() {
    std::list<Marker> expired;
    std::list<Marker> taken;
    {
      const auto markers = markers_.lock();
      std::list<Marker>& ended = markers->ended;
      if (ended.size() >= kMostEndedKept ||
          (!ended.empty() && steady_now() - ended.front().seen_ended >= kKeptAfterEnd)) {
        expired.splice(expired.end(), ended, ended.begin());
      }
      if (markers->pending.empty()) return;
      taken.splice(taken.end(), markers->pending, markers->pending.begin());
    }
    Marker& marker = taken.front();
    if (core::status_of(marker.command->event) <= CL_COMPLETE) marker.seen_ended = steady_now();
    if (!put_back(taken)) workers_at_risk_ = true;
  }

  bool put_back(std::list<Marker>& one) {
    const auto markers = markers_.lock();
    std::list<Marker>& list = one.front().seen_ended == kNever ? markers->pending : markers->ended;
    if (markers->allowed) list.splice(list.end(), one);
    return markers->allowed;
  }

  Guarded<Markers> markers_;
  std::atomic<bool> workers_at_risk_ = false;
};

}  // namespace

DriverPtr with_kept_queues(DriverPtr next) { return std::make_unique<KeptQueues>(std::move(next)); }

}  // namespace clpulse::workarounds
