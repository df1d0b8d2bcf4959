#include "clpulse/event.hpp"

#include <unistd.h>

#include <utility>

#include "os/message.hpp"
#include "runtime/access.hpp"
#include "runtime/backend.hpp"
#include "runtime/failure.hpp"
#include "runtime/host_barrier.hpp"
#include "runtime/shared_event.hpp"
#include "runtime/sleep.hpp"

namespace clpulse {

namespace runtime {

// What one record captured. As it is made, nothing.
struct Capture {
  /// Null if another process recorded it.
  std::shared_ptr<runtime::Pending> local;
  /// Of an interprocess event.
  runtime::SharedEvent::Serial serial = 0;
  pid_t process = 0;
  /// Of a timed event.
  Instant enqueued;
  /// Counts this process's records of the event, as they begin.
  std::uint64_t turn = 0;
};

}  // namespace runtime

using runtime::Capture;

namespace {

using Milliseconds = std::chrono::duration<double, std::milli>;

// Drivers stamp markers early or not at all, and what ran ahead of one cannot be seen from here.
std::shared_ptr<runtime::Pending> enqueue_timed(const std::shared_ptr<runtime::QueueState>& queue) {
  if (!queue->has_stamps()) return runtime::Pending::marker(queue);
  const auto ahead = queue->in_order() ? nullptr : runtime::Pending::marker(queue);
  return std::make_shared<runtime::Pending>(queue->enqueue_stamp(ahead ? ahead->event() : nullptr),
                                            queue);
}

std::optional<cl_ulong> device_time(const runtime::Pending& stamp) {
  if (!stamp.queue()->has_stamps()) return std::nullopt;
  const Timestamps times = stamp.timestamps();
  return times.source < TimeSource::host ? std::optional(times.ended) : std::nullopt;
}

Elapsed time_between(const Capture& from, const Capture& to) {
  const std::optional<cl_ulong> start = device_time(*from.local);
  const std::optional<cl_ulong> end = device_time(*to.local);
  if (start && end && (*start != *end || from.local == to.local)) {
    // Each stamp was made between its enqueue and the sight of its end. A clock that says otherwise
    // has wrapped, stopped, or counts in other units.
    const Milliseconds span = std::chrono::nanoseconds(static_cast<std::int64_t>(*end - *start));
    const Milliseconds slack = Milliseconds(1) + std::chrono::abs(span) / 10;
    if (span + slack >= to.enqueued - from.local->seen() &&
        span - slack <= to.local->seen() - from.enqueued) {
      return {span.count(), TimeSource::driver};
    }
  }
  return {Milliseconds(to.local->seen() - from.local->seen()).count(), TimeSource::host};
}

}  // namespace

struct Event::Impl {
  EventOptions options;
  std::shared_ptr<runtime::SharedEvent> shared;
  Guarded<Capture> last_recorded;
  std::atomic<std::uint64_t> turns = 0;
  bool is_snapshot = false;

  Capture capture() {
    const auto last = last_recorded.lock();
    if (!shared || is_snapshot) return *last;
    const runtime::SharedEvent::Serial latest = shared->latest();
    // Our own record is of no use in the child of a fork.
    return latest == last->serial && last->process == getpid() ? *last : Capture{.serial = latest};
  }

  cl_int poll(const Capture& capture) const {
    if (capture.local) return published(capture, capture.local->poll());
    return shared ? shared->status(capture.serial) : CL_COMPLETE;
  }

  cl_int wait(const Capture& capture) const {
    if (!capture.local) return shared ? shared->wait(capture.serial) : CL_COMPLETE;
    if (options.blocking) runtime::sleep_until_ended(*capture.local);
    return published(capture, capture.local->spin());
  }

  cl_int wait_for(const Capture& capture, Timeout timeout) const {
    if (!capture.local) return shared ? shared->wait(capture.serial, timeout) : CL_COMPLETE;
    const Instant began = steady_now();
    if (!options.blocking) capture.local->spin_for(timeout);
    if (!capture.local->ended())
      runtime::sleep_until_ended(*capture.local, {timeout - (steady_now() - began)});
    return published(capture, capture.local->known_status());
  }

