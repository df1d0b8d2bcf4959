#include "differential/execute.hpp"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <deque>
#include <map>
#include <thread>
#include <utility>

#include "differential/array.hpp"
#include "differential/failure.hpp"
#include "differential/history.hpp"
#include "differential/progress.hpp"

namespace clpulse::differential {
namespace {

using namespace std::chrono_literals;

constexpr cl_int kDependencyFailed = CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;

cl_int status_of(cl_event event) {
  cl_int status = CL_QUEUED;
  check(clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, nullptr),
        "clGetEventInfo");
  return status;
}

// A look at memory that a transfer may be writing.
[[gnu::no_sanitize_thread]] bool has_been_written(const volatile cl_uint& word) {
  return word != 0;
}

// Set on a thread that makes the program's calls, where promise 6 allows no callback.
thread_local bool is_program_thread = false;

class Execution {
 public:
  Execution(const Device& device, Plan plan) : device_(device), plan_(std::move(plan)) {}

  void run(std::chrono::seconds limit) {
    is_program_thread = true;
    std::thread watchdog([&] { progress_.watch(limit); });
    create_objects();
    progress_.enter_phase("running the steps");
    std::vector<std::thread> threads;
    threads.reserve(plan_.threads);
    for (std::size_t thread = 1; thread < plan_.threads; ++thread)
      threads.emplace_back([this, thread] { run_thread(thread); });
    run_thread(0);
    for (std::thread& thread : threads) thread.join();
    // With no OpenCL call, which would help a driver that only advances when asked.
    progress_.enter_phase("waiting for callbacks");
    progress_.await_callbacks();
    progress_.enter_phase("waiting for the remaining commands");
    finish_commands();
    progress_.enter_phase("reading the results");
    check_results();
    progress_.enter_phase("releasing the objects");
    release_objects();
    progress_.end_run();
    watchdog.join();
  }

 private:
  struct Callback {
    Execution* execution = nullptr;
    CallbackId id;
    std::atomic<bool> called = false;
  };

  struct StepState {
    cl_event event = nullptr;  // Stays null if the driver refuses a command behind a failure.
    bool released = false;
    Words host{};
    // For `release_during_read`: the read has returned, or the callback has left it the release.
    std::atomic<bool> other_side_done = false;
    void* command_buffer = nullptr;
    std::optional<Array> own_array;  // For a secondary command.
    Callback callback;
    Callback secondary_callback;
  };

  struct OrderList {
    cl_mem buffer;
    cl_kernel kernel;
  };
  using OrderWords = std::array<cl_uint, kMaxSteps + 1>;

  void require(bool condition, std::size_t step, const char* what, long number = 0) const {
    if (condition) return;
    fail(what + (number != 0 ? ' ' + std::to_string(number) : "") + ":\n  " +
         describe(plan_, step));
  }

  void create_objects() {
    own_queue_ = device_.create_queue({});
    for (const QueueKind& kind : plan_.queues) queues_.push_back(device_.create_queue(kind));
    const std::size_t stride = device_.sub_buffer_alignment;
    parent_ = create("clCreateBuffer", clCreateBuffer, device_.context,
                     cl_mem_flags{CL_MEM_READ_WRITE}, stride * plan_.arrays.size(), nullptr);
    const Enqueue blocking{own_queue_, CL_TRUE};
    for (std::size_t i = 0; i < plan_.arrays.size(); ++i) {
      arrays_.emplace_back(device_, plan_.arrays[i], parent_, i * stride);
      check(arrays_[i].write(blocking, initial_data(i)), "the first write");
    }
    for (std::size_t number = 0; number < plan_.steps.size(); ++number) {
      const PlannedStep& step = plan_.steps[number];
      StepState& state = states_[number];
      if (step.operation == Operation::command_buffer)
        state.command_buffer = arrays_[step.array].record_mix(queues_[step.queue], step.value);
      if (step.action == Action::enqueue || step.operation == Operation::release_during_read) {
        check(state.own_array.emplace(device_, Storage::buffer).write(blocking, initial_data(0)),
              "the first write");
      }
      if (step.operation == Operation::record_order && !order_lists_.contains(step.queue)) {
        OrderWords empty{};
        OrderList& list = order_lists_[step.queue];
        list.buffer = create("clCreateBuffer", clCreateBuffer, device_.context,
                             cl_mem_flags{CL_MEM_COPY_HOST_PTR}, sizeof empty, empty.data());
        list.kernel = device_.create_kernel("record_order");
        check(clSetKernelArg(list.kernel, 0, sizeof list.buffer, &list.buffer), "clSetKernelArg");
      }
    }
    check(clFinish(own_queue_), "clFinish");
  }

