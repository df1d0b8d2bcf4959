#include "engine/workloads.hpp"

#include <malloc.h>
#include <sys/resource.h>

#include <atomic>
#include <cmath>
#include <optional>
#include <random>

#include "common/guarded.hpp"
#include "engine/baseline_poller.hpp"
#include "engine/check_workloads.hpp"
#include "engine/stage.hpp"
#include "statistics.hpp"

namespace clpulse::bench {
namespace {

using namespace std::chrono_literals;
using doctor::Held;
using doctor::ok;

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

  void spin() const {
    while (left_ != 0) relax();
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

// stream callbacks|none: microseconds for each command, in bursts that end with clFinish.
Figures stream(Stage& stage) {
  constexpr int kBurst = 1000;
  const bool with_callbacks = stage.arguments.at(1) == "callbacks";
  cl_command_queue queue = stage.queue();
  cl_kernel kernel = stage.rig.kernel();
  Counter counter;
  std::vector<double> costs;
  while (costs.size() < 4) {
    const double began = now();
    counter.expect(kBurst);
    for (int i = 0; i < kBurst; ++i) {
      cl_event event = nullptr;
      launch(queue, kernel, with_callbacks ? &event : nullptr);
      if (with_callbacks) counter.count(Held(event));
    }
    ok(clFinish(queue), "clFinish");
    if (with_callbacks) counter.await();
    costs.push_back((now() - began) / kBurst);
  }
  return {{"cost", mean(costs)}};
}

// reported BURST [by-hand]: the same with no events and no profiling, unless it times itself.
Figures reported(Stage& stage) {
  constexpr std::size_t kLaunches = 4000;
  const bool by_hand = stage.arguments.back() == "by-hand";
  cl_command_queue queue = stage.queue(0, by_hand ? CL_QUEUE_PROFILING_ENABLE : 0);
  cl_kernel kernel = stage.rig.kernel();
  std::vector<cl_event> events(std::stoul(stage.arguments.at(1)));
  std::size_t launched = 0;
  const double began = now();
  for (; launched < std::min(kLaunches, 1000 * events.size()); launched += events.size()) {
    for (cl_event& event : events) launch(queue, kernel, by_hand ? &event : nullptr);
    ok(clFinish(queue), "clFinish");
    if (!by_hand) continue;
    for (const Held event : events) {
      doctor::time_of(event, CL_PROFILING_COMMAND_START);
      doctor::time_of(event, CL_PROFILING_COMMAND_END);
    }
  }
  // This question makes clpulse record all that has ended, so little is left to another's turn.
  info_of<cl_uint>(clGetCommandQueueInfo, queue, CL_QUEUE_REFERENCE_COUNT);
  return {{"cost", (now() - began) / static_cast<double>(launched)}};
}

// round-trips [spinning]: from a launch to a waiter that its callback wakes.
Figures round_trips(Stage& stage) {
  cl_command_queue queue = stage.queue();
  cl_kernel kernel = stage.rig.kernel();
  Counter counter;
  std::vector<double> times;
  while (times.size() < 300) {
    const double began = now();
    counter.expect(1);
    cl_event launched = nullptr;
    launch(queue, kernel, &launched);
    const Held event = launched;
    counter.count(event);
    ok(clFlush(queue), "clFlush");
    if (stage.arguments.back() == "spinning") counter.spin();
    counter.await();
    times.push_back(now() - began);
  }
  return {{"cost", median(times)}, {"p99", quantile(times, 0.99)}};
}

// delays callbacks|baseline LENGTH|random|alternating COUNT: from a command's end to its callback.
Figures delays(Stage& stage) {
  const Arguments& arguments = stage.arguments;
  std::optional<BaselinePoller> baseline;
  if (arguments.at(1) == "baseline") baseline.emplace();
  std::mt19937 random(std::random_device{}());
  const auto length_of = [&](std::size_t number) {
    if (arguments.at(2) == "alternating") return number % 2 == 0 ? 500.0 : 10000.0;
    if (arguments.at(2) != "random") return std::stod(arguments[2]);
    return 100 * std::pow(200, std::uniform_real_distribution<>()(random));  // 0.1 to 20 ms.
  };
  cl_command_queue queue = stage.queue();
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
  return {{"cost", median(late)},
          {"p99", quantile(late, 0.99)},
          {"cpu", stopwatch.cpu_percent()},
          {"share", quantile(shares, 0.99)}};
}

// From the end of a 2 ms command to its callback, with a 10 ms one behind it.
Figures followed(Stage& stage) {
  cl_command_queue queue = stage.queue();
  Counter counter;
  std::vector<double> late;
  while (late.size() < 20) {
    std::atomic<double> ended = 0;
    std::atomic<double> later_ended = 0;
    counter.expect(1);
    counter.count(Held(enqueue_sleep(queue, 2000, ended)));
    ok(clFlush(queue), "clFlush");
    clReleaseEvent(enqueue_sleep(queue, 10000, later_ended));
    ok(clFlush(queue), "clFlush");
    late.push_back(counter.await() - ended);
    ok(clFinish(queue), "clFinish");
  }
  return {{"cost", median(late)}, {"p99", quantile(late, 0.99)}};
}

Figures finishes(Stage& stage) {
  cl_command_queue queue = stage.queue();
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

Figures idling(Stage& stage) {
  cl_command_queue queue = stage.queue();
  Counter counter;
  const Held gate = stage.rig.user_event();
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

// backlog callbacks|none SIZE QUEUES TOTAL: for each command, the bytes while all are pending, and
// the microseconds from its enqueue to its callback.
Figures backlog(Stage& stage) {
  const bool with_callbacks = stage.arguments.at(1) == "callbacks";
  const std::size_t size = std::stoul(stage.arguments.at(2));
  stage.queue(std::stoul(stage.arguments.at(3)) - 1);
  Counter counter;
  std::vector<double> costs;
  double bytes = 0;
  // Small backlogs reuse their memory, so large ones do too: page faults are not our cost.
  mallopt(M_TRIM_THRESHOLD, -1);
  while (costs.size() * size < std::stoul(stage.arguments.at(4))) {
    const Held gate = stage.rig.user_event();
    const double heap = costs.empty() ? heap_bytes() : 0;
    const double began = now();
    enqueue_backlog(stage.queues, gate, size, with_callbacks ? &counter : nullptr);
    const double enqueuing = now() - began;
    if (costs.empty()) bytes = (heap_bytes() - heap) / static_cast<double>(size);
    const double opened = now();
    ok(clSetUserEventStatus(gate, CL_COMPLETE), "clSetUserEventStatus");
    if (with_callbacks) counter.await();
    for (cl_command_queue queue : stage.queues) ok(clFinish(queue), "clFinish");
    costs.push_back((enqueuing + now() - opened) / static_cast<double>(size));
  }
  return {{"cost", mean(costs)}, {"bytes", bytes}};
}

// unrelated user-events|destructors|queues PENDING: microseconds for each call, while that many
// commands with callbacks wait elsewhere: on one queue of either order, or on a queue each.
Figures unrelated(Stage& stage) {
  constexpr int kCalls = 1000;
  const std::string& kind = stage.arguments.at(1);
  const std::size_t pending = std::stoul(stage.arguments.at(2));
  cl_command_queue busy = stage.queue();
  const Held held_back = stage.rig.user_event();
  Counter waiting;
  waiting.expect(pending);
  for (std::size_t i = 0; i < pending; ++i) {
    cl_command_queue queue =
        stage.queue(kind == "queues" ? 1 + i : 1,
                    kind == "destructors" ? CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE : 0);
    waiting.count(Held(stage.rig.tiny(queue, {held_back})));
  }
  std::this_thread::sleep_for(500ms);  // The first polls of new work are frequent.
  Counter counter;
  const Stopwatch stopwatch;
  for (int call = 0; call < kCalls; ++call) {
    if (kind == "destructors") {
      cl_mem memory = clCreateBuffer(stage.rig.context, CL_MEM_READ_WRITE, 4, nullptr, nullptr);
      clSetMemObjectDestructorCallback(memory, [](cl_mem, void*) {}, nullptr);
      clReleaseMemObject(memory);
      continue;
    }
    const Held user_event = stage.rig.user_event();
    counter.expect(1);
    counter.count(Held(stage.rig.tiny(busy, {user_event})));
    ok(clSetUserEventStatus(user_event, CL_COMPLETE), "clSetUserEventStatus");
    counter.await();
  }
  const double cost = stopwatch.wall() / kCalls;
  ok(clSetUserEventStatus(held_back, CL_COMPLETE), "clSetUserEventStatus");
  waiting.await();
  return {{"cost", cost}};
}

// The heap after a million commands, less the heap after a tenth of them, in kB.
Figures endurance(Stage& stage) {
  cl_command_queue queue = stage.queue();
  Counter counter;
  double early = 0;
  for (int thousand = 1; thousand <= 1000; ++thousand) {
    counter.expect(1000);
    for (int i = 0; i < 1000; ++i) counter.count(Held(stage.rig.tiny(queue)));
    ok(clFinish(queue), "clFinish");
    counter.await();
    if (thousand == 100) early = heap_bytes();
  }
  return {{"growth", (heap_bytes() - early) / 1000}};
}

// Without this, each contender would have one layout of the heap in all its processes, and POCL's
// speed depends on that layout by some percent.
std::vector<std::string> scatter_heap() {
  std::mt19937 random(std::random_device{}());
  std::vector<std::string> blocks(random() % 2000);
  for (std::string& block : blocks) block.resize(random() % 1000);
  std::erase_if(blocks, [&](const std::string&) { return random() % 2 == 0; });
  return blocks;
}

}  // namespace

void serve_workload(const Arguments& arguments, const std::function<void(const Turn&)>& serve) {
  const std::map<std::string, Figures (*)(Stage&)> workloads{
      {"stream", stream},     {"reported", reported},   {"round-trips", round_trips},
      {"delays", delays},     {"finishes", finishes},   {"idling", idling},
      {"backlog", backlog},   {"endurance", endurance}, {"unrelated", unrelated},
      {"followed", followed}, {"pipeline", pipeline},   {"spread", spread},
      {"crossing", crossing}};
  const std::vector<std::string> clutter = scatter_heap();
  const std::vector<cl_device_id> devices = doctor::all_devices();
  if (devices.empty()) throw std::runtime_error("no OpenCL device; install pocl-opencl-icd");
  Stage stage(devices.front(), arguments);
  serve([&] { return workloads.at(arguments.at(0))(stage); });
}

}  // namespace clpulse::bench
