// Fault::deadlocks_on_last_reference. The thread that runs a command holds its queue for a moment
// after the command has ended. clFinish waits for a worker to let go, but not for a thread that
// took up the command while in a wait. A release must not block, so the driver's queue is kept
// until its work has ended, is finished on a completion thread, and goes once nobody is in a wait.
// Exit releases it unfinished, since the driver aborts if it finds such a queue still held.

#include <array>
#include <utility>

#include "core/cleanups.hpp"
#include "core/enqueue.hpp"
#include "workarounds/stack.hpp"

namespace clpulse::workarounds {
namespace {

// So that one long wait cannot keep any number of them. The oldest goes first.
constexpr std::size_t kMostFinishedQueues = 32;

struct KeptQueue {
  KeptQueue(core::CommandRef its_marker, core::Queue& queue)
      : marker(std::move(its_marker)), use(queue) {}

  core::CommandRef marker;  // Keeps the queue's record.
  core::HandleUse use;
};

struct Waits {
  std::size_t under_way = 0;
  std::array<std::shared_ptr<KeptQueue>, kMostFinishedQueues> finished;
  std::size_t finished_count = 0;
};

class InWait {
 public:
  explicit InWait(Guarded<Waits>& waits) : waits_(waits) { ++waits_.lock()->under_way; }
  InWait(const InWait&) = delete;
  InWait& operator=(const InWait&) = delete;
  ~InWait() {
    decltype(Waits::finished) released;  // After the lock.
    const auto waits = waits_.lock();
    if (--waits->under_way == 0 && std::exchange(waits->finished_count, 0) != 0)
      released.swap(waits->finished);
  }

  void keep_until_no_waits(std::shared_ptr<KeptQueue> queue) {
    const auto waits = waits_.lock();
    queue.swap(waits->finished.at(waits->finished_count++ % kMostFinishedQueues));
  }

 private:
  Guarded<Waits>& waits_;
};

class FinishBeforeRelease final : public core::Workaround {
 public:
  using Workaround::Workaround;

  cl_int enqueue(core::Enqueue& request) override {
    if (request.submission.blocking == CL_FALSE) return Workaround::enqueue(request);
    const InWait in_wait(waits_);
    return Workaround::enqueue(request);
  }

  cl_int wait(std::span<const core::CommandRef> commands, const cl_event* events) override {
    const InWait in_wait(waits_);
    return Workaround::wait(commands, events);
  }

  cl_int finish(core::Queue& queue) override {
    const InWait in_wait(waits_);
    const core::Position newest = queue.newest;
    const cl_int error = Workaround::finish(queue);
    queue.finished_through = newest;
    return error;
  }

  void released(core::Queue& queue) override {
    if (!queue.ordered && queue.finished_through != queue.newest) finish_later(queue);
    Workaround::released(queue);
  }

 private:
  void finish_later(core::Queue& queue) try {
    core::CommandRef marker;
    core::enqueue_marker(queue, core::Origin::internal, nullptr, marker);
    if (!marker) return;
    auto kept = std::make_shared<KeptQueue>(std::move(marker), queue);
    core::Command& last = *kept->marker;
    core::clean_up_after(last, [this, &queue, kept](cl_int status) mutable {
      InWait in_wait(waits_);
      // After a failure on such a queue, a wait can hang.
      if (status == CL_COMPLETE) Workaround::finish(queue);
      in_wait.keep_until_no_waits(std::move(kept));
    });
  } catch (const std::bad_alloc&) {
    return;  // The release then goes as it would without us.
  }

  Guarded<Waits> waits_;
};

}  // namespace

DriverPtr with_finish_before_release(DriverPtr next) {
  return std::make_unique<FinishBeforeRelease>(std::move(next));
}

}  // namespace clpulse::workarounds
