#include "workarounds/wrapped_calls.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <span>

#include "common/invariant.hpp"
#include "core/enqueue.hpp"
#include "core/model.hpp"

namespace clpulse::workarounds {
namespace {

// Both tables fill from the front and never shrink, so a call reads them without a lock.
struct WrappedDriver {
  std::atomic<const void*> dispatch = nullptr;
  std::array<std::atomic<CallWrapper>, 3> wrappers{};
};
std::array<WrappedDriver, 8> wrapped_drivers;

cl_icd_dispatch beneath{};

// True if the place now holds the value. Two threads may meet a driver at once.
template <typename Value>
bool claim(std::atomic<Value>& place, Value value) {
  Value held = nullptr;
  return place.compare_exchange_strong(held, value) || held == value;
}

const WrappedDriver* find_wrapped(const void* object) {
  for (const WrappedDriver& entry : wrapped_drivers) {
    const void* dispatch = entry.dispatch.load(std::memory_order_relaxed);
    if (dispatch == nullptr) break;
    if (dispatch == core::dispatch_of(object)) return &entry;
  }
  return nullptr;
}

void run_within(std::span<const std::atomic<CallWrapper>> wrappers, FunctionRef<void()> work) {
  const CallWrapper outermost = wrappers.empty() ? nullptr : wrappers.front().load();
  if (outermost == nullptr) return work();
  outermost([&] { run_within(wrappers.subspan(1), work); });
}

const void* subject(const void* object, auto... /*rest*/) { return object; }
const void* subject(cl_uint count, const cl_event* events) {
  return count != 0 && events != nullptr ? events[0] : nullptr;
}

template <auto Slot, typename Result, typename... Args>
Result CL_API_CALL wrapped(Args... args) {
  const WrappedDriver* driver = find_wrapped(subject(args...));
  if (driver == nullptr) return (beneath.*Slot)(args...);
  if constexpr (std::is_void_v<Result>) {
    run_within(driver->wrappers, [&] { (beneath.*Slot)(args...); });
  } else {
    Result result{};
    run_within(driver->wrappers, [&] { result = (beneath.*Slot)(args...); });
    return result;
  }
}

// These drivers build within the call, so the callback comes before it returns. It must not run
// under a wrapper's lock.
template <auto Slot, std::size_t NotifyAt, typename Result, typename... Args>
Result CL_API_CALL wrapped_build(Args... args) {
  std::tuple arguments(args...);
  std::pair original(std::get<NotifyAt>(arguments), std::get<NotifyAt + 1>(arguments));
  if (original.first != nullptr && find_wrapped(subject(args...)) != nullptr) {
    std::get<NotifyAt + 1>(arguments) = &original;
    std::get<NotifyAt>(arguments) = [](cl_program program, void* data) {
      // A link that fails gives up its program before it returns.
      const bool retained = std::is_same_v<Result, cl_program> && program != nullptr &&
                            beneath.clRetainProgram(program) == CL_SUCCESS;
      core::CriticalSection::run_outside(
          [program, held = retained, callback = *static_cast<decltype(original)*>(data)] {
            callback.first(program, callback.second);
            if (held) core::cl().clReleaseProgram(program);
          });
    };
  }
  return std::apply(wrapped<Slot, Result, Args...>, arguments);
}

template <auto Slot, std::size_t NotifyAt = 0, typename Result, typename... Args>
void wrap_slot(Result(CL_API_CALL*& slot)(Args...)) {
  if (slot == nullptr) return;
  if constexpr (NotifyAt == 0) {
    slot = wrapped<Slot, Result, Args...>;
  } else {
    slot = wrapped_build<Slot, NotifyAt, Result, Args...>;
  }
}

class WrappedEnqueues final : public core::Workaround {
 public:
  using Workaround::Workaround;

  void prepare(core::Queue& queue) override {
    queue.passes_workarounds = false;
    Workaround::prepare(queue);
  }

