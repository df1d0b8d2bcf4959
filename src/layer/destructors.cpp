// A program may free in a destructor callback what its event callbacks read, so those run first.

#include <functional>
#include <memory>

#include "layer/confinement.hpp"
#include "layer/device.hpp"
#include "layer/failures.hpp"
#include "layer/postponed.hpp"
#include "os/message.hpp"

namespace clpulse::layer {
namespace {

std::atomic<bool> any_destructor = false;
std::atomic<bool> callbacks_await_destructors = false;
thread_local bool in_programs_release = false;

// How long a driver's thread, and so its device, may be held for the sake of slow callbacks.
constexpr Duration kLongestHoldUp = std::chrono::milliseconds(20);

// It runs, and deletes itself, when the last of its turns has come.
struct Destructor {
  std::function<void()> notify;
  bool of_context = false;
  std::atomic<std::size_t> turns_awaited = 1;

  void take_turn() {
    if (--turns_awaited == 0) std::unique_ptr<Destructor>(this)->notify();
  }
};

// A destructor that a callback set off takes its turn in that callback's lane. The callback may be
// waiting for it, so it is also postponed, which gives up in the end. The first to come runs it.
class TurnInLane {
 public:
  static bool arrange(Destructor& destructor) {
    auto* turn = callbacks_await_destructors ? nullptr : new (std::nothrow) TurnInLane(destructor);
    if (turn == nullptr) return false;
    const auto in_lane = [](cl_event, cl_int, void* self) {
      static_cast<TurnInLane*>(self)->come();
    };
    if (!engine().follow_own_lane(in_lane, turn)) {
      delete turn;
      return false;
    }
    // The lane cannot come meanwhile: this thread holds it.
    if (!postpone(after_cover, turn)) --turn->still_to_come_;
    return true;
  }

 private:
  explicit TurnInLane(Destructor& destructor) : destructor_(&destructor) {}

  static void after_cover(void* turn, bool gave_up) {
    auto& self = *static_cast<TurnInLane*>(turn);
    if (gave_up && self.destructor_ != nullptr && !callbacks_await_destructors.exchange(true)) {
      say("a callback released an object and did not return, perhaps because it waits for that "
          "object's destructor callback. Such destructor callbacks now run at once.");
    }
    self.come();
  }

  void come() {
    Destructor* destructor = destructor_.exchange(nullptr);
    if (--still_to_come_ == 0) delete this;
    if (destructor != nullptr) destructor->take_turn();
  }

  std::atomic<Destructor*> destructor_;
  std::atomic<int> still_to_come_ = 2;
};

bool postpone_turn(Destructor& destructor) {
  return postpone([](void* self, bool) { static_cast<Destructor*>(self)->take_turn(); },
                  &destructor);
}

void on_destroyed(void* data) {
  if (leave_to_caller(on_destroyed, data)) return;
  Destructor& destructor = *static_cast<Destructor*>(data);
  const poller::ThisThread& thread = poller::this_thread();
  if (FailureGuard::held_by_this_thread()) {
    // The destructor may need a lock that a thread waiting for the guard holds.
    if (postpone_turn(destructor)) return;
  } else if (thread.call != nullptr) {
    if (TurnInLane::arrange(destructor)) return;
  } else if (in_programs_release || destructor.of_context) {
    engine().cover_due();
  } else if (!thread.is_ours) {
    const bool quick = nothing_postponed() && engine().cover_due_within(kLongestHoldUp);
    if (!quick && postpone_turn(destructor)) return;
  }
  if (!destructor.of_context && any_device_destroys_early && !in_programs_release) {
    // The command that let the buffer go is one of those still running.
    engine().follow_running(
        [](cl_event, cl_int, void* self) { static_cast<Destructor*>(self)->take_turn(); }, data,
        destructor.turns_awaited);
  }
  destructor.take_turn();
}

template <auto Slot, typename Object>
cl_int set_destructor(Object object, void(CL_CALLBACK* notify)(Object, void*), void* data) {
  if (notify == nullptr) return (driver().*Slot)(object, notify, data);
  any_destructor = true;
  prepare_to_postpone();
  auto* destructor =
      new Destructor{[=] { notify(object, data); }, std::is_same_v<Object, cl_context>};
  const cl_int error =
      (driver().*Slot)(object, [](Object, void* self) { on_destroyed(self); }, destructor);
  if (error != CL_SUCCESS) delete destructor;
  return error;
}

cl_int release_memory(cl_mem memory) {
  if (!any_destructor.load(std::memory_order_relaxed)) return driver().clReleaseMemObject(memory);
  // Where work runs inside a flush, the release may not be the last.
  if (has_confined_driver(memory)) engine().cover_due();
  const bool nested = std::exchange(in_programs_release, true);
  const cl_int error = driver().clReleaseMemObject(memory);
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
