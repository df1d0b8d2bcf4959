// What depends on the layer's knowing each command: handles, positions, extensions and costs. Most
// of these need the strict driver.

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <deque>
#include <numeric>
#include <thread>

#include "layer/strict_driver.hpp"
#include "layer/subjects/subjects.hpp"

namespace clpulse::doctor {
namespace {

using test::Word;

// Surplus arguments do no harm to a C function.
cl_int call_with(void* function, const test::Arguments& arguments) {
  return std::apply(
      [&](auto... words) {
        return reinterpret_cast<cl_int (*)(decltype(words)...)>(function)(words...);
      },
      arguments);
}

test::Arguments arguments_for(const test::ExtensionCall& call, cl_command_queue queue,
                              const cl_event* after, cl_event* event) {
  test::Arguments arguments{};
  std::iota(arguments.begin(), arguments.begin() + static_cast<long>(call.arguments), 100);
  if (call.blocking_at != 0) arguments.at(call.blocking_at) = CL_FALSE;
  arguments[0] = std::bit_cast<Word>(queue);
  arguments.at(call.arguments - 3) = after != nullptr ? 1 : 0;
  arguments.at(call.arguments - 2) = std::bit_cast<Word>(after);
  arguments.at(call.arguments - 1) = std::bit_cast<Word>(event);
  return arguments;
}

// On needs-flush, so that only a layer which has seen the wait list gets the other queue started.
void extension_calls(Rig& rig) {
  cl_command_queue queue = rig.queue();
  cl_command_queue other = rig.queue();
  for (const test::ExtensionCall& call : test::kExtensionCalls) {
    const std::string name = call.name;
    const Held unflushed = rig.tiny(other);
    cl_event event = nullptr;
    test::Arguments given = arguments_for(call, queue, unflushed.list(), &event);
    ok(call_with(extension(rig, call.name), given), call.name);
    for (std::size_t i = 1; i + 3 < call.arguments; ++i) {
      expect(static_cast<cl_uint>(strict_log(rig).last_extension_call.at(i)) == given.at(i),
             name + " lost argument " + std::to_string(i));
    }
    Log log;
    on_complete(Held(event), log.status());
    log.await(1, name + " left the queue that it waits for unflushed");
    if (call.blocking_at == 0) continue;

    // The strict driver's call never blocks, so the waiting is the layer's.
    const Held slow = rig.slow(other);
    given = arguments_for(call, queue, slow.list(), nullptr);
    given.at(call.blocking_at) = CL_TRUE;
    ok(call_with(extension(rig, call.name), given), call.name);
    expect(status_of(slow) == CL_COMPLETE, name + " did not block");
  }
}

// The driver gives the unknown call's event an address that an earlier command's had.
void unknown_extension(Rig& rig) {
  cl_command_queue queue = rig.queue();
  for (int round = 0; round < 50; ++round) {
    for (int i = 0; i < 8; ++i) clReleaseEvent(rig.tiny(queue));
    ok(clFinish(queue), "clFinish");
    const Held user_event = rig.user_event();
    const Held first = rig.tiny(queue, {user_event});
    cl_event unknown = nullptr;
    ok(call_with(extension(rig, test::kUnknownCall.name),
                 arguments_for(test::kUnknownCall, queue, nullptr, &unknown)),
       test::kUnknownCall.name);
    Log log;
    on_complete(first, log.noting(1));
    on_complete(Held(unknown), log.noting(2));
    ok(clSetUserEventStatus(user_event, CL_COMPLETE), "clSetUserEventStatus");
    ok(clFinish(queue), "clFinish");
    expect(log.values() == std::vector{1, 2}, "the turns were " + text(log.values()));
  }
}

void events_outlive_queues(Rig& rig) {
  cl_command_queue other = rig.queue();
  for (const bool seen : {true, false}) {
    cl_command_queue queue = rig.new_queue(CL_QUEUE_PROFILING_ENABLE);
    cl_event made = seen ? rig.tiny(queue) : nullptr;
    if (!seen)
      ok(driver_of(queue).clEnqueueMarkerWithWaitList(queue, 0, nullptr, &made), "a marker");
    const Held event = made;
    ok(clFinish(queue), "clFinish");
    ok(clReleaseCommandQueue(queue), "clReleaseCommandQueue");
    Log log;
    on_complete(event, log.status());
    ok(clWaitForEvents(1, event.list()), "clWaitForEvents");
    log.await(1, "the callback never fired");
    ok(clWaitForEvents(1, Held(rig.tiny(other, {event})).list()), "clWaitForEvents");
    time_of(event, CL_PROFILING_COMMAND_END);
  }
}

void wait_list_released_during_a_read(Rig& rig) {
  const test::StrictLog& driver = strict_log(rig);
  const Held user_event = rig.user_event();
  cl_command_queue other = rig.queue();
  cl_event event = rig.tiny(other, {user_event});
  Log log;
  on_complete(event, [&, event](cl_int) { log.add(clReleaseEvent(event)); });
  ok(clFlush(other), "clFlush");
  const std::jthread setter([&, before = driver.reads_begun()] {
    eventually([&] { return driver.reads_begun() > before; }, "the read never reached the driver");
    ok(clSetUserEventStatus(user_event, CL_COMPLETE), "clSetUserEventStatus");
  });
  cl_uint word = 0;
  ok(clEnqueueReadBuffer(rig.queue(), rig.source, CL_TRUE, 0, sizeof word, &word, 1, &event,
                         nullptr),
     "clEnqueueReadBuffer");
  ok(log.await(1, "the callback never fired")[0], "clReleaseEvent");
}

void finish_that_reports_a_failure(Rig& rig) {
  cl_command_queue queue = rig.queue();
  Log log;
  on_complete(Held(rig.tiny(queue)), [&](cl_int) {
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    log.add(1);
  });
  strict_log(rig).result_of_finish = CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;
  expect(clFinish(queue) == CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, "the error was lost");
  expect(log.values().size() == 1, "clFinish returned before the callback had");
  strict_log(rig).result_of_finish = CL_SUCCESS;
}

void reference_counts(Rig& rig) {
  cl_command_queue queue = rig.queue();
  // POCL itself holds the last event of each buffer and queue.
  const Held event = rig.marker(queue);
  ok(clReleaseEvent(rig.marker(queue)), "clReleaseEvent");
  ok(clFinish(queue), "clFinish");
  const auto count = [&] {
    return info_of<cl_uint>(clGetEventInfo, *event.list(), CL_EVENT_REFERENCE_COUNT);
  };
  eventually([&] { return count() == 1; }, "a finished event has more than its one reference");
  clRetainEvent(event);
  clRetainEvent(event);
  expect(count() == 3, "two more references were not counted");
  clReleaseEvent(event);
  clReleaseEvent(event);
  expect(count() == 1, "two releases were not counted");
}

// Each command runs on another out-of-order queue than the last, behind a barrier that waits for
// it.
void barriers_across_queues(Rig& rig) {
  const std::array queues{rig.queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE),
                          rig.queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE)};
  std::deque<Held> copies;
  copies.emplace_back(rig.copy_source_to_target(queues[0]));
  for (const std::size_t word : {1, 2, 3, 4, 5}) {
    cl_command_queue queue = queues.at((word + 1) / 2 % 2);
    cl_event copy = nullptr;
    ok(clEnqueueBarrierWithWaitList(queue, 1, copies.back().list(), nullptr), "a barrier");
    ok(clEnqueueCopyBuffer(queue, rig.target, rig.target, (word - 1) * 4, word * 4, 4, 0, nullptr,
                           &copy),
       "clEnqueueCopyBuffer");
    copies.emplace_back(copy);
  }
  cl_uint last = 0;
  ok(clEnqueueReadBuffer(queues[0], rig.target, CL_TRUE, 20, 4, &last, 1, copies.back().list(),
                         nullptr),
     "clEnqueueReadBuffer");
  expect(last == 1, "the first word was not passed along, but " + std::to_string(last));
}

