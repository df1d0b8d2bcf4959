// Destructor callbacks, from each kind of thread that can come to run one.

#include <thread>

#include "layer/subjects/subjects.hpp"

namespace clpulse::probe {
namespace {

cl_mem buffer_with_destructor(Rig& rig, std::function<void()>& destructor) {
  cl_mem memory = clCreateBuffer(rig.context, CL_MEM_READ_WRITE, 4, nullptr, nullptr);
  ok(clSetMemObjectDestructorCallback(
         memory,
         [](cl_mem, void* data) { std::function (*static_cast<std::function<void()>*>(data))(); },
         &destructor),
     "clSetMemObjectDestructorCallback");
  return memory;
}

void copy_into_and_release(Rig& rig, cl_command_queue queue, cl_mem memory, cl_event gate) {
  ok(clEnqueueCopyBuffer(queue, rig.source, memory, 0, 0, 4, 1, &gate, nullptr),
     "clEnqueueCopyBuffer");
  clReleaseMemObject(memory);
}

void after_a_backlog(Rig& rig) {
  constexpr std::size_t kBacklog = 3000;
  cl_command_queue queue = rig.queue();
  Log callbacks;
  Log seen;
  std::function<void()> destructor = [&] { seen.add(static_cast<int>(callbacks.values().size())); };
  const Held gate = rig.gate();
  for (std::size_t i = 0; i < kBacklog; ++i)
    on_complete(Held(rig.tiny(queue, {gate})), callbacks.status());
  copy_into_and_release(rig, queue, buffer_with_destructor(rig, destructor), gate);
  ok(clSetUserEventStatus(gate, CL_COMPLETE), "clSetUserEventStatus");
  expect(seen.await(1, "the destructor never ran") == std::vector<int>{kBacklog},
         "it overtook callbacks");
}

void from_a_callback(Rig& rig) {
  Log log;
  std::function<void()> destructor = [&] { log.add(3); };
  cl_mem memory = buffer_with_destructor(rig, destructor);
  cl_command_queue queue = rig.queue();
  const Held gate = rig.gate();
  const Held event = rig.tiny(queue, {gate});
  on_complete(event, [&](cl_int) {
    log.add(1);
    clReleaseMemObject(memory);
  });
  on_complete(event, log.noting(2));
  ok(clSetUserEventStatus(gate, CL_COMPLETE), "clSetUserEventStatus");
  ok(clFinish(queue), "clFinish");
  expect(log.values() == std::vector{1, 2, 3}, "the turns were " + text(log.values()));
}

void beside_a_blocked_callback(Rig& rig) {
  Log log;
  Log permission;
  std::function<void()> destructor = [&] { log.add(3); };
  on_complete(Held(rig.tiny(rig.queue())), [&](cl_int) {
    log.add(1);
    permission.await(1, "the device waited for a callback");
    log.add(2);
  });
  log.await(1, "the callback never fired");
  cl_command_queue queue = rig.queue();
  const Held gate = rig.gate();
  for (int i = 0; i < 8; ++i)
    copy_into_and_release(rig, queue, buffer_with_destructor(rig, destructor), gate);
  ok(clSetUserEventStatus(gate, CL_COMPLETE), "clSetUserEventStatus");
  ok(clFinish(queue), "clFinish");
  permission.add(0);
  expect(log.await(10, "a destructor never ran").at(1) == 2,
         "a destructor overtook a due callback");
}

// It needs a lock whose holder is making a call of its own.
void during_a_failure(Rig& rig) {
  Log entered;
  Log finished;
  Log done;
  std::function<void()> destructor = [&] {
    entered.add(0);
    finished.await(1, "another thread's enqueue waited for the destructor");
    done.add(0);
  };
  const Held gate = rig.gate();
  const Held other_gate = rig.gate();
  cl_command_queue other = rig.queue();
  copy_into_and_release(rig, rig.queue(), buffer_with_destructor(rig, destructor), gate);
  const std::jthread failer([&] { clSetUserEventStatus(gate, -1); });
  entered.await(1, "the destructor never ran");
  clReleaseEvent(rig.tiny(other, {other_gate}));
  ok(clSetUserEventStatus(other_gate, CL_COMPLETE), "clSetUserEventStatus");
  ok(clFinish(other), "clFinish");
  finished.add(0);
  done.await(1, "the destructor never returned");
}

}  // namespace

Bodies destructor_subjects() {
  return {{"after-a-backlog", after_a_backlog},
          {"from-a-callback", from_a_callback},
          {"beside-a-blocked-callback", beside_a_blocked_callback},
          {"during-a-failure", during_a_failure}};
}

}  // namespace clpulse::probe