  cl_int enqueue(core::Enqueue& request) override {
    if (request.runs_in_call) return Workaround::enqueue(request);
    const Submit submit = request.submit;
    const auto submit_wrapped = [&](const Submission& submission) {
      cl_int error = CL_SUCCESS;
      run_wrapped(submission.queue, [&] { error = submit(submission); });
      return error;
    };
    request.submit = submit_wrapped;
    return Workaround::enqueue(request);
  }
};

}  // namespace

void add_call_wrapper(cl_context context, CallWrapper wrapper) {
  for (WrappedDriver& entry : wrapped_drivers) {
    if (!claim(entry.dispatch, core::dispatch_of(context))) continue;
    const bool added =
        std::ranges::any_of(entry.wrappers, [&](auto& place) { return claim(place, wrapper); });
    CLPULSE_INVARIANT(added);
    return;
  }
}

void run_wrapped(const void* object, FunctionRef<void()> work) {
  const WrappedDriver* driver = find_wrapped(object);
  if (driver == nullptr) return work();
  run_within(driver->wrappers, work);
}

const cl_icd_dispatch& unwrapped() { return beneath; }

DriverPtr with_wrapped_enqueues(DriverPtr next) {
  return std::make_unique<WrappedEnqueues>(std::move(next));
}

// Left out: platforms and devices, which do not change; the making of OpenGL objects, which needs
// the caller's GL context; and the allocation of shared virtual memory and pipes, which have no
// state to share.
cl_icd_dispatch with_wrapped_calls(const cl_icd_dispatch& next) {
  cl_icd_dispatch table = beneath = next;
  wrap_slot<&cl_icd_dispatch::clBuildProgram, 4>(table.clBuildProgram);
  wrap_slot<&cl_icd_dispatch::clCompileProgram, 7>(table.clCompileProgram);
  wrap_slot<&cl_icd_dispatch::clLinkProgram, 6>(table.clLinkProgram);
#define CLPULSE_WRAP(name) wrap_slot<&cl_icd_dispatch::name>(table.name)
  CLPULSE_WRAP(clRetainContext);
  CLPULSE_WRAP(clReleaseContext);
  CLPULSE_WRAP(clCreateCommandQueue);
  CLPULSE_WRAP(clCreateCommandQueueWithProperties);
  CLPULSE_WRAP(clRetainCommandQueue);
  CLPULSE_WRAP(clReleaseCommandQueue);
  CLPULSE_WRAP(clGetCommandQueueInfo);
  CLPULSE_WRAP(clSetCommandQueueProperty);
  CLPULSE_WRAP(clCreateBuffer);
  CLPULSE_WRAP(clCreateBufferWithProperties);
  CLPULSE_WRAP(clCreateImageWithProperties);
  CLPULSE_WRAP(clCreateSamplerWithProperties);
  CLPULSE_WRAP(clCloneKernel);
  CLPULSE_WRAP(clCreateSubBuffer);
  CLPULSE_WRAP(clCreateImage);
  CLPULSE_WRAP(clCreateImage2D);
  CLPULSE_WRAP(clCreateImage3D);
  CLPULSE_WRAP(clRetainMemObject);
  CLPULSE_WRAP(clReleaseMemObject);
  CLPULSE_WRAP(clGetMemObjectInfo);
  CLPULSE_WRAP(clSetMemObjectDestructorCallback);
  CLPULSE_WRAP(clSVMFree);
  CLPULSE_WRAP(clCreateSampler);
  CLPULSE_WRAP(clRetainSampler);
  CLPULSE_WRAP(clReleaseSampler);
  CLPULSE_WRAP(clCreateProgramWithSource);
  CLPULSE_WRAP(clCreateProgramWithBinary);
  CLPULSE_WRAP(clRetainProgram);
  CLPULSE_WRAP(clReleaseProgram);
  CLPULSE_WRAP(clGetProgramInfo);
  CLPULSE_WRAP(clCreateKernel);
  CLPULSE_WRAP(clCreateKernelsInProgram);
  CLPULSE_WRAP(clRetainKernel);
  CLPULSE_WRAP(clReleaseKernel);
  CLPULSE_WRAP(clSetKernelArg);
  CLPULSE_WRAP(clGetKernelInfo);
  CLPULSE_WRAP(clGetKernelWorkGroupInfo);
  CLPULSE_WRAP(clWaitForEvents);
  CLPULSE_WRAP(clGetEventInfo);
  CLPULSE_WRAP(clRetainEvent);
  CLPULSE_WRAP(clReleaseEvent);
  CLPULSE_WRAP(clGetEventProfilingInfo);
  CLPULSE_WRAP(clSetEventCallback);
  CLPULSE_WRAP(clCreateUserEvent);
  CLPULSE_WRAP(clSetUserEventStatus);
  CLPULSE_WRAP(clFlush);
  CLPULSE_WRAP(clFinish);
#undef CLPULSE_WRAP
  return table;
}

}  // namespace clpulse::workarounds
