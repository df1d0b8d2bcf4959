#include "workarounds/serialization.hpp"

#include <array>
#include <mutex>

#include "core/enqueue.hpp"

namespace clpulse::workarounds {
namespace {

using core::CriticalSection;

struct DriverMutex : std::recursive_mutex {};

struct SerializedDriver {
  std::atomic<const void*> dispatch = nullptr;
  std::atomic<void (*)()> after_call = nullptr;
};
std::array<SerializedDriver, 8> serialized_drivers;

cl_icd_dispatch beneath{};

SerializedDriver* find_serialized(const void* object) {
  for (SerializedDriver& entry : serialized_drivers) {
    const void* dispatch = entry.dispatch.load(std::memory_order_relaxed);
    if (dispatch == nullptr) break;
    if (dispatch == core::dispatch_of(object)) return &entry;
  }
  return nullptr;
}

const void* subject(const void* object, auto... /*rest*/) { return object; }
const void* subject(cl_uint count, const cl_event* events) {
  return count != 0 && events != nullptr ? events[0] : nullptr;
}

template <auto Slot, typename Result, typename... Args>
Result CL_API_CALL serialized(Args... args) {
  if (find_serialized(subject(args...)) == nullptr) return (beneath.*Slot)(args...);
  Result result{};
  run_serialized(subject(args...), [&] { result = (beneath.*Slot)(args...); });
  return result;
}

// These drivers build within the call, so the callback comes before it returns.
template <auto Slot, std::size_t NotifyAt, typename Result, typename... Args>
Result CL_API_CALL serialized_build(Args... args) {
  std::tuple arguments(args...);
  std::pair original(std::get<NotifyAt>(arguments), std::get<NotifyAt + 1>(arguments));
  if (original.first != nullptr && find_serialized(subject(args...)) != nullptr) {
    std::get<NotifyAt + 1>(arguments) = &original;
    std::get<NotifyAt>(arguments) = [](cl_program program, void* data) {
      CriticalSection::run_outside([program, callback = *static_cast<decltype(original)*>(data)] {
        callback.first(program, callback.second);
      });
    };
  }
  return std::apply(serialized<Slot, Result, Args...>, arguments);
}

template <auto Slot, std::size_t NotifyAt = 0, typename Result, typename... Args>
void serialize_slot(Result(CL_API_CALL*& slot)(Args...)) {
  if (slot == nullptr) return;
  if constexpr (NotifyAt == 0) {
    slot = serialized<Slot, Result, Args...>;
  } else {
    slot = serialized_build<Slot, NotifyAt, Result, Args...>;
  }
}

class Serialization final : public core::Workaround {
 public:
  using Workaround::Workaround;

  void prepare(core::Queue& queue) override {
    queue.serialized = queue.keeps_handle = true;
    queue.passes_workarounds = queue.hints_allowed = false;
    queue.early_query = core::Queue::EarlyQuery::never;
    if (core::Device* device = queue.device) {
      device->clock.distrust(core::DeviceClock::Trust::suspect);
      device->clock.probed = true;  // The probe's commands would go past the workarounds.
    }
    Workaround::prepare(queue);
  }

  cl_int enqueue(core::Enqueue& request) override {
    if (request.runs_in_call) return Workaround::enqueue(request);
    // Its record keeps the queue, and has it flushed when the user event is set.
    request.follow |= request.blocked();
    const Submit submit = request.submit;
    const auto submit_serialized = [&](const Submission& submission) {
      cl_int error = CL_SUCCESS;
      run_serialized(submission.queue, [&] { error = submit(submission); });
      return error;
    };
    request.submit = submit_serialized;
    return Workaround::enqueue(request);
  }