// With a basic device beside it, a wait on this one must not keep the other thread out.
void beside_a_serialized_device(Rig& /*first*/) {
  Rig rig(all_devices().at(1));
  cl_command_queue queue = rig.queue();
  const Held user_event = rig.user_event();
  const Held event = rig.tiny(queue, {user_event});
  const std::jthread setter([&] {
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
    ok(clSetUserEventStatus(user_event, CL_COMPLETE), "clSetUserEventStatus");
  });
  ok(clFinish(queue), "clFinish");
  expect(status_of(event) == CL_COMPLETE, "clFinish returned early");
}

// Counts the driver's status queries, which a search through the pending work would make.
void unrelated_work(Rig& rig) {
  constexpr std::size_t kPending = 3000;
  constexpr std::size_t kRounds = 300;
  const Held held_back = rig.user_event();
  const auto nothing = [](cl_event, cl_int, void*) {};
  cl_command_queue unordered = rig.queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
  for (std::size_t i = 0; i < kPending; ++i) {
    cl_command_queue queue = i % 2 == 0 ? unordered : rig.queue();
    ok(clSetEventCallback(Held(rig.tiny(queue, {held_back})), CL_COMPLETE, nothing, nullptr),
       "clSetEventCallback");
  }
  clReleaseEvent(rig.user_event());  // Never set.

  cl_command_queue busy = rig.queue();
  const auto began = std::chrono::steady_clock::now();
  const std::size_t before = strict_log(rig).status_queries();
  for (std::size_t round = 0; round < kRounds; ++round) {
    const Held user_event = rig.user_event();
    clReleaseEvent(rig.tiny(busy, {user_event}));
    ok(clSetUserEventStatus(user_event, CL_COMPLETE), "clSetUserEventStatus");
    ok(clFinish(busy), "clFinish");
    cl_mem memory = clCreateBuffer(rig.context, CL_MEM_READ_WRITE, 4, nullptr, nullptr);
    clSetMemObjectDestructorCallback(memory, [](cl_mem, void*) {}, nullptr);
    clReleaseMemObject(memory);
  }
  const std::size_t queries = strict_log(rig).status_queries() - before;
  // Pending work is also polled in its own time, ever more rarely.
  const auto seconds = static_cast<std::size_t>(
      std::chrono::ceil<std::chrono::seconds>(std::chrono::steady_clock::now() - began).count());
  expect(queries < 100 * kRounds + 20 * kPending * seconds,
         std::to_string(queries) + " status queries");
  ok(clSetUserEventStatus(held_back, CL_COMPLETE), "clSetUserEventStatus");
  ok(clFinish(unordered), "clFinish");
}

