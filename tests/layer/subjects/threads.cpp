// Callbacks and waits, as the program's own threads meet them.

#include <pthread.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <thread>
#include <utility>

#include "layer/subjects/subjects.hpp"

namespace clpulse::doctor {
namespace {

std::vector<int> blocked_of(std::initializer_list<int> signals) {
  sigset_t blocked;
  pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
  std::vector<int> found;
  for (const int signal : signals) found.push_back(sigismember(&blocked, signal));
  return found;
}

void signal_masks(Rig& rig) {
  cl_command_queue queue = rig.queue();
  for (const int how : {SIG_BLOCK, SIG_UNBLOCK}) {
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, SIGUSR1);
    pthread_sigmask(how, &one, nullptr);
    const auto mask = [] { return blocked_of({SIGINT, SIGPIPE, SIGSEGV, SIGUSR1}); };
    std::vector<int> in_callback;
    on_complete(Held(rig.tiny(queue)), [&](cl_int) { in_callback = mask(); });
    ok(clFinish(queue), "clFinish");
    expect(in_callback == mask(), "a callback's mask was " + text(in_callback));
  }
  // Between callbacks, the process's signals must go to the program's threads.
  const Held unset = rig.user_event();
  on_complete(unset, [](cl_int) {});
  const auto blocks_interrupt = [](const std::string& thread) {
    std::ifstream status(thread + "/status");
    std::string line;
    while (std::getline(status, line) && !line.starts_with("SigBlk:")) continue;
    return !line.empty() && (std::stoull(line.substr(7), nullptr, 16) >> (SIGINT - 1) & 1) != 0;
  };
  eventually([&] { return std::ranges::all_of(threads_named("clpulse"), blocks_interrupt); },
             "an idle thread takes signals");
  ok(clSetUserEventStatus(unset, CL_COMPLETE), "clSetUserEventStatus");
}

void callback_stack(Rig& rig) {
  Log log;
  on_complete(Held(rig.tiny(rig.queue())), [&](cl_int) {
    pthread_attr_t attributes;
    std::size_t size = 0;
    pthread_getattr_np(pthread_self(), &attributes);
    pthread_attr_getstacksize(&attributes, &size);
    pthread_attr_destroy(&attributes);
    log.add(static_cast<int>(size >> 20));
  });
  expect(log.await(1, "the callback never fired").at(0) >= 8, "the stack has under 8 MiB");
}

// For a driver with no threads of its own. With 1, a callback is pending for good.
void main_thread_exits(Rig& first) {
  Rig& rig = *new Rig(first.device);
  Log log;
  on_complete(Held(rig.tiny(rig.queue())), log.status());
  log.await(1, "the callback never fired");
  if (numbers.at(0) == 1) on_complete(rig.tiny(rig.queue(), {rig.user_event()}), [](cl_int) {});
  std::atexit([] { std::puts("ended"); });
  pthread_exit(nullptr);
}

void cancelled_in_each_wait(Rig& rig) {
  cl_command_queue queue = rig.queue();
  const Held user_event = rig.user_event();
  const Held event = rig.tiny(queue, {user_event});
  cl_uint word = 0;
  std::vector<std::function<void()>> waits{
      [&] { clFinish(queue); }, [&] { clWaitForEvents(1, event.list()); },
      [&] {
        clEnqueueReadBuffer(queue, rig.source, CL_TRUE, 0, 4, &word, 1, event.list(), nullptr);
      }};
  for (std::function<void()>& wait : waits) {
    pthread_t waiter{};
    const auto body = [](void* function) -> void* {
      (*static_cast<std::function<void()>*>(function))();
      return nullptr;
    };
    pthread_create(&waiter, nullptr, body, &wait);
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    pthread_cancel(waiter);
    void* result = nullptr;
    pthread_join(waiter, &result);
    expect(result == PTHREAD_CANCELED, "a wait returned");  // NOLINT(performance-no-int-to-ptr)
  }
  Log log;
  on_complete(event, log.status());
  ok(clSetUserEventStatus(user_event, CL_COMPLETE), "clSetUserEventStatus");
  ok(clFinish(queue), "clFinish");
  expect(log.values() == std::vector{CL_COMPLETE}, "the layer did not survive the cancellations");
}

// Built with ThreadSanitizer, over a layer that is not. Nothing here is atomic.
void plain_data_across_threads(Rig& rig) {
  cl_command_queue queue = rig.queue(CL_QUEUE_PROFILING_ENABLE);
  std::vector<cl_uint> words(Rig::kWords);
  for (cl_uint round = 0; round < 200; ++round) {
    cl_uint seen = round;
    cl_event read = nullptr;
    ok(clEnqueueReadBuffer(queue, rig.source, CL_FALSE, 0, 4 * words.size(), words.data(), 0,
                           nullptr, &read),
       "clEnqueueReadBuffer");
    const auto add_one = [](cl_event, cl_int, void* data) { ++*static_cast<cl_uint*>(data); };
    ok(clSetEventCallback(Held(read), CL_COMPLETE, add_one, &seen), "clSetEventCallback");
    ok(clFinish(queue), "clFinish");
    expect(seen == round + 1 && std::exchange(words[0], 0) == 1, "the wait returned early");
    expect(!text_of(clGetKernelInfo, rig.kernel(), CL_KERNEL_FUNCTION_NAME).empty(), "no name");
  }
}

// A callback that outlasts the limit on a wait must change nothing for the next.
void after_a_slow_callback(Rig& rig) {
  for (const int milliseconds : {1500, 20}) {
    cl_command_queue queue = rig.queue();
    Log log;
    on_complete(Held(rig.tiny(queue)), [&](cl_int) {
      std::this_thread::sleep_for(std::chrono::milliseconds(milliseconds));
      log.add(0);
    });
    ok(clFinish(queue), "clFinish");
    expect(milliseconds > 20 || log.values().size() == 1, "the wait returned before the callback");
    log.await(1, "the callback never returned");
  }
}

}  // namespace

Bodies thread_subjects() {
  return {{"signal-masks", signal_masks},
          {"callback-stack", callback_stack},
          {"main-thread-exits", main_thread_exits},
          {"cancelled-in-each-wait", cancelled_in_each_wait},
          {"plain-data-across-threads", plain_data_across_threads},
          {"after-a-slow-callback", after_a_slow_callback}};
}

}  // namespace clpulse::doctor
