#include "engine/workloads.hpp"

#include <malloc.h>
#include <sched.h>
#include <sys/resource.h>

#include <atomic>
#include <cmath>
#include <optional>
#include <random>

#include "engine/baseline_poller.hpp"

namespace clpulse::bench {
namespace {

using namespace std::chrono_literals;
using probe::Held;
using probe::ok;
using probe::Rig;
using Arguments = std::vector<std::string>;

double microseconds_on(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return static_cast<double>(time.tv_sec) * 1e6 + static_cast<double>(time.tv_nsec) / 1e3;
}
double now() { return microseconds_on(CLOCK_MONOTONIC); }

struct Stopwatch {
  double wall_start = now();
  double cpu_start = microseconds_on(CLOCK_PROCESS_CPUTIME_ID);

  double wall() const { return now() - wall_start; }
  double cpu_percent() const {
    return 100 * (microseconds_on(CLOCK_PROCESS_CPUTIME_ID) - cpu_start) / wall();
  }
};

// A plain waiter: counts callbacks, and sleeps until there are enough.
class Counter {
 public:
  void expect(std::size_t count) { left_ = count; }
  void count(cl_event event) {
    ok(clSetEventCallback(event, CL_COMPLETE, add, this), "clSetEventCallback");
  }

  /// Returns when the last callback began.
  double await() {
    std::unique_lock lock(mutex_);
    reached_.wait(lock, [&] { return reached_at_ != 0; });
    return std::exchange(reached_at_, 0);
  }

  static void CL_CALLBACK add(cl_event /*event*/, cl_int /*status*/, void* data) {
    auto& self = *static_cast<Counter*>(data);
    if (--self.left_ != 0) return;
    const double time = now();
    const std::lock_guard lock(self.mutex_);
    self.reached_at_ = time;
    self.reached_.notify_one();
  }

