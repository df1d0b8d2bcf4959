// A program may free in a destructor callback what its event callbacks read, so those run first.

#include <deque>
#include <map>
#include <memory>
#include <vector>

#include "layer/confinement.hpp"
#include "layer/device.hpp"
#include "layer/failures.hpp"
#include "poller/thread.hpp"

namespace clpulse::layer {
namespace {

std::atomic<bool> any_destructor = false;
thread_local bool in_programs_release = false;

// How long a driver's thread, and so its device, may be held for the sake of slow callbacks.
constexpr Duration kLongestHoldUp = std::chrono::milliseconds(20);

// Destructor callbacks that could not wait where they were, in order. Its thread ends with them.
class Postponed {
 public:
  bool empty() { return waiting_.lock()->empty(); }

  /// False if there is no memory or thread for it.
  bool add(poller::Notify notify, void* data) noexcept try {
    auto waiting = waiting_.lock();
    waiting->emplace_back(notify, data);
    if (waiting->size() > 1 || poller::start_thread(run, this, "clpulse")) return true;
    waiting->pop_back();
    return false;
  } catch (const std::bad_alloc&) {
    return false;
  }

 private:
  static void* run(void* self) {
    auto waiting = static_cast<Postponed*>(self)->waiting_.lock();
    for (; !waiting->empty(); waiting->pop_front()) {
      const auto [notify, data] = waiting->front();
      waiting.unlock();
      engine().cover_due();
      notify(nullptr, CL_COMPLETE, data);
      waiting.lock();
    }
    return nullptr;
  }

  Guarded<std::deque<std::pair<poller::Notify, void*>>> waiting_;
};

// The driver thread cannot wait for callbacks, so it leaves a buffer's destructor callbacks to the
// thread that is releasing it.
class ConfinedReleases {
 public:
  void begin(const void* object) { ++(*releases_.lock())[object].threads; }

  bool take(const void* object, void* destructor) noexcept try {
    auto releases = releases_.lock();
    const auto found = releases->find(object);
    if (found == releases->end()) return false;
    found->second.destructors.push_back(destructor);
    return true;
  } catch (const std::bad_alloc&) {
    return false;
  }

  /// The last thread to end its release gets the destructors, so that they keep their order.
  std::vector<void*> end(const void* object) {
    auto releases = releases_.lock();
    const auto found = releases->find(object);
    if (--found->second.threads != 0) return {};
    return std::move(releases->extract(found).mapped().destructors);
  }

 private:
  struct Release {
    std::size_t threads = 0;
    std::vector<void*> destructors;
  };
  Guarded<std::map<const void*, Release>> releases_;
};

template <typename Object>
struct Destructor {
  Object object;
  void(CL_CALLBACK* notify)(Object, void*);
  void* data;
  std::atomic<std::size_t> turns_awaited = 1;

  static void CL_CALLBACK take_turn(cl_event /*event*/, cl_int /*status*/, void* destructor) {
    auto* self = static_cast<Destructor*>(destructor);
    if (--self->turns_awaited != 0) return;
    const std::unique_ptr<Destructor> owned(self);
    owned->notify(owned->object, owned->data);
  }

  static void CL_CALLBACK on_destroyed(Object object, void* destructor) {
    const poller::ThisThread& thread = poller::this_thread();
    if (std::is_same_v<Object, cl_mem> && thread.is_polling && !in_programs_release &&
        per_process<ConfinedReleases>().take(object, destructor)) {
      return;
    }
    auto& postponed = per_process<Postponed>();
    if (FailureGuard::held_by_this_thread()) {
      // The destructor may need a lock that a thread waiting for the guard holds.
      if (postponed.add(take_turn, destructor)) return;
    } else if (thread.call != nullptr) {
      if (engine().follow_own_lane(take_turn, destructor)) return;
    } else if (in_programs_release || std::is_same_v<Object, cl_context>) {
      engine().cover_due();
    } else if (!thread.is_ours) {
      const bool quick = postponed.empty() && engine().cover_due_within(kLongestHoldUp);
      if (!quick && postponed.add(take_turn, destructor)) return;
    }
    if (std::is_same_v<Object, cl_mem> && any_device_destroys_early && !in_programs_release) {
      // The command that let the buffer go is one of those still running.
      engine().follow_running(take_turn, destructor,
                              static_cast<Destructor*>(destructor)->turns_awaited);
    }
    take_turn(nullptr, CL_COMPLETE, destructor);
  }
};

template <auto Slot, typename Object>
cl_int set_destructor(Object object, void(CL_CALLBACK* notify)(Object, void*), void* data) {
  if (notify == nullptr) return (driver().*Slot)(object, notify, data);
  any_destructor = true;
  per_process<Postponed>();  // So that the callback need not allocate these.
  per_process<ConfinedReleases>();
  auto* destructor = new Destructor<Object>{object, notify, data};
  const cl_int error = (driver().*Slot)(object, Destructor<Object>::on_destroyed, destructor);
  if (error != CL_SUCCESS) delete destructor;
  return error;
}

cl_int release_memory(cl_mem memory) {
  if (!any_destructor.load(std::memory_order_relaxed)) return driver().clReleaseMemObject(memory);
  const bool confined = has_confined_driver(memory);
  if (confined) {
    engine().cover_due();  // Where work runs inside a flush, the release may not be the last.
    per_process<ConfinedReleases>().begin(memory);
  }
  const bool nested = std::exchange(in_programs_release, true);
  const cl_int error = driver().clReleaseMemObject(memory);
  if (confined) {
    for (void* destructor : per_process<ConfinedReleases>().end(memory)) {
      Destructor<cl_mem>::on_destroyed(memory, destructor);
    }
  }
  in_programs_release = nested;
  return error;
}

}  // namespace

void hook_destructors(Driver& table) {
  table.clSetMemObjectDestructorCallback =
      boundary<set_destructor<&Driver::clSetMemObjectDestructorCallback, cl_mem>>;
  table.clSetContextDestructorCallback =
      boundary<set_destructor<&Driver::clSetContextDestructorCallback, cl_context>>;
  table.clReleaseMemObject = boundary<release_memory>;
}

}  // namespace clpulse::layer
