// A program may free in a destructor callback what its event callbacks read, so those run first.

#include <memory>

#include "layer/confinement.hpp"
#include "layer/device.hpp"
#include "layer/failures.hpp"

namespace clpulse::layer {
namespace {

std::atomic<bool> any_destructor = false;
thread_local bool in_programs_release = false;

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

  static void CL_CALLBACK on_destroyed(Object /*object*/, void* destructor) {
    if (!FailureGuard::held_by_this_thread()) engine().cover_due();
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
  auto* destructor = new Destructor<Object>{object, notify, data};
  const cl_int error = (driver().*Slot)(object, Destructor<Object>::on_destroyed, destructor);
  if (error != CL_SUCCESS) delete destructor;
  return error;
}

cl_int CL_API_CALL release_memory(cl_mem memory) {
  if (!any_destructor.load(std::memory_order_relaxed)) return driver().clReleaseMemObject(memory);
  // There the destructor would run on the driver thread, which cannot wait for callbacks.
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
  table.clReleaseMemObject = release_memory;
}

}  // namespace clpulse::layer