  void run_thread(std::size_t thread) {
    is_program_thread = true;
    for (std::size_t number = 0; number < plan_.steps.size(); ++number) {
      const PlannedStep& step = plan_.steps[number];
      if (step.operation == Operation::none || step.thread != thread) continue;
      progress_.begin(number);
      history_.calls[number].begin = ++clock_;
      const cl_int error = perform(number);
      history_.calls[number].end = ++clock_;
      require(error == CL_SUCCESS, number, "the call returned", error);
      progress_.end(number);
    }
  }

  void flush_for(const PlannedStep& step) {
    for (const std::size_t queue : step.flushes) check(clFlush(queues_[queue]), "clFlush");
  }

  cl_int perform(std::size_t number) {
    using enum Operation;
    const PlannedStep& step = plan_.steps[number];
    std::vector<cl_event> events;
    std::vector<std::size_t> accepted;
    for (const std::size_t event : step.events) {
      if (states_[event].event == nullptr) continue;
      events.push_back(states_[event].event);
      accepted.push_back(event);
    }
    // A wait still waits for the commands that the driver did not refuse.
    if (accepted != step.events && (step.operation != wait || accepted.empty())) return CL_SUCCESS;
    if (step.operation != set_callback) flush_for(step);
    if (is_command(step.operation)) return enqueue_command(number, events);
    cl_int error = CL_SUCCESS;
    switch (step.operation) {
      case create_user_event:
        states_[number].event = clCreateUserEvent(device_.context, &error);
        return error;
      case set_user_event:
        error = clSetUserEventStatus(events[0], step.status);
        // Clover passes on the failure of the commands that waited.
        return step.status < 0 && error == kDependencyFailed ? CL_SUCCESS : error;
      case set_callback:
        if (step.action == Action::release_event) states_[step.events[0]].released = true;
        error = register_callback(events[0], step.status, number, false);
        flush_for(step);
        return error;
      case release_event:
        states_[step.events[0]].released = true;
        return clReleaseEvent(events[0]);
      case release_queue:
        return clReleaseCommandQueue(std::exchange(queues_[step.queue], nullptr));
      case flush:
        return clFlush(queues_[step.queue]);
      case finish:
        return finish_queue(step.queue);
      case wait:
        wait_for(accepted);
        return CL_SUCCESS;
      case poll:
        while (status_of(events[0]) > CL_COMPLETE) std::this_thread::sleep_for(50us);
        return CL_SUCCESS;
      default:
        return read_while_releasing(number);
    }
  }

  cl_int enqueue_command(std::size_t number, const std::vector<cl_event>& wait_list) {
    const PlannedStep& step = plan_.steps[number];
    StepState& state = states_[number];
    const cl_int error = call_enqueue(
        number,
        {queues_[step.queue], step.blocking, static_cast<cl_uint>(wait_list.size()),
         wait_list.empty() ? nullptr : wait_list.data(), step.has_event ? &state.event : nullptr});
    if (error == kDependencyFailed && step.outcome != Outcome::completes) return CL_SUCCESS;
    if (error == CL_SUCCESS && step.blocking)
      check_data(number, "wrong data after a blocking call");
    return error;
  }

