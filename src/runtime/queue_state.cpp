#include "runtime/queue_state.hpp"

#include <algorithm>
#include <limits>
#include <unordered_map>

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

std::shared_ptr<QueueState> QueueState::find(cl_command_queue queue) {
  const auto known = known_queues();
  const auto found = known->find(queue);
  return found != known->end() ? found->second.lock() : nullptr;
}

std::shared_ptr<QueueState> QueueState::of(cl_command_queue queue) {
  if (auto state = find(queue)) return state;
  auto made = std::make_shared<QueueState>(queue);
  const auto known = known_queues();
  std::weak_ptr<QueueState>& entry = (*known)[queue];
  if (auto rival = entry.lock()) return rival;
  entry = made;
  return made;
}

QueueState::QueueState(cl_command_queue queue)
    : device_(device_of_queue(queue)),
      limits_(admit(device_)),
      properties_(
          info<cl_command_queue_properties>(clGetCommandQueueInfo, queue, CL_QUEUE_PROPERTIES)),
      has_stamps_((properties_ & CL_QUEUE_PROFILING_ENABLE) != 0 && has_opencl_1_2(device_)) {
  auto* context = info<cl_context>(clGetCommandQueueInfo, queue, CL_QUEUE_CONTEXT);
  check(clRetainContext(context), "retain the queue's context; check that it is valid");
  context_.reset(context);
  check(clRetainCommandQueue(queue), "retain the queue; check that it is valid");
  queue_.reset(queue);
  check(service().hold_queue(queue, &record_), "adopt the queue; pass one that the host can use");
}

QueueState::~QueueState() {
  service().drop_queue(record_);
  const auto known = known_queues();
  const auto found = known->find(get());
  if (found != known->end() && found->second.expired()) known->erase(found);
}

clpulse_held QueueState::enqueue(cl_command_type type, cl_event after, cl_mem buffer,
                                 const char* doing) {
  clpulse_held held{};
  if (const cl_int error = service().enqueue(record_, type, after, buffer, &held)) {
    check(error, std::string(doing) + "; after a failed command, make a new context");
  }
  return held;
}

clpulse_held QueueState::enqueue_marker() {
  return enqueue(CL_COMMAND_MARKER, nullptr, nullptr, "enqueue a marker");
}

clpulse_held QueueState::enqueue_barrier(cl_event event) {
  return enqueue(CL_COMMAND_BARRIER, event, nullptr, "make the queue wait for an event");
}

clpulse_held QueueState::enqueue_stamp(cl_event after) {
  // One for each queue, since drivers order the commands that write one buffer.
  cl_mem buffer = stamp_buffer_.lock()->get();
  if (buffer == nullptr) {
    cl_int error = CL_SUCCESS;
    Owned<cl_mem> made(
        clCreateBuffer(context(), CL_MEM_READ_WRITE, sizeof(cl_uint), nullptr, &error));
    check(error, "allocate four bytes for a timed event; free some device memory");
    const auto shared = stamp_buffer_.lock();
    if (*shared == nullptr) shared->swap(made);
    buffer = shared->get();
  }
  return enqueue(CL_COMMAND_FILL_BUFFER, after, buffer, "record a timed event");
}

void QueueState::note_position(std::uint64_t position) {
  for (std::uint64_t known = newest_;
       known < position && !newest_.compare_exchange_weak(known, position);) {
  }
}

void QueueState::fail_from(std::uint64_t position, cl_int status) {
  failed_spans_.lock()->push_back({position, kOpenEnded, status});
}

bool QueueState::may_overrule(std::uint64_t position) {
  return closed_barriers != 0 ||
         std::ranges::any_of(*failed_spans_.lock(),
                             [&](const FailedSpan& span) { return span.holds(position); });
}

cl_int QueueState::verdict(std::uint64_t position, cl_int status) {
  const auto spans = failed_spans_.lock();
  for (FailedSpan& span : *spans) {
    if (!span.holds(position)) continue;
    if (span.last == kOpenEnded) span.last = newest_;
    status = span.status;
  }
  return status;
}

}  // namespace clpulse::runtime
