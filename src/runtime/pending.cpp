#include "runtime/pending.hpp"

#include <array>
#include <thread>
#include <utility>

#include "runtime/info.hpp"

namespace clpulse::runtime {
namespace {

// Beyond this a wake-up costs little by comparison, and a CPU device needs the core.
constexpr Duration kLongestSpin = std::chrono::microseconds(200);

constexpr std::string_view kOutOfResources =
    "follow an event; the process may be out of threads or memory";

// A query that fails counts as a failure with that code.
cl_int query_status(cl_event event) {
  cl_int status = CL_QUEUED;
  const cl_int error =
      clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, nullptr);
  return error == CL_SUCCESS ? status : error;
}

constexpr std::size_t kKinds = 64;

// In order of first use. The last index is shared by all that come after.
std::size_t index_of(const std::type_info& kind) {
  static std::array<std::atomic<const std::type_info*>, kKinds - 1> known;
  for (std::size_t index = 0; index < known.size(); ++index) {
    const std::type_info* owner = known[index];
    if (owner == nullptr) known[index].compare_exchange_strong(owner, &kind);
    if (owner == nullptr || owner == &kind) return index;
  }
  return known.size();
}

}  // namespace

Pending::Pending(const clpulse_held& held, std::shared_ptr<QueueState> queue, bool is_user_event)
    : held_(held), queue_(std::move(queue)), is_user_event_(is_user_event) {
  if (queue_) queue_->note_position(held.position);
}

std::shared_ptr<Pending> Pending::adopt(cl_event event) {
  constexpr std::string_view kAdopting =
      "adopt the event; pass one from a call that succeeded, and is not yet released";
  cl_command_queue handle = nullptr;
  check(clGetEventInfo(event, CL_EVENT_COMMAND_QUEUE, sizeof handle, &handle, nullptr), kAdopting);
  // The event may have outlived its queue, so the handle is only compared.
  std::shared_ptr<QueueState> queue = QueueState::find(handle);
  if (!queue) {
    auto* context = info<cl_context>(clGetEventInfo, event, CL_EVENT_CONTEXT);
    admit(info_list<cl_device_id>(clGetContextInfo, context, CL_CONTEXT_DEVICES).at(0));
  }
  clpulse_held held{};
  check(service().adopt(event, &held), kAdopting);
  return std::make_shared<Pending>(held, std::move(queue), handle == nullptr);
}

std::shared_ptr<Pending> Pending::marker(const std::shared_ptr<QueueState>& queue) {
  return std::make_shared<Pending>(queue->enqueue_marker(), queue);
}

std::shared_ptr<Pending> Pending::user_event(cl_context context) {
  clpulse_held held{};
  check(service().create_user_event(context, &held),
        "create a user event; the process may be out of memory");
  return std::make_shared<Pending>(held, nullptr, true);
}

void Pending::flush() {
  if (flushed_) return;
  service().flush(held_.record);
  flushed_ = true;
}

cl_int Pending::poll() {
  if (ended()) return known_status();
  flush();
  cl_int status = query_status(event());
  if (status > CL_COMPLETE) return status;
  // A polled status is no synchronization point: only the driver's own wait makes results visible.
  if (const cl_int error =
          status == CL_COMPLETE ? service().wait(held_.record, CL_TRUE) : CL_SUCCESS) {
    status = query_status(event());
    if (status >= 0) status = error;
  }
  settle(status);
  return known_status();
}

cl_int Pending::spin() {
  if (ended()) return known_status();
  const Instant give_up = steady_now() + kLongestSpin;
  while (poll() > CL_COMPLETE) {
    // Some drivers return from this wait too soon, so the status has the last word.
    const cl_int error =
        steady_now() < give_up ? CL_SUCCESS : service().wait(held_.record, CL_FALSE);
    if (error != CL_SUCCESS && poll() > CL_COMPLETE) settle(error);
    std::this_thread::yield();
  }
  return known_status();
}

void Pending::spin_for(Timeout timeout) {
  const Instant began = steady_now();
  const Timeout most = std::min<Timeout>(timeout, kLongestSpin);
  while (poll() > CL_COMPLETE && steady_now() - began < most) std::this_thread::yield();
}

void Pending::settle(cl_int status) {
  if (ended()) return;
  std::map<ListenerId, Listener> listeners;
  {
    const auto shared = shared_.lock();
    if (ended()) return;
    if (queue_) status = queue_->verdict(position(), status);
    shared->seen = steady_now();
    listeners.swap(shared->listeners);
    status_.store(status, std::memory_order_release);
  }
  for (const auto& [id, listener] : listeners) listener(status);
}

void Pending::follow() const {
  check(service().follow(held_.record, nullptr, nullptr), kOutOfResources);
}

Pending::ListenerId Pending::listen(Listener listener) {
  if (!ended() && !std::exchange(shared_.lock()->told_by_poller, true)) {
    auto self = std::make_unique<std::shared_ptr<Pending>>(shared_from_this());
    const auto tell = [](void* data, cl_int status) {
      (*decltype(self)(static_cast<std::shared_ptr<Pending>*>(data)))->settle(status);
    };
    const cl_int error = service().follow(held_.record, tell, self.get());
    if (error != CL_SUCCESS) shared_.lock()->told_by_poller = false;
    check(error, kOutOfResources);
    std::ignore = self.release();
  }
  auto shared = shared_.lock();
  const ListenerId id = shared->next_id++;
  if (ended()) {
    shared.unlock();
    listener(known_status());
  } else {
    shared->listeners.emplace(id, std::move(listener));
  }
  return id;
}

void Pending::unlisten(ListenerId id) { shared_.lock()->listeners.erase(id); }

struct Pending::Job {
  std::shared_ptr<Pending> self;
  std::function<void(cl_int)> callback;
};

template <std::size_t Kind>
void CL_CALLBACK Pending::run_job(cl_event /*event*/, cl_int status, void* data) {
  const std::unique_ptr<Job> job(static_cast<Job*>(data));
  job->self->settle(status);
  job->callback(job->self->known_status());
}

void Pending::call_back(const std::type_info& kind, std::function<void(cl_int)> callback) {
  // The core tells callbacks apart by their C function, so each kind gets one of its own.
  static constexpr auto kFunctions = []<std::size_t... Kinds>(std::index_sequence<Kinds...>) {
    return std::array{&run_job<Kinds>...};
  }(std::make_index_sequence<kKinds>());
  auto job = std::make_unique<Job>(Job{shared_from_this(), std::move(callback)});
  check(service().call_back(held_.record, kFunctions[index_of(kind)], job.get()),
        "register a callback; the process may be out of threads or memory");
  std::ignore = job.release();
}

void Pending::drain(std::uint32_t began, bool and_earlier) const {
  service().drain(held_.record, began, and_earlier ? CL_TRUE : CL_FALSE);
}

clpulse_times Pending::times() const {
  clpulse_times times{};
  check(service().times(held_.record, &times), kOutOfResources);
  return times;
}

Timestamps Pending::timestamps() const {
  const clpulse_times found = times();
  return {found.queued, found.submitted, found.started, found.ended,
          static_cast<TimeSource>(found.source)};
}

Instant Pending::seen() {
  const Instant by_poller{Duration(times().seen_at)};
  const Instant here = shared_.lock()->seen;
  return by_poller != kAtOnce ? std::min(by_poller, here) : here;
}

}  // namespace clpulse::runtime