  cl_int call_enqueue(std::size_t number, Enqueue call) {
    using enum Operation;
    const PlannedStep& step = plan_.steps[number];
    StepState& state = states_[number];
    const Array& array = arrays_[step.array];
    switch (step.operation) {
      case kernel:
        return array.mix(call, step.value);
      case command_buffer:
        return device_.extensions.enqueue_command_buffer(
            0, nullptr, state.command_buffer, call.wait_count, call.wait_list, call.event);
      case record_order:
        // No offset is zero, for which POCL would compile the kernel again.
        return launch(call, order_lists_.at(step.queue).kernel, 1,
                      static_cast<cl_uint>(number + 1));
      case fill:
        return array.fill(call, step.value);
      case copy:
        return array.copy_from(call, arrays_[step.source]);
      case write:
        state.host = words_from(step.value);
        return array.write(call, state.host);
      case read:
        return array.read(call, state.host);
      case map:
        return change_through_map(number, call);
      case marker:
        if (step.opencl_1_1) return clEnqueueMarker(call.queue, call.event);
        return clEnqueueMarkerWithWaitList(call.queue, call.wait_count, call.wait_list, call.event);
      default:
        if (step.opencl_1_1) return clEnqueueBarrier(call.queue);
        return clEnqueueBarrierWithWaitList(call.queue, call.wait_count, call.wait_list,
                                            call.event);
    }
  }

  cl_int change_through_map(std::size_t number, Enqueue call) {
    const PlannedStep& step = plan_.steps[number];
    const Enqueue unmap{.queue = call.queue, .event = call.event};
    cl_event mapping = nullptr;
    call.event = step.blocking ? nullptr : &mapping;
    void* mapped = arrays_[step.array].map(call);
    if (!step.blocking) {
      check(clWaitForEvents(1, &mapping), "clWaitForEvents on a map");
      check(clReleaseEvent(mapping), "clReleaseEvent");
    }
    Words& found = states_[number].host;
    std::memcpy(found.data(), mapped, sizeof found);
    std::memcpy(mapped, mixed(found, step.value).data(), sizeof found);
    return arrays_[step.array].unmap(unmap, mapped);
  }

  cl_int read_while_releasing(std::size_t number) {
    StepState& state = states_[number];
    cl_command_queue queue = queues_[plan_.steps[number].queue];
    cl_event user_event = create("clCreateUserEvent", clCreateUserEvent, device_.context);
    cl_event event = nullptr;
    check(state.own_array->mix({queue, CL_FALSE, 1, &user_event, &event}, 1), "a kernel");
    check(register_callback(event, CL_COMPLETE, number, true), "clSetEventCallback");
    check(clFlush(queue), "clFlush");
    std::atomic<bool> calling = false;
    std::thread setter([&] {
      while (!calling) std::this_thread::yield();
      std::this_thread::sleep_for(500us);  // So that the read is usually blocked by then.
      check(clSetUserEventStatus(user_event, CL_COMPLETE), "clSetUserEventStatus");
    });
    calling = true;
    const cl_int error = state.own_array->read({queue, CL_TRUE, 1, &event}, state.host);
    setter.join();
    if (state.other_side_done.exchange(true)) check(clReleaseEvent(event), "clReleaseEvent");
    check(clReleaseEvent(user_event), "clReleaseEvent");
    require(error != CL_SUCCESS || state.host == mixed(initial_data(0), 1), number, "wrong data");
    return error;
  }

  // A release before the read has taken its wait list would be this program's bug, and only the
  // read's data proves that it has. A driver that runs callbacks ahead of the read never shows it.
  void release_once_read_has_begun(StepState& state, cl_event event) {
    for (int look = 0; look < 20 && !has_been_written(state.host[0]); ++look)
      std::this_thread::sleep_for(100us);
    if (has_been_written(state.host[0]) || state.other_side_done.exchange(true))
      check(clReleaseEvent(event), "clReleaseEvent in a callback");
  }

