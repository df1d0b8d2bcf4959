// Queues that are released before their work has ended.

#include <cstdlib>
#include <thread>

#include "layer/subjects/subjects.hpp"

namespace clpulse::doctor {
namespace {

constexpr cl_command_queue_properties kOutOfOrder = CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;

void poll_until_complete(cl_event event, const std::string& otherwise) {
  eventually([&] { return status_of(event) == CL_COMPLETE; }, otherwise);
}

bool is_intel_cpu(const Rig& rig) {
  auto* platform = info_of<cl_platform_id>(clGetDeviceInfo, rig.device, CL_DEVICE_PLATFORM);
  return text_of(clGetPlatformInfo, platform, CL_PLATFORM_NAME) == "Intel(R) OpenCL";
}

// On POCL, each queue that is alive holds one.
cl_uint context_references(const Rig& rig) {
  return info_of<cl_uint>(clGetContextInfo, rig.context, CL_CONTEXT_REFERENCE_COUNT);
}

void note_destruction(cl_context context, Log& log) {
  ok(clSetContextDestructorCallback(
         context, [](cl_context, void* data) { static_cast<Log*>(data)->add(0); }, &log),
     "clSetContextDestructorCallback");
}

// The second wait has nothing to do, and so flushes nothing.
void release_flushes_after_a_wait(Rig& rig) {
  cl_command_queue queue = rig.new_queue();
  const Held first = rig.tiny(queue);
  ok(clWaitForEvents(1, first.list()), "clWaitForEvents");
  const Held second = rig.tiny(queue);
  ok(clWaitForEvents(1, first.list()), "clWaitForEvents");
  ok(clReleaseCommandQueue(queue), "clReleaseCommandQueue");
  poll_until_complete(second, "the release did not flush");
}

// Under --callbacks driver, this holds the thread that runs the command until the program has let
// go of the event and the queue.
void linger_after(const Held& event) {
  const auto linger = [](cl_event, cl_int, void*) {
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  };
  ok(clSetEventCallback(event, CL_COMPLETE, linger, nullptr), "clSetEventCallback");
}

void out_of_order_queue_released_early(Rig& rig) {
  cl_command_queue other = rig.queue();
  const auto release = [&](cl_command_queue queue) {
    ok(clReleaseCommandQueue(queue), "clReleaseCommandQueue");
    std::this_thread::sleep_for(std::chrono::milliseconds(30));
    const Held later = rig.tiny(other);
    ok(clFlush(other), "clFlush");
    poll_until_complete(later, "a command did not run after a queue's release");
  };
  for (int round = 0; round < 10; ++round) {
    cl_command_queue queue = rig.new_queue(kOutOfOrder);
    linger_after(rig.tiny(queue));
    release(queue);
  }

  // On Intel's CPU runtime, a thread that waits for one queue also runs the commands of others.
  if (!is_intel_cpu(rig)) return;
  cl_command_queue busy = rig.queue(kOutOfOrder);
  const std::jthread waiter([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      const Held event = rig.tiny(busy);
      clFinish(busy);
    }
  });
  for (int round = 0; round < 60; ++round) {
    cl_command_queue queue = rig.new_queue(kOutOfOrder);
    const Held gate(rig.user_event());
    linger_after(rig.tiny(queue, {gate}));
    ok(clSetUserEventStatus(gate, CL_COMPLETE), "clSetUserEventStatus");
    release(queue);
  }
}

void exits_with_a_released_queue_blocked(Rig& rig) {
  cl_command_queue queue = rig.new_queue(kOutOfOrder);
  cl_event never_set = rig.user_event();
  ok(clEnqueueCopyBuffer(queue, rig.source, rig.target, 0, 0, 4, 1, &never_set, nullptr),
     "clEnqueueCopyBuffer");
  ok(clReleaseCommandQueue(queue), "clReleaseCommandQueue");
  std::exit(0);
}

void failure_after_queue_release(Rig& rig) {
  const cl_uint before = context_references(rig);
  {
    cl_command_queue queue = rig.new_queue();
    const Held cause = rig.user_event();
    // A buffer would keep its last command, and so the queue.
    ok(clEnqueueMarkerWithWaitList(queue, 1, cause.list(), nullptr), "clEnqueueMarkerWithWaitList");
    ok(clReleaseCommandQueue(queue), "clReleaseCommandQueue");
    ok(clSetUserEventStatus(cause, -1), "clSetUserEventStatus");
  }
  eventually([&] { return context_references(rig) <= before; },
             "the failed command keeps its context");
}

// The rest are for Intel's CPU runtime, or POCL under that name.
void need_intel_cpu(const Rig& rig) {
  if (!is_intel_cpu(rig)) not_applicable("this is not Intel's CPU runtime");
}

void release_behind_user_event(const Rig& rig, cl_int outcome) {
  cl_command_queue queue = rig.new_queue(kOutOfOrder);
  const Held gate = rig.user_event();
  clReleaseEvent(rig.tiny(queue, {gate}));
  ok(clReleaseCommandQueue(queue), "clReleaseCommandQueue");
  ok(clSetUserEventStatus(gate, outcome), "clSetUserEventStatus");
}

void out_of_order_queue_fails_after_release(Rig& rig) {
  need_intel_cpu(rig);
  release_behind_user_event(rig, -1);
  // Long enough for later releases to let go of it.
  for (int round = 0; round < 4; ++round) {
    std::this_thread::sleep_for(std::chrono::milliseconds(150));
    release_behind_user_event(rig, CL_COMPLETE);
  }
}

void context_goes_beside_a_wait(Rig& rig) {
  need_intel_cpu(rig);
  const Held gate = rig.user_event();
  const std::jthread waiter([&] { ok(clWaitForEvents(1, gate.list()), "clWaitForEvents"); });
  Log destroyed;
  {
    Rig other(rig.device);
    cl_command_queue queue = other.new_queue(kOutOfOrder);
    ok(clWaitForEvents(1, Held(other.tiny(queue)).list()), "clWaitForEvents");
    std::this_thread::sleep_for(std::chrono::milliseconds(30));  // The other thread is waiting now.
    ok(clReleaseCommandQueue(queue), "clReleaseCommandQueue");
    note_destruction(other.context, destroyed);
    ok(clFinish(other.queue(kOutOfOrder)), "clFinish");
  }
  destroyed.await(1, "a released queue keeps its context");
  ok(clSetUserEventStatus(gate, CL_COMPLETE), "clSetUserEventStatus");
}

// A context's destructor callback turns the workaround off, so here Intel's workers do hang.
void waits_outlive_workers(Rig& rig) {
  need_intel_cpu(rig);
  static Log destroyed;
  note_destruction(rig.context, destroyed);
  for (unsigned worker = 0; worker < std::thread::hardware_concurrency(); ++worker) {
    release_behind_user_event(rig, CL_COMPLETE);
    std::this_thread::sleep_for(std::chrono::milliseconds(30));
  }
  cl_command_queue queue = rig.queue();
  ok(clWaitForEvents(1, Held(rig.tiny(queue)).list()), "clWaitForEvents");
  clReleaseEvent(rig.tiny(queue));
  ok(clFinish(queue), "clFinish");
  std::_Exit(0);
}

void released_queues_are_kept_for_a_while(Rig& rig) {
  const cl_uint before = context_references(rig);
  const auto release_one = [&] {
    ok(clReleaseCommandQueue(rig.new_queue(kOutOfOrder)), "clReleaseCommandQueue");
    return context_references(rig) - before;
  };
  expect(release_one() != 0, "the queue was not kept");
  for (int round = 0; round < 4000; ++round) release_one();
  eventually(
      [&] {
        std::this_thread::sleep_for(std::chrono::milliseconds(10));
        return release_one() < 200;
      },
      "the queues were kept for good");
  static Log destroyed;
  note_destruction(rig.context, destroyed);
  eventually([&] { return release_one() == 0; }, "queues are kept despite a context's destructor");
}

}  // namespace

Bodies released_queue_subjects() {
  return {{"release-flushes-after-a-wait", release_flushes_after_a_wait},
          {"out-of-order-queue-released-early", out_of_order_queue_released_early},
          {"exits-with-a-released-queue-blocked", exits_with_a_released_queue_blocked},
          {"failure-after-queue-release", failure_after_queue_release},
          {"out-of-order-queue-fails-after-release", out_of_order_queue_fails_after_release},
          {"context-goes-beside-a-wait", context_goes_beside_a_wait},
          {"waits-outlive-workers", waits_outlive_workers},
          {"released-queues-are-kept-for-a-while", released_queues_are_kept_for_a_while}};
}

}  // namespace clpulse::doctor
