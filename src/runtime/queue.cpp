#include "clpulse/queue.hpp"

#include <vector>

#include "common/info.hpp"
#include "runtime/access.hpp"
#include "runtime/backend.hpp"
#include "runtime/failure.hpp"
#include "runtime/host_barrier.hpp"
#include "runtime/info.hpp"
#include "runtime/sleep.hpp"

namespace clpulse {
namespace {

// How long `query` gives a marker to pass through an idle queue. A CPU device shares its cores
// with the host, so a marker that it has accepted may have to wait for one.
constexpr std::chrono::milliseconds kProbeTime{2};
constexpr std::chrono::milliseconds kCpuProbeTime{50};

thread_local const Queue* guarded_queue = nullptr;

Queue queue_in_new_context(cl_platform_id platform, cl_device_id device) {
  runtime::admit(device);
  const cl_context_properties properties[] = {CL_CONTEXT_PLATFORM,
                                              reinterpret_cast<cl_context_properties>(platform), 0};
  cl_int error = CL_SUCCESS;
  const runtime::Owned<cl_context> context(
      clCreateContext(properties, 1, &device, nullptr, nullptr, &error));
  runtime::check(error, "create a context on any device; `clpulse doctor` checks the drivers");
  return {context.get(), device};
}

Queue queue_on_first_usable_device() {
  std::exception_ptr first_refusal;
  for (cl_platform_id platform : handles_from<cl_platform_id>(clGetPlatformIDs)) {
    for (cl_device_id device :
         handles_from<cl_device_id>(clGetDeviceIDs, platform, CL_DEVICE_TYPE_ALL)) {
      try {
        return queue_in_new_context(platform, device);
      } catch (const Error&) {
        if (!first_refusal) first_refusal = std::current_exception();
      }
    }
  }
  if (first_refusal) std::rethrow_exception(first_refusal);
  throw Error(CL_DEVICE_NOT_FOUND,
              "there is no OpenCL device; install a driver, such as the package pocl-opencl-icd");
}

}  // namespace

Queue::Queue(Ref<cl_command_queue> queue) : state_(runtime::QueueState::of(queue.get())) {}

Queue::Queue(Ref<cl_context> context, Ref<cl_device_id> device, const QueueOptions& options) {
  const cl_command_queue_properties properties =
      (options.profiling ? CL_QUEUE_PROFILING_ENABLE : 0) |
      (options.out_of_order ? CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE : 0);
  cl_int error = CL_SUCCESS;
  const runtime::Owned<cl_command_queue> queue(
      clCreateCommandQueue(context.get(), device.get(), properties, &error));
  runtime::check(error,
                 "create a queue; check that the device is the context's and supports the options");
  state_ = runtime::QueueState::of(queue.get());
}

Queue::Queue(const QueueOptions& options)
    : Queue(current().context(), current().device(), options) {}

Queue::Queue() : Queue(QueueOptions{}) {}

const Queue& runtime::default_queue() {
  // Never destroyed, so that exit handlers can use it.
  static const auto* const queue = new Queue(queue_on_first_usable_device());
  return *queue;
}

Queue Queue::current() {
  return guarded_queue != nullptr ? *guarded_queue : runtime::default_queue();
}

cl_command_queue Queue::get() const noexcept { return state_->get(); }
cl_context Queue::context() const noexcept { return state_->context(); }
cl_device_id Queue::device() const noexcept { return state_->device(); }

Event Queue::record_event(Event event) const {
  event.record(*this);
  return event;
}

void Queue::wait_event(const Event& event) const { runtime::Access::hold_back(state_, event); }

void Queue::wait_event(const Command& command) const {
  runtime::hold_back(state_, *runtime::Access::pending(command));
}

void Queue::enqueue_host_function(std::function<void()> function) const {
  if (!function) {
    throw Error(CL_INVALID_VALUE, "the host function is empty; pass one that can be called");
  }
  runtime::run_in_queue_order(state_, std::move(function));
}

bool Queue::query() const {
  // While the last marker is pending there is no need for another, so they do not pile up.
  const auto last = state_->probe.lock()->lock();
  if (last && !runtime::completed(last->poll())) return false;

  const auto probe = runtime::Pending::marker(state_);
  *state_->probe.lock() = probe;
  if (!runtime::sleep_until_ended(*probe, {kProbeTime}) && probe->poll() < CL_QUEUED &&
      (info_of<cl_device_type>(clGetDeviceInfo, device(), CL_DEVICE_TYPE) & CL_DEVICE_TYPE_CPU)) {
    runtime::sleep_until_ended(*probe, {kCpuProbeTime});
  }
  return runtime::completed(probe->known_status());
}

void Queue::synchronize() const {
  // clFinish alone would not tell of a failure.
  const std::uint32_t began = runtime::service().now();
  const auto marker = runtime::Pending::marker(state_);
  const cl_int status = marker->spin();
  marker->drain(began, true);
  runtime::completed(status);
}

QueueGuard::QueueGuard(const Queue& queue) noexcept
    : queue_(queue), previous_(std::exchange(guarded_queue, &queue_)) {}

QueueGuard::~QueueGuard() { guarded_queue = previous_; }

}  // namespace clpulse
