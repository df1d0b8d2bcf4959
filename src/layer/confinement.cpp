#include "layer/confinement.hpp"

#include <sched.h>

#include <array>
#include <condition_variable>
#include <vector>

#include "common/function_ref.hpp"
#include "poller/thread.hpp"

namespace clpulse::layer {
namespace {

using LeftWork = std::vector<std::pair<void (*)(void*), void*>>;

// The current job's, on the driver thread. Null elsewhere.
thread_local LeftWork* left_to_caller = nullptr;

// Calls come in runs and are mostly short, so both sides yield for a moment before they sleep.
template <typename Ready>
bool ready_soon(Ready ready) {
  for (int turn = 0; turn < 50 && !ready(); ++turn) sched_yield();
  return ready();
}

class DriverThread {
 public:
  void run(FunctionRef<void()> work) {
    Job job{.work = work};
    auto inbox = inbox_.lock();
    inbox->started = inbox->started || poller::start_thread(serve, this, "clpulse-driver");
    if (!inbox->started) {  // With no thread to be had, the program fares as it would without us.
      inbox.unlock();
      return work();
    }
    inbox->jobs.push(job);
    has_jobs_ = true;
    inbox.unlock();
    arrived_.notify_one();
    if (!ready_soon([&] { return job.done.load(); })) {
      inbox.lock();
      finished_.wait(inbox.native(), [&] { return job.done.load(); });
      inbox.unlock();
    }
    for (const auto& [left, data] : job.left) left(data);
  }

 private:
  struct Job {
    FunctionRef<void()> work;
    LeftWork left;
    Job* next = nullptr;
    std::atomic<bool> done = false;
  };
  struct Inbox {
    poller::Fifo<Job> jobs;
    bool started = false;
  };

  static void* serve(void* thread) {
    auto& self = *static_cast<DriverThread*>(thread);
    // The engine polls through this thread, so this thread can never wait for the engine.
    poller::this_thread() = {.is_client = true, .is_ours = true, .is_polling = true};
    while (true) {
      ready_soon([&] { return self.has_jobs_.load(); });
      auto inbox = self.inbox_.lock();
      self.arrived_.wait(inbox.native(), [&] { return !inbox->jobs.empty(); });
      Job& job = *inbox->jobs.pop();
      self.has_jobs_ = !inbox->jobs.empty();
      inbox.unlock();
      left_to_caller = &job.left;
      job.work();
      inbox.lock();
      job.done = true;
      inbox.unlock();
      self.finished_.notify_all();
    }
  }

