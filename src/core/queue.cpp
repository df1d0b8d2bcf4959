#include "core/queue.hpp"

#include <algorithm>
#include <thread>

#include "common/invariant.hpp"
#include "core/clock_probe.hpp"
#include "core/model.hpp"

namespace clpulse::core {
namespace {

Queue* find_in_table(Locked& state, cl_command_queue handle) {
  const auto found = tables(state).queues.find(handle);
  return found != tables(state).queues.end() ? found->second : nullptr;
}

void remove_from_table(Locked& state, const Queue& queue) {
  if (find_in_table(state, queue.handle) == &queue) tables(state).queues.erase(queue.handle);
}

std::unique_ptr<Queue> new_queue(cl_command_queue handle, cl_context context, Device* device) {
  auto queue = std::make_unique<Queue>(handle, *driver_of(context).driver, device);
  queue->ordered = true;
  queue->driver.prepare(*queue);
  queue->plain = queue->passes_workarounds;
  return queue;
}

std::unique_ptr<Queue> ask_driver_about(cl_command_queue handle) {
  const auto query = cl().clGetCommandQueueInfo;
  auto* device =
      handle != nullptr ? info_of<cl_device_id>(query, handle, CL_QUEUE_DEVICE) : nullptr;
  if (device == nullptr) return nullptr;
  const auto properties = info_of<cl_command_queue_properties>(query, handle, CL_QUEUE_PROPERTIES);
  if ((properties & CL_QUEUE_ON_DEVICE) != 0) return nullptr;
  auto* context = info_of<cl_context>(query, handle, CL_QUEUE_CONTEXT);
  std::unique_ptr<Queue> queue = new_queue(handle, context, &device_for(device));
  queue->ordered = (properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) == 0;
  queue->profiling = (properties & CL_QUEUE_PROFILING_ENABLE) != 0;
  queue->has_handle = true;
  if (queue->profiling) probe_clock(queue->device.load()->clock, context, device);
  return queue;
}

QueueRef enter_in_table(Locked& state, std::unique_ptr<Queue> queue) {
  tables(state).queues[queue->handle] = queue.get();
  return QueueRef::take_over(queue.release());
}

cl_int stop_using_handle(Locked& state, Queue& queue) {
  CLPULSE_INVARIANT(queue.handle_users != 0 && queue.usable());
  if (--queue.handle_users != 0 || queue.keeps_handle) return CL_SUCCESS;
  queue.has_handle = false;
  state.unlock();
  const cl_int error = queue.driver.release_last(queue.handle);
  state.lock();
  return error;
}

// On some drivers the last release waits for the queue's work, so it must not be left to the
// poller. The flush may be this thread's own, if the driver called the program from it.
void await_flushes(Locked& state, const Queue& queue) {
  using namespace std::chrono_literals;
  if (queue.flushes_under_way == 0 || queue.keeps_handle) return;
  const os::NoCancellation no_cancellation;
  for (const Instant deadline = steady_now() + 1s;
       queue.flushes_under_way != 0 && steady_now() < deadline; state.lock()) {
    state.unlock();
    std::this_thread::sleep_for(20us);
  }
}

}  // namespace

Queue* program_queue(cl_command_queue handle) {
  if (Queue* cached = os::per_process<Model>().queue_cache.find(handle)) return cached;
  Locked state = lock();
  Queue* queue = find_in_table(state, handle);
  return queue != nullptr && queue->program_references != 0 ? queue : nullptr;
}

QueueRef find_queue(cl_command_queue handle) {
  Locked state = lock();
  Queue* queue = find_in_table(state, handle);
  return queue != nullptr ? QueueRef(state, *queue) : QueueRef();
}

QueueRef hold_queue(cl_command_queue handle) {
  poller::this_thread().is_client = true;
  if (QueueRef known = find_queue(handle); known && known->usable()) return known;
  std::unique_ptr<Queue> made = ask_driver_about(handle);
  if (made == nullptr || cl().clRetainCommandQueue(handle) != CL_SUCCESS) return {};
  std::unique_ptr<_cl_command_queue, decltype(cl().clReleaseCommandQueue)> retained(
      handle, cl().clReleaseCommandQueue);
  Locked state = lock();
  Queue* known = find_in_table(state, handle);
  if (known != nullptr && known->usable()) return {state, *known};
  // A stand-in becomes the real record, so that its commands' callbacks keep their order.
  const bool take_over = known != nullptr && made->ordered && &known->driver == &made->driver;
  if (take_over) {
    known->device = made->device.load();
    known->profiling = made->profiling.load();
  }
  QueueRef queue = take_over ? QueueRef(state, *known) : enter_in_table(state, std::move(made));
  queue->has_handle = queue->keeps_handle = true;
  std::ignore = retained.release();
  return queue;
}

QueueRef stand_in_queue(cl_command_queue handle, cl_context context) {
  std::unique_ptr<Queue> made = new_queue(handle, context, first_device_of(context));
  made->profiling = true;  // The driver will say if it is not.
  Locked state = lock();
  Queue* known = find_in_table(state, handle);
  return known != nullptr ? QueueRef(state, *known) : enter_in_table(state, std::move(made));
}

Queue* add_program_queue(cl_command_queue handle) {
  std::unique_ptr<Queue> queue = ask_driver_about(handle);
  if (queue == nullptr) return nullptr;
  queue->program_references = queue->handle_users = 1;
  if (queue->profiling || !observers().empty()) queue->plain = false;
  Locked state = lock();
  queue->number = ++tables(state).queues_made;
  Queue* entered = enter_in_table(state, std::move(queue)).give_away();
  os::per_process<Model>().queue_cache.insert(handle, *entered);
  return entered;
}

cl_int retain_queue(cl_command_queue handle) {
  const cl_int error = cl().clRetainCommandQueue(handle);
  Locked state = lock();
  Queue* queue = error == CL_SUCCESS ? find_in_table(state, handle) : nullptr;
  if (queue != nullptr && queue->program_references != 0) ++queue->program_references;
  return error;
}

cl_int release_queue(cl_command_queue handle) {
  const QueueRef queue = find_queue(handle);
  if (!queue || !queue->usable()) return cl().clReleaseCommandQueue(handle);
  // A release flushes, but some drivers see to that only at the very last, which we may put off.
  // A wait counts as a flush, although on a serialized driver it may not have been one.
  flush_as_program(*queue, queue->serialized || queue->flushed.load() != queue->newest.load());
  Locked state = lock();
  const bool is_last = queue->program_references == 1;
  if (queue->program_references != 0) --queue->program_references;
  if (!is_last) {
    state.unlock();
    return cl().clReleaseCommandQueue(handle);
  }
  remove_from_table(state, *queue);
  os::per_process<Model>().queue_cache.erase(handle);
  --queue->references;
  state.unlock();
  forget_last_work(*queue);
  queue->driver.released(*queue);
  state.lock();
  await_flushes(state, *queue);
  return stop_using_handle(state, *queue);
}

void release(Locked& state, Queue& queue) {
  CLPULSE_INVARIANT(queue.references != 0);
  if (--queue.references != 0) return;
  CLPULSE_INVARIANT(queue.program_references == 0 && queue.handle_users == 0 && !queue.last_work);
  remove_from_table(state, queue);
  cl_command_queue handle = queue.usable() ? queue.handle : nullptr;
  Driver& driver = queue.driver;
  queue.blockers.clear();
  poller::Ledger::destroy(queue);
  if (handle == nullptr) return;
  state.unlock();
  driver.release_last(handle);
  state.lock();
}

HandleUse::HandleUse(Queue& queue) : queue_(queue) {
  const Locked state = lock();
  counted_ = queue.usable();
  if (counted_) ++queue.handle_users;
}

HandleUse::~HandleUse() {
  Locked state = lock();
  if (counted_) stop_using_handle(state, queue_);
}

cl_int flush(Locked& state, Queue& queue, bool itself) {
  const os::NoCancellation no_cancellation;
  CLPULSE_INVARIANT(queue.references != 0);
  ++queue.references;  // A callback may release the queue while the lock is dropped.
  while (!queue.upstream.empty()) {
    // One that is no longer known was flushed when it was released.
    Queue* other = find_in_table(state, queue.upstream.extract(queue.upstream.begin()).value());
    if (other != nullptr) flush(state, *other, true);
  }
  queue.has_upstream = false;
  cl_int error = CL_SUCCESS;
  if (itself && queue.usable()) {
    ++queue.handle_users;
    ++queue.flushes_under_way;
    state.unlock();
    error = queue.driver.flush(queue);
    state.lock();
    --queue.flushes_under_way;
    stop_using_handle(state, queue);
  }
  release(state, queue);
  return error;
}

cl_int flush_as_program(Queue& queue, bool itself) {
  if (queue.handle == nullptr) return CL_SUCCESS;
  const Position newest = queue.newest.load(std::memory_order_relaxed);
  for (Position known = queue.flushed.load(std::memory_order_relaxed); known < newest;) {
    if (queue.flushed.compare_exchange_weak(known, newest, std::memory_order_relaxed)) break;
  }
  for (Observer* observer : observers()) observer->flushed(queue);
  if (!itself && !queue.has_upstream) return CL_SUCCESS;
  Locked state = lock();
  return flush(state, queue, itself);
}

void flush_for_polls(Locked& state, Queue& queue) {
  queue.flushed_for_polls = queue.newest;
  flush(state, queue, true);
}

void forget_last_work(Queue& queue) {
  Locked state = lock();
  queue.last_work.reset(state);
}

void for_each_pending(Locked& /*state*/, const Queue& queue, FunctionRef<void(Command&)> visit) {
  for (const List<poller::Watch>* list : {&queue.pending, &queue.hot}) {
    for (poller::Watch& watch : *list) visit(static_cast<Command&>(watch));
  }
}

}  // namespace clpulse::core
