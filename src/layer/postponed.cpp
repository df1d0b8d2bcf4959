#include "layer/postponed.hpp"

#include <condition_variable>
#include <deque>

#include "layer/layer.hpp"
#include "poller/thread.hpp"

namespace clpulse::layer {
namespace {

// Exit goes on when none of the work has returned for this long.
constexpr Duration kPatienceAtExit = std::chrono::seconds(1);
// The cover's own patience is the limit that counts.
constexpr Duration kNoLimit = std::chrono::hours(24);

thread_local bool runs_postponed_work = false;

struct Postponed {
  /// An entry stays until it has returned, so there is a thread exactly while there is an entry.
  Guarded<std::deque<std::pair<PostponedWork, void*>>> waiting;
  std::condition_variable returned;
};

void* run_postponed(void* postponed) {
  auto& self = *static_cast<Postponed*>(postponed);
  runs_postponed_work = true;
  auto waiting = self.waiting.lock();
  // One cover serves all that are there, or they would wait for ever newer callbacks.
  while (std::size_t covered = waiting->size()) {
    waiting.unlock();
    const bool gave_up = !engine().cover_due_within(kNoLimit);
    waiting.lock();
    for (; covered != 0; --covered) {
      const auto [work, data] = waiting->front();
      waiting.unlock();
      work(data, gave_up);
      waiting.lock();
      waiting->pop_front();
      self.returned.notify_all();
    }
  }
  return nullptr;
}

void await_postponed() {
  if (runs_postponed_work) return;
  auto& self = per_process<Postponed>();
  auto waiting = self.waiting.lock();
  while (!waiting->empty() &&
         self.returned.wait_for(waiting.native(), kPatienceAtExit) == std::cv_status::no_timeout) {
  }
}

}  // namespace

void prepare_to_postpone() {
  per_process<Postponed>();
  lifecycle().follow_due_callbacks_at_exit(await_postponed);
  lifecycle().prepare();
}

bool postpone(PostponedWork work, void* data) noexcept try {
  auto& self = per_process<Postponed>();
  auto waiting = self.waiting.lock();
  waiting->emplace_back(work, data);
  if (waiting->size() > 1 || poller::start_thread(run_postponed, &self, "clpulse")) return true;
  waiting->pop_back();
  return false;
} catch (const std::bad_alloc&) {
  return false;
}

bool nothing_postponed() { return per_process<Postponed>().waiting.lock()->empty(); }

}  // namespace clpulse::layer