  Guarded<Inbox> inbox_;
  std::atomic<bool> has_jobs_ = false;
  std::condition_variable arrived_;
  std::condition_variable finished_;
};

// Every object begins with a pointer to its driver's dispatch table, which so names the driver.
std::array<std::atomic<const void*>, 8> confined_drivers{};

const void* driver_of(const void* object) { return *static_cast<const void* const*>(object); }

template <typename... Rest>
const void* subject(const void* object, Rest... /*rest*/) {
  return object;
}
const void* subject(cl_uint count, const cl_event* events) {
  return count != 0 && events != nullptr ? events[0] : nullptr;
}

template <auto Slot, typename Result, typename... Args>
Result CL_API_CALL confined(Args... args) {
  const auto function = the_layer->next.*Slot;
  if (!has_confined_driver(subject(args...)) || left_to_caller != nullptr) return function(args...);
  Result result{};
  per_process<DriverThread>().run([&] { result = function(args...); });
  return result;
}

template <auto Slot, typename Result, typename... Args>
void confine_slot(Result(CL_API_CALL*& slot)(Args...)) {
  if (slot != nullptr) slot = confined<Slot, Result, Args...>;
}

}  // namespace

bool has_confined_driver(const void* object) {
  for (const auto& entry : confined_drivers) {
    const void* confined = entry.load(std::memory_order_relaxed);
    if (confined == nullptr || object == nullptr) return false;
    if (confined == driver_of(object)) return true;
  }
  return false;
}

bool leave_to_caller(void (*work)(void*), void* data) noexcept try {
  if (left_to_caller != nullptr) left_to_caller->emplace_back(work, data);
  return left_to_caller != nullptr;
} catch (const std::bad_alloc&) {
  return false;
}

void confine_driver_of(cl_context context) {
  per_process<DriverThread>();  // So that no later call has to allocate.
  for (auto& entry : confined_drivers) {
    const void* known = nullptr;
    if (entry.compare_exchange_strong(known, driver_of(context)) || known == driver_of(context)) {
      return;
    }
  }
}

// Left out: platforms and devices, which do not change; the making of OpenGL objects, which needs
// the caller's GL context; and shared virtual memory and pipes, which no such driver has.
Driver with_confinement(Driver next) {
#define CLPULSE_CONFINE(name) confine_slot<&Driver::name>(next.name)
  CLPULSE_CONFINE(clRetainContext);
  CLPULSE_CONFINE(clReleaseContext);
  CLPULSE_CONFINE(clCreateCommandQueue);
  CLPULSE_CONFINE(clCreateCommandQueueWithProperties);
  CLPULSE_CONFINE(clRetainCommandQueue);
  CLPULSE_CONFINE(clReleaseCommandQueue);
  CLPULSE_CONFINE(clGetCommandQueueInfo);
  CLPULSE_CONFINE(clSetCommandQueueProperty);
  CLPULSE_CONFINE(clCreateBuffer);
  CLPULSE_CONFINE(clCreateSubBuffer);
  CLPULSE_CONFINE(clCreateImage);
  CLPULSE_CONFINE(clCreateImage2D);
  CLPULSE_CONFINE(clCreateImage3D);
  CLPULSE_CONFINE(clRetainMemObject);
  CLPULSE_CONFINE(clReleaseMemObject);
  CLPULSE_CONFINE(clGetMemObjectInfo);
  CLPULSE_CONFINE(clSetMemObjectDestructorCallback);
  CLPULSE_CONFINE(clCreateSampler);
  CLPULSE_CONFINE(clRetainSampler);
  CLPULSE_CONFINE(clReleaseSampler);
  CLPULSE_CONFINE(clCreateProgramWithSource);
  CLPULSE_CONFINE(clCreateProgramWithBinary);
  CLPULSE_CONFINE(clRetainProgram);
  CLPULSE_CONFINE(clReleaseProgram);
  CLPULSE_CONFINE(clBuildProgram);
  CLPULSE_CONFINE(clCompileProgram);
  CLPULSE_CONFINE(clLinkProgram);
  CLPULSE_CONFINE(clGetProgramInfo);
  CLPULSE_CONFINE(clCreateKernel);
  CLPULSE_CONFINE(clCreateKernelsInProgram);
  CLPULSE_CONFINE(clRetainKernel);
  CLPULSE_CONFINE(clReleaseKernel);
  CLPULSE_CONFINE(clSetKernelArg);
  CLPULSE_CONFINE(clGetKernelInfo);
  CLPULSE_CONFINE(clGetKernelWorkGroupInfo);
  CLPULSE_CONFINE(clWaitForEvents);
  CLPULSE_CONFINE(clGetEventInfo);
  CLPULSE_CONFINE(clRetainEvent);
  CLPULSE_CONFINE(clReleaseEvent);
  CLPULSE_CONFINE(clGetEventProfilingInfo);
  CLPULSE_CONFINE(clSetEventCallback);
  CLPULSE_CONFINE(clCreateUserEvent);
  CLPULSE_CONFINE(clSetUserEventStatus);
  CLPULSE_CONFINE(clFlush);
  CLPULSE_CONFINE(clFinish);
  CLPULSE_CONFINE(clEnqueueReadBuffer);
  CLPULSE_CONFINE(clEnqueueWriteBuffer);
  CLPULSE_CONFINE(clEnqueueCopyBuffer);
  CLPULSE_CONFINE(clEnqueueReadBufferRect);
  CLPULSE_CONFINE(clEnqueueWriteBufferRect);
  CLPULSE_CONFINE(clEnqueueCopyBufferRect);
  CLPULSE_CONFINE(clEnqueueFillBuffer);
  CLPULSE_CONFINE(clEnqueueReadImage);
  CLPULSE_CONFINE(clEnqueueWriteImage);
  CLPULSE_CONFINE(clEnqueueCopyImage);
  CLPULSE_CONFINE(clEnqueueFillImage);
  CLPULSE_CONFINE(clEnqueueCopyImageToBuffer);
  CLPULSE_CONFINE(clEnqueueCopyBufferToImage);
  CLPULSE_CONFINE(clEnqueueMapBuffer);
  CLPULSE_CONFINE(clEnqueueMapImage);
  CLPULSE_CONFINE(clEnqueueUnmapMemObject);
  CLPULSE_CONFINE(clEnqueueMigrateMemObjects);
  CLPULSE_CONFINE(clEnqueueNDRangeKernel);
  CLPULSE_CONFINE(clEnqueueTask);
  CLPULSE_CONFINE(clEnqueueNativeKernel);
  CLPULSE_CONFINE(clEnqueueMarker);
  CLPULSE_CONFINE(clEnqueueWaitForEvents);
  CLPULSE_CONFINE(clEnqueueBarrier);
  CLPULSE_CONFINE(clEnqueueMarkerWithWaitList);
  CLPULSE_CONFINE(clEnqueueBarrierWithWaitList);
  CLPULSE_CONFINE(clEnqueueAcquireGLObjects);
  CLPULSE_CONFINE(clEnqueueReleaseGLObjects);
#undef CLPULSE_CONFINE
  return next;
}

}  // namespace clpulse::layer