  cl_int finish_queue(std::size_t queue) {
    const cl_int error = clFinish(queues_[queue]);
    // The specification names no code for this.
    for (const PlannedStep& step : plan_.steps) {
      if (is_command(step.operation) && step.queue == queue && step.outcome != Outcome::completes &&
          error == kDependencyFailed)
        return CL_SUCCESS;
    }
    return error;
  }

  void wait_for(const std::vector<std::size_t>& steps) {
    std::vector<cl_event> events;
    events.reserve(steps.size());
    bool may_fail = false;
    for (const std::size_t step : steps) {
      events.push_back(states_[step].event);
      may_fail = may_fail || plan_.steps[step].outcome != Outcome::completes;
    }
    const cl_int error = clWaitForEvents(static_cast<cl_uint>(events.size()), events.data());
    require(error == CL_SUCCESS || (may_fail && error == kDependencyFailed), steps[0],
            "a wait for this event returned", error);
    // A driver may return at the first failure, and the plan counts on the end of all.
    if (error != CL_SUCCESS && steps.size() > 1) {
      for (const std::size_t step : steps) wait_for({step});
      return;
    }
    for (const std::size_t step : steps) check_data(step, "wrong data after a wait");
  }

  cl_int register_callback(cl_event event, cl_int status, std::size_t step, bool is_secondary) {
    Callback& callback = is_secondary ? states_[step].secondary_callback : states_[step].callback;
    callback.execution = this;
    callback.id = {step, is_secondary};
    progress_.expect_callback(callback.id);
    const auto notify = [](cl_event notified, cl_int given, void* data) {
      auto& called = *static_cast<Callback*>(data);
      called.execution->on_callback(called, notified, given);
    };
    return clSetEventCallback(event, status, notify, &callback);
  }

  void on_callback(Callback& callback, cl_event event, cl_int status) {
    const auto [step, is_secondary] = callback.id;
    require(!callback.called.exchange(true), step, "a callback came twice");
    require(!is_program_thread || plan_.expect > Expect::promises_after_flush, step,
            "promise 6: a callback ran inside one of the program's calls");
    if (is_secondary) {
      require(status == CL_COMPLETE, step, "its command's callback got the status", status);
      if (plan_.steps[step].operation == Operation::release_during_read)
        release_once_read_has_begun(states_[step], event);
      else
        check(clReleaseEvent(event), "clReleaseEvent in a callback");
    } else {
      history_.callbacks[step].begin = ++clock_;
      act(step, event, status);
      history_.callbacks[step].end = ++clock_;
    }
    progress_.end_callback(callback.id);
  }

  void act(std::size_t number, cl_event event, cl_int status) {
    const PlannedStep& step = plan_.steps[number];
    const std::size_t target = step.events[0];
    require(event == states_[target].event, number, "a callback got another event");
    if (!is_expected(target, step.status, status))
      fail("a callback got the status " + std::to_string(status) + ":\n  " +
           describe(plan_, number));
    if (status == CL_COMPLETE) check_data(target, "wrong data in the completion callback");
    if (step.action == Action::sleep) std::this_thread::sleep_for(500us);
    if (step.action == Action::release_event)
      check(clReleaseEvent(event), "clReleaseEvent in a callback");
    if (step.action == Action::enqueue) {
      cl_command_queue queue = queues_[step.queue];
      cl_event next = nullptr;
      check(states_[number].own_array->mix({.queue = queue, .event = &next}, 1),
            "a kernel in a callback");
      check(register_callback(next, CL_COMPLETE, number, true), "clSetEventCallback in a callback");
      check(clFlush(queue), "clFlush in a callback");
    }
  }

  bool is_expected(std::size_t event, cl_int awaited, cl_int status) const {
    const PlannedStep& step = plan_.steps[event];
    if (status >= 0)
      return status == awaited && (awaited != CL_COMPLETE || step.outcome != Outcome::fails);
    if (step.operation == Operation::create_user_event) return status == step.status;
    return step.outcome != Outcome::completes;
  }