  // The waits above have let the work end. A blocked command that slipped in meanwhile would keep
  // every thread out of the driver.
  cl_int finish(core::Queue& queue) override {
    const CriticalSection section;
    if (!queue.enqueue_lock.try_lock(section.thread())) return CL_SUCCESS;
    const std::unique_ptr<core::EnqueueLock, core::EnqueueLock::Unlock> held(&queue.enqueue_lock);
    return queue.blockers.any() ? CL_SUCCESS : Workaround::finish(queue);
  }
};

}  // namespace

void run_serialized(const void* object, FunctionRef<void()> work) {
  const SerializedDriver* driver = find_serialized(object);
  if (driver == nullptr) return work();
  const CriticalSection section;
  const os::NoCancellation no_cancellation;
  std::unique_lock<std::recursive_mutex> alone(os::per_process<DriverMutex>(), std::defer_lock);
  lock_after_spinning(alone);
  work();
  if (const auto after_call = driver->after_call.load(std::memory_order_relaxed)) after_call();
}

const cl_icd_dispatch& unserialized() { return beneath; }

void call_after_each_call(cl_context context, void (*function)()) {
  if (SerializedDriver* driver = find_serialized(context)) driver->after_call = function;
}

DriverPtr with_serialization(DriverPtr next, cl_context context) {
  os::per_process<DriverMutex>();  // So that no later call has to allocate.
  for (SerializedDriver& entry : serialized_drivers) {
    const void* known = nullptr;
    if (entry.dispatch.compare_exchange_strong(known, core::dispatch_of(context)) ||
        known == core::dispatch_of(context)) {
      break;
    }
  }
  return std::make_unique<Serialization>(std::move(next));
}

// Left out: platforms and devices, which do not change; the making of OpenGL objects, which needs
// the caller's GL context; and shared virtual memory and pipes, which have no state to share.
cl_icd_dispatch serializing(const cl_icd_dispatch& next) {
  cl_icd_dispatch table = beneath = next;
  serialize_slot<&cl_icd_dispatch::clBuildProgram, 4>(table.clBuildProgram);
  serialize_slot<&cl_icd_dispatch::clCompileProgram, 7>(table.clCompileProgram);
  serialize_slot<&cl_icd_dispatch::clLinkProgram, 6>(table.clLinkProgram);
#define CLPULSE_SERIALIZE(name) serialize_slot<&cl_icd_dispatch::name>(table.name)
  CLPULSE_SERIALIZE(clRetainContext);
  CLPULSE_SERIALIZE(clReleaseContext);
  CLPULSE_SERIALIZE(clCreateCommandQueue);
  CLPULSE_SERIALIZE(clCreateCommandQueueWithProperties);
  CLPULSE_SERIALIZE(clRetainCommandQueue);
  CLPULSE_SERIALIZE(clReleaseCommandQueue);
  CLPULSE_SERIALIZE(clGetCommandQueueInfo);
  CLPULSE_SERIALIZE(clSetCommandQueueProperty);
  CLPULSE_SERIALIZE(clCreateBuffer);
  CLPULSE_SERIALIZE(clCreateBufferWithProperties);
  CLPULSE_SERIALIZE(clCreateImageWithProperties);
  CLPULSE_SERIALIZE(clCreateSamplerWithProperties);
  CLPULSE_SERIALIZE(clCloneKernel);
  CLPULSE_SERIALIZE(clCreateSubBuffer);
  CLPULSE_SERIALIZE(clCreateImage);
  CLPULSE_SERIALIZE(clCreateImage2D);
  CLPULSE_SERIALIZE(clCreateImage3D);
  CLPULSE_SERIALIZE(clRetainMemObject);
  CLPULSE_SERIALIZE(clReleaseMemObject);
  CLPULSE_SERIALIZE(clGetMemObjectInfo);
  CLPULSE_SERIALIZE(clSetMemObjectDestructorCallback);
  CLPULSE_SERIALIZE(clCreateSampler);
  CLPULSE_SERIALIZE(clRetainSampler);
  CLPULSE_SERIALIZE(clReleaseSampler);
  CLPULSE_SERIALIZE(clCreateProgramWithSource);
  CLPULSE_SERIALIZE(clCreateProgramWithBinary);
  CLPULSE_SERIALIZE(clRetainProgram);
  CLPULSE_SERIALIZE(clReleaseProgram);
  CLPULSE_SERIALIZE(clGetProgramInfo);
  CLPULSE_SERIALIZE(clCreateKernel);
  CLPULSE_SERIALIZE(clCreateKernelsInProgram);
  CLPULSE_SERIALIZE(clRetainKernel);
  CLPULSE_SERIALIZE(clReleaseKernel);
  CLPULSE_SERIALIZE(clSetKernelArg);
  CLPULSE_SERIALIZE(clGetKernelInfo);
  CLPULSE_SERIALIZE(clGetKernelWorkGroupInfo);
  CLPULSE_SERIALIZE(clWaitForEvents);
  CLPULSE_SERIALIZE(clGetEventInfo);
  CLPULSE_SERIALIZE(clRetainEvent);
  CLPULSE_SERIALIZE(clReleaseEvent);
  CLPULSE_SERIALIZE(clGetEventProfilingInfo);
  CLPULSE_SERIALIZE(clSetEventCallback);
  CLPULSE_SERIALIZE(clCreateUserEvent);
  CLPULSE_SERIALIZE(clSetUserEventStatus);
  CLPULSE_SERIALIZE(clFlush);
  CLPULSE_SERIALIZE(clFinish);
#undef CLPULSE_SERIALIZE
  return table;
}

}  // namespace clpulse::workarounds
