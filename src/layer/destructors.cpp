// Destructor callbacks, which follow the event callbacks that are due.

#include "core/after_callbacks.hpp"
#include "core/boundary.hpp"
#include "core/critical_section.hpp"
#include "core/lifecycle.hpp"
#include "core/model.hpp"
#include "layer/hooks.hpp"

namespace clpulse::layer {
namespace {

std::atomic<bool> any_destructor = false;
thread_local bool in_programs_release = false;

struct Destructor {
  std::function<void()> notify;
  core::Driver* driver = nullptr;  // Null for a context's.
  os::SignalMask mask = os::SignalMask::current();

  // On a thread of ours, it gets the program's signal mask.
  void run() const {
    if (!os::is_own_thread()) return notify();
    const os::SignalMask own = os::SignalMask::current();
    mask.apply();
    notify();
    own.apply();
  }
};

void on_destroyed(Destructor* destructor) {
  const auto run = [destructor] { std::unique_ptr<Destructor>(destructor)->run(); };
  if (destructor->driver == nullptr)
    return core::run_after_due_callbacks(run, core::Caller::program);
  const core::Caller caller = in_programs_release ? core::Caller::program : core::Caller::driver;
  core::run_after_due_callbacks(
      [destructor, run, caller] { destructor->driver->destroyed(run, caller); }, caller);
}

template <auto Slot, typename Object>
cl_int set_destructor(Object object, void(CL_CALLBACK* notify)(Object, void*), void* data) {
  const cl_icd_dispatch& cl = core::cl();
  if (notify == nullptr || object == nullptr) return (cl.*Slot)(object, notify, data);
  any_destructor = true;
  core::prepare_engine();
  auto destructor = std::make_unique<Destructor>(Destructor{[=] { notify(object, data); }});
  if constexpr (std::is_same_v<Object, cl_mem>) {
    auto* context = info_of<cl_context>(cl.clGetMemObjectInfo, object, CL_MEM_CONTEXT);
    destructor->driver = core::driver_of(context).driver.get();
  } else {
    core::driver_of(object).driver->context_destructor_set();
  }
  const auto relay = [](Object, void* own) {
    auto* self = static_cast<Destructor*>(own);
    const auto work = [self] {
      core::CriticalSection::run_outside([self] { on_destroyed(self); });
    };
    self->driver != nullptr ? self->driver->run_apart(work) : work();
  };
  const cl_int error = (cl.*Slot)(object, relay, destructor.get());
  if (error == CL_SUCCESS) std::ignore = destructor.release();
  return error;
}

cl_int release_memory(cl_mem memory) {
  if (!any_destructor.load(std::memory_order_relaxed)) return core::cl().clReleaseMemObject(memory);
  const bool nested = std::exchange(in_programs_release, true);
  const cl_int error = core::cl().clReleaseMemObject(memory);
  in_programs_release = nested;
  return error;
}

}  // namespace

void hook_destructors(cl_icd_dispatch& table) {
  table.clSetMemObjectDestructorCallback =
      core::boundary<set_destructor<&cl_icd_dispatch::clSetMemObjectDestructorCallback, cl_mem>>;
  table.clSetContextDestructorCallback =
      core::boundary<set_destructor<&cl_icd_dispatch::clSetContextDestructorCallback, cl_context>>;
  table.clReleaseMemObject = release_memory;
}

}  // namespace clpulse::layer
