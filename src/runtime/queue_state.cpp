#include "runtime/queue_state.hpp"

#include <algorithm>
#include <limits>

#include "runtime/backend.hpp"
#include "runtime/info.hpp"

namespace clpulse::runtime {
namespace {

constexpr std::uint64_t kOpenEnded = std::numeric_limits<std::uint64_t>::max();

// Never destroyed: exit handlers and completion threads may still release queues.
auto known_queues() {
  static auto* const known =
      new Guarded<std::unordered_map<cl_command_queue, std::weak_ptr<QueueState>>>;
  return known->lock();
}

cl_device_id device_of_queue(cl_command_queue queue) {
  cl_device_id device = nullptr;
  check(clGetCommandQueueInfo(queue, CL_QUEUE_DEVICE, sizeof device, &device, nullptr),
        "adopt the queue; pass one that was created and is not yet released");
  return device;
}

bool has_opencl_1_2(cl_device_id device) {
  const std::string version = info_text(clGetDeviceInfo, device, CL_DEVICE_VERSION);
  return !version.starts_with("OpenCL 1.0") && !version.starts_with("OpenCL 1.1");
}

}  // namespace

std::shared_ptr<QueueState> QueueState::of(cl_command_queue queue) {
  {
    const auto known = known_queues();
    if (const auto found = known->find(queue); found != known->end()) {
      if (auto state = found->second.lock()) return state;
    }
  }
  auto made = std::make_shared<QueueState>(queue);
  const auto known = known_queues();
  std::weak_ptr<QueueState>& entry = (*known)[queue];
  if (auto rival = entry.lock()) return rival;
  entry = made;
  return made;
}

QueueState::QueueState(cl_command_queue queue)
    : device_(device_of_queue(queue)),
      quirks_(backend::admit(device_)),
      properties_(
          info<cl_command_queue_properties>(clGetCommandQueueInfo, queue, CL_QUEUE_PROPERTIES)),
      since_1_2_(has_opencl_1_2(device_)),
      timeline_(profiling(), in_order()) {
  auto* context = info<cl_context>(clGetCommandQueueInfo, queue, CL_QUEUE_CONTEXT);
  check(clRetainContext(context), "retain the queue's context; check that it is valid");
  context_.reset(context);
  check(clRetainCommandQueue(queue), "retain the queue; check that it is valid");
  queue_.reset(queue);
}

QueueState::~QueueState() {
  if (info_of<cl_uint>(clGetCommandQueueInfo, get(), CL_QUEUE_REFERENCE_COUNT) == 1) {
    backend::forget(get());
  }
  const auto known = known_queues();
  const auto found = known->find(get());
  if (found != known->end() && found->second.expired()) known->erase(found);
}

Owned<cl_event> QueueState::enqueue_marker() {
  cl_event marker = nullptr;
  check(since_1_2_ ? clEnqueueMarkerWithWaitList(get(), 0, nullptr, &marker)
                   : clEnqueueMarker(get(), &marker),
        "enqueue a marker; after a failed command, make a new context");
  return Owned<cl_event>(marker);
}

Owned<cl_event> QueueState::enqueue_barrier(cl_event event) {
  constexpr std::string_view doing =
      "make the queue wait for an event; after a failed command, make a new context";
  if (!since_1_2_) {
    check(clEnqueueWaitForEvents(get(), 1, &event), doing);
    return enqueue_marker();
  }
  cl_event barrier = nullptr;
  check(clEnqueueBarrierWithWaitList(get(), 1, &event, &barrier), doing);
  return Owned<cl_event>(barrier);
}

Owned<cl_event> QueueState::enqueue_stamp(cl_event after) {
  constexpr cl_uint pattern = 0;
  // One for each queue, since drivers order the commands that write one buffer.
  cl_mem buffer = stamp_buffer_.lock()->get();
  if (buffer == nullptr) {
    cl_int error = CL_SUCCESS;
    Owned<cl_mem> made(
        clCreateBuffer(context(), CL_MEM_READ_WRITE, sizeof pattern, nullptr, &error));
    check(error, "allocate four bytes for a timed event; free some device memory");
    const auto shared = stamp_buffer_.lock();
    if (*shared == nullptr) shared->swap(made);
    buffer = shared->get();
  }
  cl_event fill = nullptr;
  check(clEnqueueFillBuffer(get(), buffer, &pattern, sizeof pattern, 0, sizeof pattern,
                            after != nullptr ? 1 : 0, after != nullptr ? &after : nullptr, &fill),
        "record a timed event; after a failed command, make a new context");
  return Owned<cl_event>(fill);
}

void QueueState::fail_from(std::uint64_t place, cl_int status) {
  failed_spans_.lock()->push_back({place, kOpenEnded, status});
}

bool QueueState::may_overrule(std::uint64_t place) {
  return closed_gates != 0 ||
         std::ranges::any_of(*failed_spans_.lock(),
                             [&](const FailedSpan& span) { return span.holds(place); });
}

cl_int QueueState::verdict(std::uint64_t place, cl_int status) {
  const auto spans = failed_spans_.lock();
  for (FailedSpan& span : *spans) {
    if (!span.holds(place)) continue;
    if (span.end == kOpenEnded) span.end = places_;
    status = span.status;
  }
  return status;
}

}  // namespace clpulse::runtime