  // The completion thread does this too, but the process could end before it gets to it.
  cl_int published(const Capture& capture, cl_int status) const {
    if (shared && status <= CL_COMPLETE) shared->end_record(capture.serial, status);
    return status;
  }
};

Event::Event() : Event(EventOptions{}) {}

Event::Event(const EventOptions& options) : impl_(std::make_shared<Impl>()) {
  if (options.enable_timing && options.interprocess) {
    throw InterprocessTimingError(
        CL_INVALID_VALUE, "an interprocess event cannot be timed; record a second event for that");
  }
  impl_->options = options;
  if (options.interprocess)
    impl_->shared = std::make_shared<runtime::SharedEvent>(options.blocking);
}

Event Event::from_ipc_handle(const IpcHandle& handle) {
  Event event;
  event.impl_->shared = std::make_shared<runtime::SharedEvent>(handle);
  event.impl_->options = {.blocking = event.impl_->shared->blocking(), .interprocess = true};
  return event;
}

IpcHandle Event::ipc_handle() const {
  if (impl_->shared) return impl_->shared->handle();
  throw HandleError(CL_INVALID_OPERATION,
                    "this event has no handle; make it an interprocess event");
}

void Event::record() { record(Queue::current()); }

void Event::record(const Queue& queue) {
  const auto& state = runtime::Access::state(queue);
  const EventOptions& options = impl_->options;
  if (impl_->is_snapshot) throw Error(CL_INVALID_OPERATION, "a snapshot cannot be recorded");
  Capture capture{.turn = ++impl_->turns};
  if (options.enable_timing) {
    capture.enqueued = steady_now();
    capture.local = enqueue_timed(state);
    // The host's clock may be needed, and then this must not wait to end with later commands.
    capture.local->flush();
  } else {
    capture.local = runtime::Pending::marker(state);
  }
  // Now rather than in the wait, because the engine is quickest with commands in their order.
  if (options.enable_timing || options.blocking || options.interprocess) capture.local->follow();

  auto last = impl_->last_recorded.lock();
  if (last->turn > capture.turn) return;  // Another thread's record began later, and stands.
  if (impl_->shared) {
    capture.serial = impl_->shared->begin_record();
    capture.process = getpid();
  }
  const Capture replaced = std::exchange(*last, capture);
  last.unlock();
  if (impl_->shared) {
    capture.local->listen([shared = impl_->shared, serial = capture.serial](cl_int status) {
      shared->end_record(serial, status);
    });
  }
}

bool Event::query() const { return runtime::completed(impl_->poll(impl_->capture())); }

void Event::synchronize() const {
  const Capture capture = impl_->capture();
  const std::uint32_t began = capture.local ? runtime::service().now() : 0;
  const cl_int status = impl_->wait(capture);
  if (capture.local) capture.local->drain(began, true);
  runtime::completed(status);
}

bool Event::wait_for(Timeout timeout) const {
  const Capture capture = impl_->capture();
  const std::uint32_t began = capture.local ? runtime::service().now() : 0;
  const cl_int status = impl_->wait_for(capture, timeout);
  if (capture.local && status <= CL_COMPLETE) capture.local->drain(began, true);
  return runtime::completed(status);
}

Elapsed Event::elapsed(const Event& end) const {
  if (!impl_->options.enable_timing || !end.impl_->options.enable_timing) {
    throw TimingDisabledError(CL_PROFILING_INFO_NOT_AVAILABLE,
                              "timing is switched off for an event; make both with enable_timing");
  }
  const Capture from = impl_->capture();
  const Capture to = end.impl_->capture();
  if (!from.local || !to.local) {
    throw NotRecordedError(CL_INVALID_EVENT,
                           std::string(from.local ? "the end" : "the start") +
                               " event was never recorded; call record() on both first");
  }
  if (from.local->queue()->device() != to.local->queue()->device()) {
    throw DeviceMismatchError(CL_INVALID_DEVICE,
                              "the events were recorded on different devices, whose clocks cannot "
                              "be compared; record both on queues of one device");
  }
  const std::uint32_t began = runtime::service().now();
  // Both are followed, so the earlier is seen on time whichever is waited for first.
  const cl_int from_status = impl_->wait(from);
  const cl_int to_status = end.impl_->wait(to);
  from.local->drain(began, true);
  to.local->drain(began, true);
  runtime::completed(from_status);
  runtime::completed(to_status);
  return time_between(from, to);
}

double Event::elapsed_time(const Event& end) const {
  const Elapsed result = elapsed(end);
  static std::atomic<bool> said = false;
  if (result.source == TimeSource::host && !said.exchange(true)) {
    say("elapsed_time is using the completion thread's clock, which is less exact than a "
        "device's: the queue lacks CL_QUEUE_PROFILING_ENABLE, or the driver's times are unusable");
  }
  return result.milliseconds;
}

Event runtime::Access::snapshot(const Event& event) {
  Event copy;
  copy.impl_->options = event.impl_->options;
  copy.impl_->shared = event.impl_->shared;
  copy.impl_->is_snapshot = true;
  const Capture capture = event.impl_->capture();
  *copy.impl_->last_recorded.lock() = capture;
  return copy;
}

void runtime::Access::listen(const Event& event, Pending::Listener listener) {
  const Capture capture = event.impl_->capture();
  if (const cl_int status = event.impl_->poll(capture); status <= CL_COMPLETE) {
    listener(status);
  } else if (capture.local) {
    capture.local->listen(std::move(listener));
  } else {
    event.impl_->shared->listen(capture.serial, std::move(listener));
  }
}

void runtime::Access::hold_back(const std::shared_ptr<QueueState>& queue, const Event& event) {
  Event::Impl& impl = *event.impl_;
  // Also when no barrier is needed this time, so that a program does not work only by luck.
  if (impl.shared) require_host_barriers(*queue);
  const Capture capture = impl.capture();
  if (capture.local) return runtime::hold_back(queue, *capture.local);
  if (completed(impl.poll(capture))) return;
  impl.shared->listen(capture.serial, [barrier = std::make_shared<HostBarrier>(queue)](
                                          cl_int status) { barrier->open(status); });
}

}  // namespace clpulse
