#include "simulate/gpu_model.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <ranges>
#include <thread>
#include <utility>

#include "os/thread.hpp"

namespace clpulse::simulate::gpu {
namespace {

thread_local Call* locking_call = nullptr;

bool is_copy(cl_command_type type) { return type == CL_COMMAND_COPY_BUFFER; }

void release_memory(Command& command) {
  if (command.memory.empty()) return;
  Call::outside([memory = std::exchange(command.memory, {})] {
    for (cl_mem object : memory) everlasting<Model>().real.clReleaseMemObject(object);
  });
}

// Those that waited for a user event only through this one no longer do. Returns them.
std::vector<CommandPtr> stop_holding(Command& first) {
  std::vector<CommandPtr> released;
  for (std::vector<CommandPtr> freed = std::exchange(first.holds, {}); !freed.empty();) {
    const CommandPtr next = std::move(freed.back());
    freed.pop_back();
    if (--next->held_by != 0) continue;
    freed.insert(freed.end(), next->holds.begin(), next->holds.end());
    next->holds.clear();
    released.push_back(next);
  }
  return released;
}

}  // namespace

Queue::~Queue() {
  Call::outside([real = handle] { everlasting<Model>().real.clReleaseCommandQueue(real); });
}

Command::~Command() {
  if (queue != nullptr && outcome < 0)
    return;  // POCL 3.1 may go on using a failed command's event.
  Call::outside([events = std::array{handle, latch}] {
    for (cl_event event : events) {
      if (event != nullptr) everlasting<Model>().real.clReleaseEvent(event);
    }
  });
}

Call::Call() : model_(everlasting<Model>()), lock_(model_.mutex) { locking_call = this; }

Call::~Call() noexcept(false) {  // NOLINT(bugprone-exception-escape)
  if (lock_.owns_lock()) unlock();
}

void Call::outside(std::function<void()> work) {
  locking_call != nullptr ? locking_call->postponed_.push_back(std::move(work)) : work();
}

void Call::unlock() {
  // Here and not by recursion, since a chain of failures may be long.
  for (; !failing_.empty(); failing_.pop_front())
    executed(failing_.front(), CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
  locking_call = nullptr;
  lock_.unlock();
  for (const auto& work : std::exchange(postponed_, {})) work();
}

void Call::await(FunctionRef<bool()> condition, bool spin) {
  while (!condition()) {
    if (!spin && failing_.empty() && postponed_.empty()) {
      model_.changed.wait(lock_);
      continue;
    }
    const std::uint64_t changes = model_.changes;
    unlock();
    while (spin && model_.changes == changes) std::this_thread::yield();
    lock_.lock();
    locking_call = this;
  }
}

CommandPtr Call::event(cl_event handle) const {
  const auto found = model_.events.find(handle);
  return found != model_.events.end() ? found->second : nullptr;
}

std::shared_ptr<Queue> Call::queue(cl_command_queue handle) const {
  const auto found = model_.queues.find(handle);
  if (found == model_.queues.end()) return nullptr;
  std::shared_ptr<Queue> queue = found->second.lock();
  if (queue == nullptr || (queue->references == 0 && !model_.habits.events_hold_queue))
    abort_on_hazard(model_.habits.identity.platform, "a queue is used after its last release");
  return queue;
}

void Call::release(const CommandPtr& command) const {
  if (--command->references == 0) model_.events.erase(command->handle);
}

void Call::add(const CommandPtr& command, const std::vector<CommandPtr>& wait_list) {
  const Habits& habits = model_.habits;
  Queue& queue = *command->queue;
  const auto depend = [&](const CommandPtr& other, bool listed) {
    if (other == nullptr) return;
    const bool foreign = other->queue != command->queue;
    const bool sees_event = foreign && habits.completes_in_batches;
    if (sees_event ? other->ended() : other->executed()) {
      command->dependency_failed |= listed && other->outcome < 0;
      return;
    }
    other->dependents.push_back({command, listed, sees_event});
    ++command->unmet;
    if (habits.starts_when_needed && other->queue != nullptr)
      command->dependencies.push_back(other);
    if (other->queue == nullptr || other->held_by != 0) {
      other->holds.push_back(command);
      ++command->held_by;
    }
    if (sees_event) close_batch(queue);
    if (!foreign || other->queue == nullptr) return;
    habits.needs_flush ? queue.upstream.push_back(other->queue) : flush(*other->queue);
  };
  ++command->unmet;  // A flush below may end a dependency before the others are counted.
  for (const CommandPtr& other : wait_list) depend(other, true);
  if (queue.ordered) {
    if (!queue.unexecuted.empty()) depend(queue.unexecuted.back(), false);
  } else if (is_marker(command->type) && wait_list.empty()) {
    for (const CommandPtr& earlier : queue.unexecuted) depend(earlier, false);
  } else {
    depend(queue.newest_barrier.lock(), false);
  }

  command->number = ++queue.enqueued;
  command->place = queue.unexecuted.insert(queue.unexecuted.end(), command);
  queue.unflushed.push_back(command);
  if (command->type == CL_COMMAND_BARRIER) queue.newest_barrier = command;
  if (is_copy(command->type)) queue.newest_copy = command;
  if (!is_marker(command->type)) queue.newest_work = command;
  if (is_marker(command->type) && habits.markers_borrow_stamps)
    command->lender = queue.newest_work.lock();
  if (habits.completes_in_batches) {
    queue.open_batch.commands.push_back(command);
    ++queue.open_batch.unexecuted;
    if (habits.profiling_locks_events && queue.profiling) close_batch(queue);
  }
  --command->unmet;
  if (habits.starts_when_needed) put_off(command);
  start_if_ready(command);
}

void Call::flush(Queue& queue) {
  for (const std::weak_ptr<Queue>& other : std::exchange(queue.upstream, {})) {
    if (const auto alive = other.lock()) flush(*alive);
  }
  const std::vector<CommandPtr> flushed = std::exchange(queue.unflushed, {});
  for (const CommandPtr& command : flushed) {
    command->flushed = true;
    start_if_ready(command);
  }
  if (model_.habits.starts_when_needed) note_flushed(flushed);
  close_batch(queue);
}

void Call::close_batch(Queue& queue) {
  if (queue.open_batch.commands.empty()) return;
  queue.closed_batches.push_back(std::exchange(queue.open_batch, {}));
  complete_batches(queue);
}

void Call::complete_batches(Queue& queue) {
  while (!queue.closed_batches.empty() && queue.closed_batches.front().unexecuted == 0) {
    const Batch batch = std::move(queue.closed_batches.front());
    queue.closed_batches.pop_front();
    for (const CommandPtr& command : batch.commands) complete(command);
  }
}

void Call::start_if_ready(const CommandPtr& command) {
  if (command->started || command->unmet != 0 || (model_.habits.needs_flush && !command->flushed))
    return;
  if (model_.habits.starts_when_needed && (model_.turns.empty() || model_.turns.front() != command))
    return;
  command->started = true;
  const Table& real = model_.real;
  if (command->dependency_failed || command->queue->spoiled) {
    outside([&real, command] { real.clSetUserEventStatus(command->latch, CL_INVALID_OPERATION); });
    return failing_.push_back(command);
  }
  outside([&real, command] {
    const auto on_end = [](cl_event, cl_int status, void* data) {
      Call call;
      call.executed(CommandPtr(*static_cast<Command*>(data)->place), status);
    };
    real.clSetEventCallback(command->handle, CL_COMPLETE, on_end, command.get());
    real.clSetUserEventStatus(command->latch, CL_COMPLETE);
  });
}

void Call::executed(const CommandPtr& command, cl_int outcome) {
  Queue& queue = *command->queue;
  command->outcome = outcome;
  command->executed_at = steady_now();
  queue.unexecuted.erase(command->place);
  queue.spoiled |= outcome < 0 && model_.habits.failure_spoils_queue;
  free_dependents(*command, false);
  if (model_.habits.starts_when_needed) end_turn();
  if (model_.habits.completes_in_batches) {
    // These queues are in order, so it belongs to the oldest batch.
    --(queue.closed_batches.empty() ? queue.open_batch : queue.closed_batches.front()).unexecuted;
    complete_batches(queue);
  } else {
    release_memory(*command);
    if (!command->callbacks.empty()) model_.awaited_and_executed.push_back(command);
  }
  ++model_.changes;
  model_.changed.notify_all();
}

void Call::free_dependents(Command& command, bool those_that_see_event) {
  std::erase_if(command.dependents, [&](const Command::Dependent& dependent) {
    if (dependent.sees_event != those_that_see_event) return false;
    dependent.command->dependency_failed |= dependent.listed && command.outcome < 0;
    --dependent.command->unmet;
    start_if_ready(dependent.command);
    return true;
  });
}

void Call::complete(const CommandPtr& command) {
  if (command->ended()) return;
  command->status = command->outcome;
  command->seen_after = steady_now() - command->executed_at;
  free_dependents(*command, true);
  release_memory(*command);
  if (!model_.habits.completes_in_batches && command->queue != nullptr &&
      !command->callbacks.empty())
    --model_.awaited;
  deliver(command);
  ++model_.changes;
  model_.changed.notify_all();
}

void Call::deliver(const CommandPtr& command) {
  const cl_int status = command->status;
  std::vector<Command::Callback> callbacks = std::exchange(command->callbacks, {});
  if (callbacks.empty()) return;
  if (model_.habits.callbacks_form_a_stack) std::ranges::reverse(callbacks);
  std::multimap<cl_int, Command::Callback, std::greater<>> in_order;
  for (const Command::Callback& callback : callbacks) in_order.emplace(callback.trigger, callback);
  auto run = [command, status, in_order] {
    for (const auto& [trigger, notify, data] : std::views::values(in_order)) {
      notify(command->handle, status < 0 ? status : trigger, data);
      Call().release(command);
    }
  };
  const std::shared_ptr<Queue>& queue = command->queue;
  if (queue == nullptr || !model_.habits.completes_in_batches) return outside(std::move(run));
  queue->deliveries.emplace_back(std::move(run));
  queue->has_thread =
      queue->has_thread || os::start_thread("gpu-queue", [queue] { Call().run_deliveries(queue); });
}

void Call::run_deliveries(const std::shared_ptr<Queue>& queue) {
  const auto has_work = [&] { return !queue->deliveries.empty(); };
  while (model_.changed.wait_for(lock_, std::chrono::milliseconds(500), has_work)) {
    postponed_.push_back(std::move(queue->deliveries.front()));
    queue->deliveries.pop_front();
    await([&] { return postponed_.empty(); }, false);
  }
  queue->has_thread = false;
}

void Call::spin_for_callbacks() {
  await(
      [&] {
        for (const CommandPtr& command : std::exchange(model_.awaited_and_executed, {}))
          complete(command);
        return model_.awaited == 0;
      },
      model_.habits.waits_spin);
  model_.has_spinning_thread = false;
}

void Call::set_user_event(const CommandPtr& event, cl_int status) {
  event->outcome = status;
  std::vector<CommandPtr> released = stop_holding(*event);
  free_dependents(*event, false);
  complete(event);
  if (model_.habits.starts_when_needed) give_turns(std::move(released));
}

void Call::add_callback(const CommandPtr& command, const Command::Callback& callback) {
  look(command);
  if (command->status <= callback.trigger) {
    const bool tells_failure = command->status < 0 && !model_.habits.callbacks_form_a_stack;
    return outside(
        [command, callback, status = tells_failure ? command->status : callback.trigger] {
          callback.notify(command->handle, status, callback.data);
        });
  }
  ++command->references;
  command->callbacks.push_back(callback);
  command->must_progress = true;
  if (command->flushed) need({command});
  if (command->callbacks.size() > 1 || command->queue == nullptr ||
      model_.habits.completes_in_batches)
    return;
  ++model_.awaited;
  if (command->executed()) model_.awaited_and_executed.push_back(command);
  ++model_.changes;
  model_.changed.notify_all();
  model_.has_spinning_thread = model_.has_spinning_thread ||
                               os::start_thread("gpu-events", [] { Call().spin_for_callbacks(); });
}

void Call::await_submitted(Queue& queue) {
  const std::uint64_t through = queue.enqueued;
  std::vector<CommandPtr> submitted;
  std::ranges::copy_if(queue.unexecuted, std::back_inserter(submitted),
                       [](const CommandPtr& command) { return command->held_by == 0; });
  flush(queue);
  for (const CommandPtr& command : submitted)
    await([&] { return command->executed(); }, model_.habits.waits_spin);
  queue.waited_through = std::max(queue.waited_through, through);
}

void Call::look(const CommandPtr& command) {
  const Habits& habits = model_.habits;
  if (command->ended() || command->queue == nullptr) return;
  Queue& queue = *command->queue;
  if (habits.looking_flushes && !command->flushed) flush(queue);
  if (command->flushed && std::exchange(command->was_polled, true)) need({command});
  if (habits.profiling_locks_events && queue.profiling && command->started)
    await([&] { return command->ended(); }, false);
  if (command->flushed && command->held_by == 0)
    command->status = std::min(command->status, CL_SUBMITTED);
  if (habits.completes_in_batches || !command->executed()) return;
  if (habits.looks_wait_for_queue && command->number > queue.waited_through) {
    const CommandPtr copy = is_copy(command->type) ? queue.newest_copy.lock() : nullptr;
    if (copy != nullptr && copy->flushed && copy->held_by == 0 && !copy->executed()) return;
    await_submitted(queue);
  }
  complete(command);
}

void Call::wait(const CommandPtr& command) {
  const Habits& habits = model_.habits;
  if (command->ended()) return;
  if (command->queue == nullptr) return await([&] { return command->ended(); }, habits.waits_spin);
  Queue& queue = *command->queue;
  if (command->executed()) look(command);
  if (!command->flushed) flush(queue);
  need({command});
  await([&] { return habits.completes_in_batches ? command->ended() : command->executed(); },
        habits.waits_spin);
  if (queue.ordered) queue.waited_through = std::max(queue.waited_through, command->number);
  complete(command);
}

void Call::finish(Queue& queue) {
  const std::uint64_t through = queue.enqueued;
  flush(queue);
  need({queue.unexecuted.begin(), queue.unexecuted.end()});
  const auto finished = [&] {
    return (queue.unexecuted.empty() || queue.unexecuted.front()->number > through) &&
           (queue.closed_batches.empty() ||
            queue.closed_batches.front().commands.front()->number > through);
  };
  await(finished, model_.habits.waits_spin);
  queue.waited_through = std::max(queue.waited_through, through);
}

}  // namespace clpulse::simulate::gpu