 private:
  std::atomic<std::size_t> left_ = 0;
  std::mutex mutex_;
  std::condition_variable reached_;
  double reached_at_ = 0;
};

// A native kernel that sleeps, and so uses no CPU, like a kernel on a GPU.
cl_event enqueue_sleep(cl_command_queue queue, double length, std::atomic<double>& ended) {
  struct Nap {
    double length;
    std::atomic<double>* ended;
  } nap{length, &ended};
  const auto body = [](void* data) {
    const Nap& own = *static_cast<Nap*>(data);
    std::this_thread::sleep_for(std::chrono::duration<double, std::micro>(own.length));
    *own.ended = now();
  };
  cl_event event = nullptr;
  ok(clEnqueueNativeKernel(queue, body, &nap, sizeof nap, 0, nullptr, nullptr, 0, nullptr, &event),
     "clEnqueueNativeKernel");
  return event;
}

void launch_unseen(Rig& rig, cl_command_queue queue) {
  const std::size_t size = 1;
  ok(clEnqueueNDRangeKernel(queue, rig.kernel(), 1, nullptr, &size, &size, 0, nullptr, nullptr),
     "clEnqueueNDRangeKernel");
}

// Microseconds for each command, in bursts that end with clFinish: the median burst.
Figures stream(Rig& rig, const Arguments& arguments) {
  constexpr int kBurst = 1000;
  const bool with_callbacks = arguments.at(1) == "callbacks";
  cl_command_queue queue = rig.queue();
  Counter counter;
  std::vector<double> costs;
  rig.kernel();
  while (costs.size() < 15) {
    const Stopwatch stopwatch;
    if (with_callbacks) counter.expect(kBurst);
    for (int i = 0; i < kBurst; ++i) {
      with_callbacks ? counter.count(Held(rig.launch(queue))) : launch_unseen(rig, queue);
    }
    ok(clFinish(queue), "clFinish");
    if (with_callbacks) counter.await();
    costs.push_back(stopwatch.wall() / kBurst);
  }
  return {{"cost", quantile(costs, 0.5)}, {"p99", quantile(costs, 0.99)}};
}

Figures round_trips(Rig& rig, const Arguments& /*arguments*/) {
  cl_command_queue queue = rig.queue();
  Counter counter;
  std::vector<double> times;
  rig.kernel();
  while (times.size() < 1500) {
    const double began = now();
    counter.expect(1);
    const Held event = rig.launch(queue);
    counter.count(event);
    ok(clFlush(queue), "clFlush");
    counter.await();
    times.push_back(now() - began);
  }
  return {{"cost", quantile(times, 0.5)}, {"p99", quantile(times, 0.99)}};
}

// delays callbacks|baseline LENGTH|random|alternating COUNT: from a command's end to its callback.
Figures delays(Rig& rig, const Arguments& arguments) {
  std::optional<BaselinePoller> baseline;
  if (arguments.at(1) == "baseline") baseline.emplace();
  std::mt19937 random(std::random_device{}());
  const auto length_of = [&](std::size_t number) {
    if (arguments.at(2) == "alternating") return number % 2 == 0 ? 500.0 : 10000.0;
    if (arguments.at(2) != "random") return std::stod(arguments[2]);
    return 100 * std::pow(200, std::uniform_real_distribution<>()(random));  // 0.1 to 20 ms.
  };
  cl_command_queue queue = rig.queue();
  Counter counter;
  std::vector<double> late;
  std::vector<double> shares;
  const Stopwatch stopwatch;
  while (late.size() < std::stoul(arguments.at(3))) {
    const double length = length_of(late.size());
    std::atomic<double> ended = 0;
    counter.expect(1);
    const Held event = enqueue_sleep(queue, length, ended);
    if (baseline) {
      baseline->on_complete(event, [&](cl_int status) { Counter::add(nullptr, status, &counter); });
    } else {
      counter.count(event);
    }
    ok(clFlush(queue), "clFlush");
    late.push_back(counter.await() - ended);
    shares.push_back(late.back() / std::max(200.0, 0.03 * length));
  }
  return {{"cost", quantile(late, 0.5)},
          {"p99", quantile(late, 0.99)},
          {"cpu", stopwatch.cpu_percent()},
          {"share", quantile(shares, 0.99)}};
}

Figures finishes(Rig& rig, const Arguments& /*arguments*/) {
  cl_command_queue queue = rig.queue();
  std::atomic<double> ended = 0;
  std::vector<double> times;
  const Stopwatch stopwatch;
  while (times.size() < 50) {
    const double began = now();
    clReleaseEvent(enqueue_sleep(queue, 20000, ended));
    ok(clFinish(queue), "clFinish");
    times.push_back(now() - began);
  }
  return {{"cost", stopwatch.wall() / 50},
          {"p99", quantile(times, 0.99)},
          {"cpu", stopwatch.cpu_percent()}};
}

// Markers, dealt among the queues behind one user event.
void enqueue_backlog(const std::vector<cl_command_queue>& queues, cl_event gate, std::size_t size,
                     Counter* counter) {
  if (counter != nullptr) counter->expect(size);
  for (cl_command_queue queue : queues)
    ok(clEnqueueMarkerWithWaitList(queue, 1, &gate, nullptr), "a marker");
  for (std::size_t i = 0; i < size; ++i) {
    cl_event event = nullptr;
    ok(clEnqueueMarkerWithWaitList(queues[i % queues.size()], 0, nullptr, &event), "a marker");
    if (counter != nullptr) counter->count(event);
    clReleaseEvent(event);
  }
}

long sleeps_so_far() {
  rusage all{};
  rusage own{};
  getrusage(RUSAGE_SELF, &all);
  getrusage(RUSAGE_THREAD, &own);
  return all.ru_nvcsw - own.ru_nvcsw;
}

Figures idling(Rig& rig, const Arguments& /*arguments*/) {
  cl_command_queue queue = rig.queue();
  Counter counter;
  const Held gate = rig.gate();
  enqueue_backlog({queue}, gate, 10000, &counter);
  const Stopwatch stopwatch;
  std::this_thread::sleep_for(1s);
  const double cpu = stopwatch.cpu_percent();
  ok(clSetUserEventStatus(gate, CL_COMPLETE), "clSetUserEventStatus");
  counter.await();
  std::this_thread::sleep_for(200ms);
  const long before = sleeps_so_far();
  std::this_thread::sleep_for(500ms);
  return {{"cpu", cpu}, {"wakeups", static_cast<double>(sleeps_so_far() - before)}};
}

double heap_bytes() { return static_cast<double>(mallinfo2().uordblks + mallinfo2().hblkhd); }

// backlog callbacks|none SIZE QUEUES: for each command, the bytes while all are pending, and the
// microseconds from its enqueue to its callback.
Figures backlog(Rig& rig, const Arguments& arguments) {
  const bool with_callbacks = arguments.at(1) == "callbacks";
  const std::size_t size = std::stoul(arguments.at(2));
  std::vector<cl_command_queue> queues(std::stoul(arguments.at(3)));
  for (cl_command_queue& queue : queues) queue = rig.queue();
  Counter counter;
  std::vector<double> costs;
  double bytes = 0;
  // Small backlogs reuse their memory, so large ones do too: page faults are not our cost.
  mallopt(M_TRIM_THRESHOLD, -1);
  while (costs.size() < 3 || costs.size() * size < 50000) {
    const Held gate = rig.gate();
    const double heap = heap_bytes();
    const Stopwatch stopwatch;
    enqueue_backlog(queues, gate, size, with_callbacks ? &counter : nullptr);
    if (costs.empty()) bytes = (heap_bytes() - heap) / static_cast<double>(size);
    ok(clSetUserEventStatus(gate, CL_COMPLETE), "clSetUserEventStatus");
    if (with_callbacks) counter.await();
    for (cl_command_queue queue : queues) ok(clFinish(queue), "clFinish");
    costs.push_back(stopwatch.wall() / static_cast<double>(size));
  }
  return {{"cost", quantile(costs, 0.5)}, {"bytes", bytes}};
}

// The heap after a million commands, less the heap after a tenth of them, in kB.
Figures endurance(Rig& rig, const Arguments& /*arguments*/) {
  cl_command_queue queue = rig.queue();
  Counter counter;
  double early = 0;
  for (int thousand = 1; thousand <= 1000; ++thousand) {
    counter.expect(1000);
    for (int i = 0; i < 1000; ++i) counter.count(Held(rig.tiny(queue)));
    ok(clFinish(queue), "clFinish");
    counter.await();
    if (thousand == 100) early = heap_bytes();
  }
  return {{"growth", (heap_bytes() - early) / 1000}};
}

}  // namespace

Figures run_workload(const Arguments& arguments) {
  if (arguments.back() == "pinned") {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
  }
  const std::map<std::string, Figures (*)(Rig&, const Arguments&)> workloads{
      {"stream", stream},      {"round-trips", round_trips}, {"delays", delays},
      {"finishes", finishes},  {"idling", idling},           {"backlog", backlog},
      {"endurance", endurance}};
  const std::vector<cl_device_id> devices = probe::all_devices();
  probe::expect(!devices.empty(), "no OpenCL device; install pocl-opencl-icd");
  Rig rig(devices.front());
  return workloads.at(arguments.at(0))(rig, arguments);
}

}  // namespace clpulse::bench
