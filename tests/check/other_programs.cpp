// lifetime, flush, leak, failure and hang, and programs for `simulate reorder`.

#include <csignal>
#include <cstdio>
#include <thread>

#include "check/subject.hpp"

namespace clpulse::doctor {
namespace {

using namespace std::chrono_literals;

// Longer than the layer ever holds anything back.
constexpr auto kSlow = 2100ms;

cl_event released_event(Bench& b) {
  cl_event event = b.rig.tiny(b.one);
  b.finish();
  clReleaseEvent(event);
  return event;
}

void leak_here(Bench& b) { b.rig.tiny(b.one); }
void leak_there(Bench& b) { b.rig.tiny(b.one); }

Programs lifetime_programs() {
  return {
      {"released-event",
       [](Bench& b) {
         cl_event event = released_event(b);
         expect(clWaitForEvents(1, &event) == CL_INVALID_EVENT, "a wait");
         expect(
             clEnqueueMarkerWithWaitList(b.one, 1, &event, nullptr) == CL_INVALID_EVENT_WAIT_LIST,
             "a list");
         expect(clReleaseEvent(event) == CL_INVALID_EVENT, "a release");
       }},
      {"released-objects",
       [](Bench& b) {
         cl_command_queue queue = b.rig.new_queue();
         cl_mem memory = clCreateBuffer(b.rig.context, 0, kBytes, nullptr, nullptr);
         cl_kernel kernel = b.kernel("bump");
         clSetKernelArg(kernel, 0, sizeof memory, &memory);
         clReleaseMemObject(memory), clReleaseCommandQueue(queue);
         cl_int error = CL_SUCCESS;
         expect(clFinish(queue) == CL_INVALID_COMMAND_QUEUE, "a queue");
         clEnqueueMapBuffer(b.one, memory, CL_TRUE, CL_MAP_READ, 0, 4, 0, nullptr, nullptr, &error);
         expect(error == CL_INVALID_MEM_OBJECT, "a buffer");
         expect(clEnqueueTask(b.one, kernel, 0, nullptr, nullptr) == CL_INVALID_KERNEL_ARGS,
                "an argument");
         expect(clSetKernelArg(kernel, 0, sizeof memory, &memory) == CL_INVALID_MEM_OBJECT,
                "a new argument");
       }},
      {"ok-kept-alive",
       [](Bench& b) {
         cl_mem whole = clCreateBuffer(b.rig.context, 0, kBytes, nullptr, nullptr);
         cl_mem part = b.part_of(whole, 0, 4);
         clReleaseMemObject(whole);
         b.download(b.one, info_of<cl_mem>(clGetMemObjectInfo, part, CL_MEM_ASSOCIATED_MEMOBJECT));
         Log log;
         cl_event gate = b.user_event();
         cl_event event = b.rig.tiny(b.one, {gate});
         on_complete(event, [&log, event](cl_int) { log.add(status_of(event)); });
         clReleaseEvent(event), clFlush(b.one), clSetUserEventStatus(gate, CL_COMPLETE);
         log.await(1, "no callback");
       }},
      {"ok-linked",
       [](Bench& b) {
         const char* source = "kernel void k() {}";
         const auto make = [&] {
           return clCreateProgramWithSource(b.rig.context, 1, &source, nullptr, nullptr);
         };
         cl_program object = make();
         ok(clCompileProgram(object, 0, nullptr, "", 0, nullptr, nullptr, nullptr, nullptr),
            "clCompileProgram");
         clReleaseProgram(make());  // The link may take this address.
         Log log;
         const auto keep = [](cl_program linked, void* to) {
           static_cast<Log*>(to)->add(clRetainProgram(linked));
         };
         cl_program linked =
             clLinkProgram(b.rig.context, 0, nullptr, "", 1, &object, keep, &log, nullptr);
         ok(log.await(1, "no callback").front(), "clRetainProgram");
         for (cl_program program : {linked, linked, object})
           ok(clReleaseProgram(program), "clReleaseProgram");
       }},
      {"leaks", [](Bench& b) { leak_here(b), leak_there(b); }},
      {"ok-but-not-strictly",
       [](Bench& b) {
         clCreateBuffer(b.rig.context, 0, 0, nullptr, nullptr);
         clCreateBuffer(b.rig.context, 0, 4, nullptr, nullptr);
         b.run(b.one, "bump", b.x, {}, 0, 4), b.download(b.two, b.x, {}, 4, 4);
       }},
      {"crash", [](Bench&) { raise(SIGKILL); }},
      {"status-7", [](Bench& b) { b.finish(), std::exit(7); }},
  };
}

void poll_until_complete(cl_event event) {
  while (status_of(event) != CL_COMPLETE) std::this_thread::sleep_for(1ms);
}

Programs timed_programs() {
  return {
      {"polls-unflushed",
       [](Bench& b) {
         // A busy machine can spoil the evidence of one round.
         for (int round = 0; round < 3; ++round) {
           poll_until_complete(Held(b.rig.tiny(b.one)));
           clFinish(b.one);
         }
       }},
      {"naps-for-callback",
       [](Bench& b) {
         for (std::atomic<int> round = 0; round < 3;) {
           const int before = round;
           on_complete(Held(b.rig.tiny(b.one)), [&](cl_int) { ++round; });
           while (round == before) std::this_thread::sleep_for(1ms);
           clFinish(b.one);
         }
       }},
      {"ok-slow-to-flush",
       [](Bench& b) {
         Log log;
         const Held event = b.rig.tiny(b.one);
         on_complete(event, log.status());
         status_of(event);
         std::this_thread::sleep_for(kSlow);
         clFinish(b.one), log.await(1, "no callback");
       }},
      {"ok-polls-now-and-then",
       [](Bench& b) {
         const Held event = b.rig.tiny(b.one);
         for (int poll = 0; poll < 5; ++poll) status_of(event);
         std::this_thread::sleep_for(kSlow);
         status_of(event), clFinish(b.one);
       }},
      {"ok-flushed-by-a-slow-thread",
       [](Bench& b) {
         Log log;
         const Held first = b.rig.tiny(b.one);
         const Held second = b.rig.tiny(b.two, {first});
         on_complete(first, log.status());
         const std::jthread slow([&] { std::this_thread::sleep_for(kSlow), clFlush(b.one); });
         wait_for(second), log.await(1, "no callback");
       }},
      {"device-fails",
       [](Bench& b) {
         cl_kernel kernel = b.kernel("doomed");
         clSetKernelArg(kernel, 0, sizeof b.x, &b.x);
         ok(clEnqueueTask(b.one, kernel, 0, nullptr, nullptr), "clEnqueueTask");
       }},
      {"ok-cancelled",
       [](Bench& b) {
         cl_event gate = b.user_event();
         b.download(b.one, b.x, {gate}), b.download(b.one, b.x);
         clSetUserEventStatus(gate, -5);
       }},
      {"polls-failed",
       [](Bench& b) {
         cl_event gate = b.user_event();
         cl_event event = b.download(b.one, b.x, {gate});
         clSetUserEventStatus(gate, -5), poll_until_complete(event);
       }},
      {"waits-for-user-event", [](Bench& b) { wait_for(b.user_event()); }},
      {"build-sticks",
       [](Bench& b) {
         const char* source = "kernel void k() {}";
         clBuildProgram(clCreateProgramWithSource(b.rig.context, 1, &source, nullptr, nullptr), 0,
                        nullptr, "-DSTICK", nullptr, nullptr);
       }},
      {"ok-backlog",
       [](Bench& b) {
         cl_event gate = b.user_event();
         b.marker(b.two, {gate});
         for (int i = 0; i < 300; ++i) {
           const auto nap = [](void*) { std::this_thread::sleep_for(10ms); };
           ok(clEnqueueNativeKernel(b.one, nap, nullptr, 0, 0, nullptr, nullptr, 0, nullptr,
                                    nullptr),
              "clEnqueueNativeKernel");
         }
         clFinish(b.one), clSetUserEventStatus(gate, CL_COMPLETE);
       }},
  };
}

Programs reordered_programs() {
  return {
      {"print-order",
       [](Bench& b) {
         cl_command_queue queue = b.rig.queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
         for (char letter = 'a'; letter <= 'l'; ++letter) {
           const auto print = [](void* own) { std::putchar(*static_cast<char*>(own)); };
           ok(clEnqueueNativeKernel(queue, print, &letter, 1, 0, nullptr, nullptr, 0, nullptr,
                                    nullptr),
              "clEnqueueNativeKernel");
         }
         clFinish(queue);
       }},
      {"print-late-transfers",
       [](Bench& b) {
         b.upload(b.one, b.x), b.download(b.one, b.x);
         std::this_thread::sleep_for(50ms);
         const cl_uint early = b.results[0];
         b.host[0] = 8, b.finish();
         std::printf("%u %u", early, b.results[0]);
       }},
      {"ok-runs-unasked",
       [](Bench& b) {
         Log log;
         cl_mem brief = clCreateBuffer(b.rig.context, 0, kBytes, nullptr, nullptr);
         clSetMemObjectDestructorCallback(
             brief, [](cl_mem, void* to) { static_cast<Log*>(to)->add(0); }, &log);
         ok(clEnqueueCopyBuffer(b.one, b.x, brief, 0, 0, 4, 0, nullptr, nullptr),
            "clEnqueueCopyBuffer");
         clFlush(b.one), clReleaseMemObject(brief);
         log.await(1, "a flushed command never ran");
       }},
  };
}

}  // namespace

Programs other_programs() {
  Programs all = lifetime_programs();
  all.merge(timed_programs());
  all.merge(reordered_programs());
  return all;
}

}  // namespace clpulse::doctor