  void check_data(std::size_t number, const char* what) const {
    const std::optional<Words>& expected = plan_.steps[number].data;
    require(!expected || *expected == states_[number].host, number, what);
  }

  void finish_commands() {
    for (std::size_t queue = 0; queue < queues_.size(); ++queue) {
      if (queues_[queue] != nullptr) check(finish_queue(queue), "the last clFinish");
    }
    for (std::size_t number = 0; number < plan_.steps.size(); ++number) {
      cl_event event = states_[number].event;
      if (event == nullptr || states_[number].released) continue;
      wait_for({number});
      const cl_int status = status_of(event);
      if (!is_expected(number, CL_COMPLETE, status) &&
          (plan_.checks_failed_status || status != CL_COMPLETE))
        fail("it ended with the status " + std::to_string(status) + ":\n  " +
             describe(plan_, number));
      check(clReleaseEvent(event), "clReleaseEvent");
    }
  }

  void check_results() {
    const auto contents = [&](const Array& array) {
      Words words{};
      check(array.read({own_queue_, CL_TRUE}, words), "the last read");
      return words;
    };
    for (std::size_t number = 0; number < plan_.steps.size(); ++number) {
      check_data(number, "wrong data");
      const bool skipped = std::ranges::any_of(
          plan_.steps[number].events, [&](std::size_t event) { return !states_[event].event; });
      if (const auto& array = states_[number].own_array; array && !skipped)
        require(contents(*array) == mixed(initial_data(0), 1), number,
                "its kernel did not run once");
    }
    for (std::size_t i = 0; i < arrays_.size(); ++i) {
      if (plan_.final_data[i] && *plan_.final_data[i] != contents(arrays_[i]))
        fail("wrong data at the end in array " + std::to_string(i));
    }
    for (const auto& [queue, list] : order_lists_) {
      OrderWords order{};
      check(clEnqueueReadBuffer(own_queue_, list.buffer, CL_TRUE, 0, sizeof order, order.data(), 0,
                                nullptr, nullptr),
            "the last read");
      for (cl_uint place = 1; place <= order[0]; ++place)
        history_.places.at(order.at(place)) = place;
    }
    for (std::size_t number = 0; number < plan_.steps.size(); ++number) {
      require(
          plan_.steps[number].operation != Operation::record_order || history_.places[number] != 0,
          number, "it left no record");
    }
    check_history(plan_, history_);
  }

  void release_objects() {
    for (StepState& state : states_) {
      state.own_array.reset();
      if (state.command_buffer != nullptr)
        check(device_.extensions.release_command_buffer(state.command_buffer),
              "clReleaseCommandBufferKHR");
    }
    for (const auto& [queue, list] : order_lists_) {
      check(clReleaseKernel(list.kernel), "clReleaseKernel");
      check(clReleaseMemObject(list.buffer), "clReleaseMemObject");
    }
    arrays_.clear();
    check(clReleaseMemObject(parent_), "clReleaseMemObject");
    queues_.push_back(own_queue_);
    for (cl_command_queue queue : queues_) {
      if (queue != nullptr) check(clReleaseCommandQueue(queue), "clReleaseCommandQueue");
    }
  }

  const Device& device_;
  const Plan plan_;
  cl_command_queue own_queue_ = nullptr;  // For the first writes and the last reads.
  std::vector<cl_command_queue> queues_;
  cl_mem parent_ = nullptr;
  std::deque<Array> arrays_;
  std::map<std::size_t, OrderList> order_lists_;
  std::array<StepState, kMaxSteps> states_;
  std::atomic<unsigned> clock_ = 0;
  History history_;
  Progress progress_{plan_};
};

}  // namespace

std::shared_ptr<void> execute(const Device& device, const Plan& plan, std::chrono::seconds limit) {
  auto execution = std::make_shared<Execution>(device, plan);
  execution->run(limit);
  return execution;
}

}  // namespace clpulse::differential