void finish_beside_enqueues(Rig& rig) {
  cl_command_queue queue = rig.queue();
  std::atomic<int> enqueued = 0;
  std::atomic<int> finished = 0;
  const std::jthread finisher([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      const int known = enqueued;
      clFinish(queue);
      finished = known;
    }
  });
  for (int round = 1; round <= 3000; ++round) {
    const Held event = rig.tiny(queue);
    enqueued = round;
    while (finished != round) std::this_thread::yield();
  }
}

void callback_of_a_failed_link(Rig& rig) {
  const char* source = "int missing(int); kernel void k(global int* a) { a[0] = missing(1); }";
  cl_program part = clCreateProgramWithSource(rig.context, 1, &source, nullptr, nullptr);
  ok(clCompileProgram(part, 1, &rig.device, "", 0, nullptr, nullptr, nullptr, nullptr),
     "clCompileProgram");
  cl_context seen = nullptr;
  const auto on_linked = [](cl_program program, void* context) {
    *static_cast<cl_context*>(context) =
        info_of<cl_context>(clGetProgramInfo, program, CL_PROGRAM_CONTEXT);
  };
  cl_int error = CL_SUCCESS;
  cl_program linked =
      clLinkProgram(rig.context, 1, &rig.device, "", 1, &part, on_linked, &seen, &error);
  expect(error != CL_SUCCESS, "the link did not fail");
  expect(seen == rig.context, "the callback's program had gone");
  if (linked != nullptr) clReleaseProgram(linked);
  clReleaseProgram(part);
}

void contexts_of_bad_handles(Rig& /*rig*/) {
  std::array<void*, 32> zeros{};
  auto* bad_device = reinterpret_cast<cl_device_id>(zeros.data());
  std::array<cl_context_properties, 3> properties{CL_CONTEXT_PLATFORM, 1, 0};
  cl_int error = CL_SUCCESS;
  clCreateContextFromType(properties.data(), CL_DEVICE_TYPE_ALL, nullptr, nullptr, &error);
  expect(error == CL_INVALID_PLATFORM, "a bad platform gave " + std::to_string(error));
  clCreateContext(properties.data(), 1, &bad_device, nullptr, nullptr, &error);
  expect(error == CL_INVALID_PLATFORM, "a bad platform and device gave " + std::to_string(error));
}

void command_buffer_in_a_child(Rig& rig) {
  const auto create =
      reinterpret_cast<void* (*)(cl_uint, const cl_command_queue*, const void*, cl_int*)>(
          extension(rig, "clCreateCommandBufferKHR"));
  const auto release =
      reinterpret_cast<cl_int (*)(void*)>(extension(rig, "clReleaseCommandBufferKHR"));
  cl_command_queue queue = rig.queue();
  void* buffer = create(1, &queue, nullptr, nullptr);
  const pid_t child = fork();
  if (child == 0) _exit(release(buffer) == CL_SUCCESS ? 0 : 1);
  int status = -1;
  waitpid(child, &status, 0);
  expect(status == 0, "the child's release failed");
  ok(release(buffer), "clReleaseCommandBufferKHR");
}

}  // namespace

Bodies model_subjects() {
  return {{"extension-calls", extension_calls},
          {"unknown-extension", unknown_extension},
          {"events-outlive-queues", events_outlive_queues},
          {"wait-list-released-during-a-read", wait_list_released_during_a_read},
          {"finish-that-reports-a-failure", finish_that_reports_a_failure},
          {"reference-counts", reference_counts},
          {"barriers-across-queues", barriers_across_queues},
          {"beside-a-serialized-device", beside_a_serialized_device},
          {"finish-beside-enqueues", finish_beside_enqueues},
          {"callback-of-a-failed-link", callback_of_a_failed_link},
          {"contexts-of-bad-handles", contexts_of_bad_handles},
          {"command-buffer-in-a-child", command_buffer_in_a_child},
          {"unrelated-work", unrelated_work}};
}

}  // namespace clpulse::doctor
