// Every blocking call, behind a gate that another thread opens.

#include <unistd.h>

#include <array>
#include <atomic>
#include <cstdio>
#include <fstream>
#include <thread>
#include <utility>

#include "layer/subjects/subjects.hpp"

namespace clpulse::doctor {
namespace {

using Wait = std::function<cl_int(cl_command_queue, const cl_event*)>;

// A spinning thread is never in state S for long, however busy the machine is.
bool comes_to_sleep(pid_t thread) {
  int asleep = 0;
  for (int look = 0; look < 300 && asleep < 5; ++look) {
    std::string line;
    std::getline(std::ifstream("/proc/self/task/" + std::to_string(thread) + "/stat"), line);
    asleep = line.find(") S ") != std::string::npos ? asleep + 1 : 0;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return asleep == 5;
}

void try_wait(Rig& rig, cl_command_queue queue, const std::string& name, const Wait& wait,
              cl_int outcome) {
  const Held gate = rig.user_event();
  const bool must_sleep = numbers.at(0) == 1;
  std::atomic<bool> opened = false;
  std::thread opener([&, waiter = gettid()] {
    if (must_sleep) {
      eventually([&] { return comes_to_sleep(waiter); }, name + " spins");
    } else if (!comes_to_sleep(waiter)) {
      fail(name + " spins");
    }
    opened = true;
    clSetUserEventStatus(gate, outcome);
  });
  const cl_int result = wait(queue, gate.list());
  expect(opened, name + " returned early");
  opener.join();
  const bool reports = outcome < 0 && name != "clFinish";
  expect(result == (reports ? CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST : CL_SUCCESS),
         name + " gave " + std::to_string(result));
  clFinish(queue);
}

// With 0, fails at once if a wait spins. With 1, gives it time to fall asleep.
void every_wait_sleeps(Rig& rig) {
  const cl_image_format format{CL_RGBA, CL_UNSIGNED_INT8};
  const cl_image_desc shape{
      .image_type = CL_MEM_OBJECT_IMAGE2D, .image_width = 4, .image_height = 1};
  cl_mem image = clCreateImage(rig.context, CL_MEM_READ_WRITE, &format, &shape, nullptr, nullptr);
  auto* shared = static_cast<cl_uint*>(clSVMAlloc(rig.context, CL_MEM_READ_WRITE, 16, 0));
  expect(image != nullptr && shared != nullptr, "the device lacks images or shared memory");
  const std::array<std::size_t, 3> origin{};
  const std::array<std::size_t, 3> pixels{4, 1, 1};
  const std::array<std::size_t, 3> bytes{16, 1, 1};
  const std::array<cl_uint, 4> written{1, 2, 3, 4};
  std::array<cl_uint, 4> read{};
  const auto checked = [&](cl_int error) {
    expect(error != CL_SUCCESS || std::exchange(read, {}) == written, "a read gave other data");
    return error;
  };
  const auto unmapped = [&](cl_command_queue queue, cl_mem memory, void* mapped, cl_int error) {
    expect((mapped != nullptr) == (error == CL_SUCCESS), "a map's pointer and its error disagree");
    if (mapped == nullptr) return error;
    std::memcpy(read.data(), mapped, sizeof read);
    ok(clEnqueueUnmapMemObject(queue, memory, mapped, 0, nullptr, nullptr),
       "clEnqueueUnmapMemObject");
    return checked(error);
  };
  // Straight into the driver, so that the layer never sees the command.
  const auto unseen_copy = [&](cl_command_queue queue, const cl_event* gate) {
    cl_event event = nullptr;
    ok(driver_of(queue).clEnqueueCopyBuffer(queue, rig.source, rig.target, 0, 0, 16, 1, gate,
                                            &event),
       "clEnqueueCopyBuffer");
    return event;
  };

  const std::vector<std::pair<std::string, Wait>> waits{
      {"clFinish",
       [&](auto queue, auto gate) {
         const Held copy = unseen_copy(queue, gate);
         return clFinish(queue);
       }},
      {"clWaitForEvents",
       [&](auto queue, auto gate) {
         return clWaitForEvents(1, Held(unseen_copy(queue, gate)).list());
       }},
      {"a wait on a user event", [&](auto, auto gate) { return clWaitForEvents(1, gate); }},
      {"WriteBuffer",
       [&](auto queue, auto gate) {
         return clEnqueueWriteBuffer(queue, rig.target, CL_TRUE, 0, 16, written.data(), 1, gate,
                                     nullptr);
       }},
      {"ReadBuffer",
       [&](auto queue, auto gate) {
         return checked(
             clEnqueueReadBuffer(queue, rig.target, CL_TRUE, 0, 16, read.data(), 1, gate, nullptr));
       }},
      {"WriteBufferRect",
       [&](auto queue, auto gate) {
         return clEnqueueWriteBufferRect(queue, rig.target, CL_TRUE, origin.data(), origin.data(),
                                         bytes.data(), 0, 0, 0, 0, written.data(), 1, gate,
                                         nullptr);
       }},
      {"ReadBufferRect",
       [&](auto queue, auto gate) {
         return checked(clEnqueueReadBufferRect(queue, rig.target, CL_TRUE, origin.data(),
                                                origin.data(), bytes.data(), 0, 0, 0, 0,
                                                read.data(), 1, gate, nullptr));
       }},
      {"WriteImage",
       [&](auto queue, auto gate) {
         return clEnqueueWriteImage(queue, image, CL_TRUE, origin.data(), pixels.data(), 0, 0,
                                    written.data(), 1, gate, nullptr);
       }},
      {"ReadImage",
       [&](auto queue, auto gate) {
         return checked(clEnqueueReadImage(queue, image, CL_TRUE, origin.data(), pixels.data(), 0,
                                           0, read.data(), 1, gate, nullptr));
       }},
      {"MapBuffer",
       [&](auto queue, auto gate) {
         cl_int error = CL_SUCCESS;
         void* mapped = clEnqueueMapBuffer(queue, rig.target, CL_TRUE, CL_MAP_READ, 0, 16, 1, gate,
                                           nullptr, &error);
         return unmapped(queue, rig.target, mapped, error);
       }},
      {"MapImage",
       [&](auto queue, auto gate) {
         cl_int error = CL_SUCCESS;
         std::size_t pitch = 0;
         void* mapped = clEnqueueMapImage(queue, image, CL_TRUE, CL_MAP_READ, origin.data(),
                                          pixels.data(), &pitch, nullptr, 1, gate, nullptr, &error);
         return unmapped(queue, image, mapped, error);
       }},
      {"SVMMemcpy",
       [&](auto queue, auto gate) {
         return clEnqueueSVMMemcpy(queue, CL_TRUE, shared, written.data(), 16, 1, gate, nullptr);
       }},
      {"SVMMap", [&](auto queue, auto gate) {
         return clEnqueueSVMMap(queue, CL_TRUE, CL_MAP_READ, shared, 16, 1, gate, nullptr);
       }}};

  cl_command_queue seen = rig.queue();
  cl_command_queue unseen =
      driver_of(rig.context).clCreateCommandQueue(rig.context, rig.device, 0, nullptr);
  for (cl_command_queue queue : {seen, unseen}) {
    for (const auto& [name, wait] : waits) try_wait(rig, queue, name, wait, CL_COMPLETE);
  }
  // The first two are left out: POCL itself does not survive their unseen commands' failure.
  for (const auto& [name, wait] : std::span(waits).subspan(2)) try_wait(rig, seen, name, wait, -1);
  clReleaseCommandQueue(unseen);
  clSVMFree(rig.context, shared);
  clReleaseMemObject(image);
}

// A callback that keeps enqueuing, or registering, must not hold a wait for ever.
void endless_callbacks(Rig& rig) {
  cl_command_queue queue = rig.queue();
  std::atomic<bool> stop = false;
  Log stopped;
  const Held first = rig.slow(queue);
  std::function<void(cl_int)> register_again = [&](cl_int) {
    stop ? stopped.add(0) : on_complete(first, register_again);
  };
  std::function<void(cl_int)> enqueue_again = [&](cl_int) {
    stop ? stopped.add(0) : on_complete(Held(rig.tiny(queue)), enqueue_again);
  };
  on_complete(first, register_again);
  on_complete(first, enqueue_again);
  ok(clWaitForEvents(1, first.list()), "clWaitForEvents");
  ok(clFinish(queue), "clFinish");
  stop = true;
  stopped.await(2, "a chain broke off");
  ok(clFinish(queue), "clFinish");
}

// A wait on an earlier command is not held by a later command's blocked callback.
void drain_is_exact(Rig& rig) {
  cl_command_queue queue = rig.queue();
  Log log;
  Log permission;
  const Held with_callback = rig.tiny(queue);
  const Held awaited = rig.tiny(queue);
  const Held later = rig.tiny(queue);
  on_complete(with_callback, [&](cl_int) {
    std::this_thread::sleep_for(std::chrono::milliseconds(30));
    log.add(1);
  });
  on_complete(later, [&](cl_int) {
    permission.await(1, "the wait drained a later command's callback");
    log.add(2);
  });
  ok(clWaitForEvents(1, awaited.list()), "clWaitForEvents");
  expect(log.values() == std::vector{1}, "the wait did not drain an earlier command's callback");
  permission.add(0);
  log.await(2, "the callback never fired");
}

}  // namespace

Bodies wait_subjects() {
  return {{"every-wait-sleeps", every_wait_sleeps},
          {"endless-callbacks", endless_callbacks},
          {"drain-is-exact", drain_is_exact}};
}

}  // namespace clpulse::doctor
