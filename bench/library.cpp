// What the library's events cost, beside the bare calls that they stand for.
#include <fmt/format.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <functional>
#include <new>
#include <thread>
#include <vector>

#include "clpulse/clpulse.hpp"

namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using Sample = std::function<Clock::duration()>;

// Where the scheduler puts the threads decides much, and changes now and then. So the contenders
// take many short turns, and each gets the mean of its turns' medians, in microseconds.
std::vector<double> compare(const std::vector<Sample>& contenders, int turns, std::size_t samples) {
  std::vector<double> means(contenders.size());
  std::vector<Clock::duration> times(samples);
  for (int turn = 0; turn < turns; ++turn) {
    for (std::size_t i = 0; i < contenders.size(); ++i) {
      std::ranges::generate(times, contenders[i]);
      std::ranges::sort(times);
      means[i] += std::chrono::duration<double, std::micro>(times[samples / 2]).count() / turns;
      std::this_thread::sleep_for(300us);  // Lets the last one's threads come to rest.
    }
  }
  return means;
}

template <typename Action>
Sample timed(Action action, int repeats = 1) {
  return [action, repeats]() mutable {
    const auto began = Clock::now();
    for (int i = 0; i < repeats; ++i) action();
    return Clock::now() - began;
  };
}

void require(bool success, const char* what) {
  if (!success) throw std::runtime_error(std::string(what) + " failed");
}

cl_event enqueue_marker(const clpulse::Queue& queue) {
  cl_event marker = nullptr;
  require(clEnqueueMarkerWithWaitList(queue.get(), 0, nullptr, &marker) == CL_SUCCESS, "a marker");
  return marker;
}

void round_trips(const clpulse::Queue& queue) {
  const auto bare = [&] {
    cl_event marker = enqueue_marker(queue);
    clWaitForEvents(1, &marker);
    clReleaseEvent(marker);
  };
  const auto ours = [&](const clpulse::EventOptions& options) {
    return timed([&queue, event = clpulse::Event(options)]() mutable {
      event.record(queue);
      event.synchronize();
    });
  };
  const auto times = compare(
      {timed(bare), ours({}), ours({.blocking = true}), ours({.enable_timing = true})}, 100, 101);
  fmt::print("marker + clWaitForEvents          {:7.2f} us\n", times[0]);
  const char* names[] = {"record + synchronize", "  blocking", "  enable_timing"};
  for (std::size_t i = 1; i < times.size(); ++i) {
    fmt::print("{:33} {:7.2f} us  {:.2f}x\n", names[i - 1], times[i], times[i] / times[0]);
  }
}

void queries(const clpulse::Queue& queue) {
  cl_event marker = enqueue_marker(queue);
  const clpulse::Event event = queue.record_event();
  event.synchronize();
  const auto bare = [&] {
    cl_int status = 0;
    clGetEventInfo(marker, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, nullptr);
  };
  const auto times = compare({timed(bare, 1000), timed([&] { event.query(); }, 1000)}, 10, 11);
  fmt::print("clGetEventInfo, finished          {:7.2f} ns\n", times[0]);
  fmt::print("query, finished                   {:7.2f} ns  {:.2f}x\n", times[1],
             times[1] / times[0]);
  clReleaseEvent(marker);
}

void ranges() {
  const auto times =
      compare({timed([] { const clpulse::NamedRange range("frame"); }, 1000)}, 10, 11);
  fmt::print("a NamedRange, begun and ended     {:7.2f} ns\n", times[0]);
}

// In memory that both processes share.
struct Mailbox {
  enum Message : std::uint32_t { none, echo, wait_for_event };
  std::atomic<Message> message;
  std::atomic<Clock::time_point> woke;

  void send(Message next) {
    message = next;
    syscall(SYS_futex, &message, FUTEX_WAKE, 1);
  }
  void sleep_while(Message last) {
    while (message == last) syscall(SYS_futex, &message, FUTEX_WAIT, last, nullptr);
  }
};

[[noreturn]] void serve(Mailbox& mailbox, const clpulse::IpcHandle& handle) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  const auto event = clpulse::Event::from_ipc_handle(handle);
  while (true) {
    mailbox.sleep_while(Mailbox::none);
    if (mailbox.message == Mailbox::wait_for_event) {
      event.synchronize();
      mailbox.woke = Clock::now();
    }
    mailbox.send(Mailbox::none);
  }
}

// Each sample begins with the other process asleep. Ours runs from the end of the work ahead of the
// record, so it includes the driver's marker and the completion thread.
void wake_ups(const clpulse::Queue& queue, clpulse::Event& event, Mailbox& mailbox) {
  constexpr auto falling_asleep = 300us;
  const Sample bare = [&] {
    std::this_thread::sleep_for(falling_asleep);
    const auto began = Clock::now();
    mailbox.send(Mailbox::echo);
    mailbox.sleep_while(Mailbox::echo);
    return Clock::now() - began;
  };
  const Sample ours = [&] {
    static std::atomic<Clock::time_point> work_ended;
    const auto work = [](void*) {
      std::this_thread::sleep_for(500us);
      work_ended = Clock::now();
    };
    require(clEnqueueNativeKernel(queue.get(), work, nullptr, 0, 0, nullptr, nullptr, 0, nullptr,
                                  nullptr) == CL_SUCCESS,
            "a native kernel");
    event.record(queue);
    mailbox.send(Mailbox::wait_for_event);
    mailbox.sleep_while(Mailbox::wait_for_event);
    return mailbox.woke.load() - work_ended.load();
  };
  const auto times = compare({bare, ours}, 60, 21);
  fmt::print("futex round trip, two processes   {:7.2f} us\n", times[0]);
  fmt::print("end of work to woken process      {:7.2f} us  {:.2f}x\n", times[1],
             times[1] / times[0]);
}

}  // namespace

int main() try {
  void* memory =
      mmap(nullptr, sizeof(Mailbox), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  require(memory != MAP_FAILED, "mmap");
  auto& mailbox = *new (memory) Mailbox{};
  clpulse::Event shared({.blocking = true, .interprocess = true});
  const pid_t other = fork();  // Before the driver has threads.
  require(other >= 0, "fork");
  if (other == 0) serve(mailbox, shared.ipc_handle());

  const clpulse::Queue queue = clpulse::Queue::current();
  round_trips(queue);
  queries(queue);
  ranges();
  wake_ups(queue, shared, mailbox);
  kill(other, SIGKILL);
  waitpid(other, nullptr, 0);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
