// OpenCL programs whose work is known, for the reports to be checked against. Unless that is their
// point, they know nothing of clpulse and ask for no profiling.
#include <CL/cl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <optional>
#include <source_location>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "clpulse/named_range.hpp"
#include "common/info.hpp"
#include "layer/strict_driver.hpp"

namespace {

using namespace std::chrono_literals;
using clpulse::info_of;

constexpr std::size_t kBytes = 65536;
constexpr const char* kSource = R"(
kernel void add_one(global int* x) { x[get_global_id(0)] += 1; }
kernel void churn(global uint* x) {
  uint value = get_global_id(0);
  for (int i = 0; i < 4000; ++i) value = value * value + i;
  x[get_global_id(0)] = value;
})";
constexpr const char* kHoldSource = "kernel void hold(volatile global int* x) { while (x[0]) {} }";

cl_device_id device;
cl_context context;
cl_command_queue queue;
cl_program program;
cl_kernel add_one;
cl_mem buffer;
std::array<char, kBytes> host;

void ok(cl_int error, std::source_location place = std::source_location::current()) {
  if (error == CL_SUCCESS) return;
  std::fprintf(stderr, "error %d at line %u\n", error, place.line());
  _exit(2);
}

void print_time(const char* name) {
  const std::chrono::nanoseconds time = std::chrono::steady_clock::now().time_since_epoch();
  std::printf("%s %lld\n", name, static_cast<long long>(time.count()));
}

cl_kernel kernel_on_buffer(const char* name) {
  cl_kernel kernel = clCreateKernel(program, name, nullptr);
  ok(clSetKernelArg(kernel, 0, sizeof buffer, &buffer));
  return kernel;
}

void build() {
  const char* source = kSource;
  program = clCreateProgramWithSource(context, 1, &source, nullptr, nullptr);
  ok(clBuildProgram(program, 1, &device, "", nullptr, nullptr));
  add_one = kernel_on_buffer("add_one");
}

void set_up() {
  cl_platform_id platform = nullptr;
  ok(clGetPlatformIDs(1, &platform, nullptr));
  ok(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, nullptr));
  context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr);
  queue = clCreateCommandQueue(context, device, 0, nullptr);
  buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, kBytes, host.data(), nullptr);
}

cl_int launch(std::size_t local = 16, cl_event* event = nullptr) {
  const std::size_t global = 64;
  return clEnqueueNDRangeKernel(queue, add_one, 1, nullptr, &global, &local, 0, nullptr, event);
}

cl_event write(cl_command_queue to, std::size_t bytes, cl_event after = nullptr) {
  cl_event event = after;  // Programs chain commands through one variable.
  ok(clEnqueueWriteBuffer(to, buffer, CL_FALSE, 0, bytes, host.data(), after != nullptr ? 1 : 0,
                          after != nullptr ? &event : nullptr, &event));
  return event;
}

void call_back_after(cl_event event, std::chrono::milliseconds delay) {
  static std::atomic<bool> done;
  done = false;
  const auto notify = [](cl_event, cl_int, void* time) {
    std::this_thread::sleep_for(*static_cast<std::chrono::milliseconds*>(time));
    done = true;
  };
  ok(clSetEventCallback(event, CL_COMPLETE, notify, &delay));
  ok(clWaitForEvents(1, &event));
  while (!done) std::this_thread::sleep_for(1ms);
  ok(clReleaseEvent(event));
}

// A command that reads the host's clock itself, where the device has such commands.
// Its callback shows that the layer has seen it end, so no later command can share its time.
void run_long_command() {
  cl_event event = nullptr;
  const auto nap = [](void*) {
    print_time("nap_began");
    std::this_thread::sleep_for(50ms);
    print_time("nap_ended");
  };
  const auto abilities =
      info_of<cl_bitfield>(clGetDeviceInfo, device, CL_DEVICE_EXECUTION_CAPABILITIES);
  if ((abilities & CL_EXEC_NATIVE_KERNEL) != 0) {
    ok(clEnqueueNativeKernel(queue, nap, host.data(), 1, 0, nullptr, nullptr, 0, nullptr, &event));
  } else {
    cl_kernel churn = kernel_on_buffer("churn");
    const std::size_t global = kBytes / sizeof(cl_uint);
    ok(clEnqueueNDRangeKernel(queue, churn, 1, nullptr, &global, nullptr, 0, nullptr, &event));
  }
  ok(clFinish(queue));
  call_back_after(event, 0ms);
}

void known_work() {
  print_time("began");
  build();
  for (int i = 0; i < 2; ++i) ok(clReleaseEvent(write(queue, 4096)));
  for (int i = 0; i < 5; ++i) ok(launch());
  const std::array<std::size_t, 2> global{16, 1};
  const std::array<std::size_t, 2> local{8, 1};
  for (int i = 0; i < 3; ++i) {
    ok(clEnqueueNDRangeKernel(queue, add_one, 2, nullptr, global.data(), local.data(), 0, nullptr,
                              nullptr));
  }
  if (clEnqueueReadBuffer(queue, buffer, CL_TRUE, kBytes, 8, host.data(), 0, nullptr, nullptr) !=
      CL_INVALID_VALUE) {
    ok(CL_INVALID_VALUE);
  }
  ok(clEnqueueMarkerWithWaitList(queue, 0, nullptr, nullptr));
  cl_event last = nullptr;
  ok(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, 1000, host.data(), 0, nullptr, &last));
  call_back_after(last, 20ms);
  run_long_command();
  last = write(queue, 4096);
  call_back_after(last, 0ms);
  print_time("all_seen");
}

void every_transfer() {
  cl_mem other = clCreateBuffer(context, CL_MEM_READ_WRITE, kBytes, nullptr, nullptr);
  const std::array<std::size_t, 3> origin{};
  const std::array<std::size_t, 3> region{8, 4, 1};
  const std::size_t* at = origin.data();
  const std::size_t* size = region.data();
  const cl_image_format format{CL_RGBA, CL_UNSIGNED_INT8};
  const cl_image_desc shape{CL_MEM_OBJECT_IMAGE2D, 16, 16};
  cl_mem image =
      clCreateImage(context, CL_MEM_COPY_HOST_PTR, &format, &shape, host.data(), nullptr);
  const std::array<cl_uint, 4> color{};
  ok(clEnqueueFillBuffer(queue, other, color.data(), 4, 8, 400, 0, nullptr, nullptr));
  ok(clEnqueueCopyBuffer(queue, buffer, other, 1, 2, 300, 0, nullptr, nullptr));
  ok(clEnqueueWriteBufferRect(queue, buffer, CL_TRUE, at, at, size, 0, 0, 0, 0, host.data(), 0,
                              nullptr, nullptr));
  ok(clEnqueueCopyBufferRect(queue, buffer, other, at, at, size, 0, 0, 0, 0, 0, nullptr, nullptr));
  ok(clEnqueueFillImage(queue, image, color.data(), at, size, 0, nullptr, nullptr));
  ok(clEnqueueCopyImageToBuffer(queue, image, other, at, size, 0, 0, nullptr, nullptr));
  ok(clEnqueueCopyBufferToImage(queue, other, image, 0, at, size, 0, nullptr, nullptr));
  ok(clEnqueueReadImage(queue, image, CL_TRUE, at, size, 0, 0, host.data(), 0, nullptr, nullptr));
  for (const cl_map_flags flags : {CL_MAP_READ, CL_MAP_WRITE_INVALIDATE_REGION}) {
    void* mapped =
        clEnqueueMapBuffer(queue, buffer, CL_TRUE, flags, 64, 200, 0, nullptr, nullptr, nullptr);
    ok(clEnqueueUnmapMemObject(queue, buffer, mapped, 0, nullptr, nullptr));
  }
  ok(clEnqueueMigrateMemObjects(queue, 1, &other, CL_MIGRATE_MEM_OBJECT_HOST, 0, nullptr, nullptr));
  auto* shared = static_cast<char*>(clSVMAlloc(context, CL_MEM_READ_WRITE, 1024, 0));
  ok(clEnqueueSVMMemcpy(queue, CL_TRUE, shared + 16, host.data(), 500, 0, nullptr, nullptr));
  ok(clEnqueueSVMMemcpy(queue, CL_TRUE, host.data(), shared, 600, 0, nullptr, nullptr));
  ok(clEnqueueBarrier(queue));
  ok(clFinish(queue));
  clSVMFree(context, shared);
}

// The second queue's command is enqueued last and waits for the first's, which waits for a gate.
void dependencies() {
  cl_command_queue second = std::exchange(queue, clCreateCommandQueue(context, device, 0, nullptr));
  cl_event gate = clCreateUserEvent(context, nullptr);
  cl_event first = write(queue, 100, gate);
  ok(clFlush(queue));
  cl_event last = write(second, 200, first);
  ok(clSetUserEventStatus(gate, CL_COMPLETE));
  ok(clWaitForEvents(1, &last));
  for (cl_event event : {gate, first, last}) ok(clReleaseEvent(event));
}

void rebuild() {
  for (int round = 0; round < 2; ++round) {
    build();
    for (int i = 0; i < 2; ++i) ok(launch());
    ok(clFinish(queue));
    ok(clReleaseKernel(add_one));
    ok(clReleaseProgram(program));
  }
}

void print_what_shows(cl_command_queue made) {
  std::array<cl_queue_properties, 8> list{};
  std::size_t size = 0;
  const cl_int error =
      clGetCommandQueueInfo(made, CL_QUEUE_PROPERTIES_ARRAY, sizeof list, list.data(), &size);
  std::printf("bits %lu, list %d %zu {%lu %lu %lu}, cramped %d, ",
              info_of<cl_ulong>(clGetCommandQueueInfo, made, CL_QUEUE_PROPERTIES), error, size,
              list[0], list[1], list[2],
              clGetCommandQueueInfo(made, CL_QUEUE_PROPERTIES_ARRAY, 1, list.data(), nullptr));
  cl_event event = write(made, 8);
  ok(clFinish(made));
  ok(clReleaseCommandQueue(made));
  cl_ulong end = 0;
  std::printf("times %d\n",
              clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof end, &end, nullptr));
  ok(clReleaseEvent(event));
}

void look_for_the_layer() {
  using List = std::vector<cl_queue_properties>;
  for (const cl_bitfield bits :
       {0, CL_QUEUE_PROFILING_ENABLE, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE}) {
    print_what_shows(clCreateCommandQueue(context, device, bits, nullptr));
    const List list{CL_QUEUE_PROPERTIES, bits, 0};
    print_what_shows(clCreateCommandQueueWithProperties(context, device, list.data(), nullptr));
  }
  print_what_shows(clCreateCommandQueueWithProperties(context, device, nullptr, nullptr));
  print_what_shows(clCreateCommandQueueWithProperties(context, device, List{0}.data(), nullptr));
  cl_int error = CL_SUCCESS;
  clCreateCommandQueueWithProperties(context, device, List{0x7777, 1, 0}.data(), &error);
  std::printf("bad list %d, no queue %d\n", error,
              clEnqueueMarkerWithWaitList(nullptr, 0, nullptr, nullptr));
}

void write_many(long count) {
  for (long i = 1; i <= count; ++i) {
    ok(clReleaseEvent(write(queue, 4)));
    if (i % 100 == 0 || i == count) ok(clFinish(queue));
  }
}

void print_peak_memory(const char* name) {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  std::printf("%s %ld\n", name, usage.ru_maxrss);
}

void grow_tenfold(long count) {
  write_many(count);
  print_peak_memory("peak_kib_before");
  write_many(9 * count);
  print_peak_memory("peak_kib_after");
}

// Dies once the last of its reports to be written has all the writes, with no further OpenCL call.
void die_when_written(const std::string& summary_csv) {
  write_many(50);
  while (true) {
    std::ifstream file(summary_csv);
    for (std::string line; std::getline(file, line);) {
      if (line.find("write_buffer,,,50,") != std::string::npos) raise(SIGKILL);
    }
    std::this_thread::sleep_for(10ms);
  }
}

void leave_work_behind() {
  cl_event failing = clCreateUserEvent(context, nullptr);
  write(clCreateCommandQueue(context, device, 0, nullptr), 1, failing);
  ok(clSetUserEventStatus(failing, -5));
  write(clCreateCommandQueue(context, device, 0, nullptr), 2, clCreateUserEvent(context, nullptr));
}

// The child's uploads need none of the driver's threads, which it lacks.
void fork_twice() {
  write_many(2);
  for (const bool uses_opencl : {false, true}) {
    const pid_t child = fork();
    if (child == 0) {
      if (uses_opencl) clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, 77, host.data(), nullptr);
      std::exit(0);
    }
    int status = 0;
    waitpid(child, &status, 0);
    ok(status);
  }
}

void die_with_one_pending(int signal) {
  write(clCreateCommandQueue(context, device, 0, nullptr), 2, clCreateUserEvent(context, nullptr));
  write_many(50);
  std::this_thread::sleep_for(300ms);
  if (signal == SIGABRT) std::abort();  // POCL's compiler has a handler that returns.
  raise(signal);
}

// With no events, so that most are followers in a series. The global size tells each launch's turn.
void launch_in_bursts() {
  build();
  const std::array kernels{add_one, kernel_on_buffer("add_one")};
  const std::size_t local = 16;
  for (std::size_t turn = 0; turn < 3000; ++turn) {
    std::optional<clpulse::NamedRange> range;
    if (turn % 500 == 499) range.emplace("rare");
    const std::size_t global = local * (1 + turn / 7 % 5);
    ok(clEnqueueNDRangeKernel(queue, kernels.at(turn / 11 % 2), 1, nullptr, &global, &local, 0,
                              nullptr, nullptr));
    if (turn == 1500) {
      const std::size_t uneven = local + 1;
      ok(clEnqueueNDRangeKernel(queue, add_one, 1, nullptr, &uneven, &local, 0, nullptr, nullptr) -
         CL_INVALID_WORK_GROUP_SIZE);
    }
    if (turn % 1000 == 999) clFinish(queue);
  }
}

// The kernel that never ends is in the middle of a series. It dies once all before it have rows.
void die_in_series(const std::string& csv) {
  const char* source = kHoldSource;
  program = clCreateProgramWithSource(context, 1, &source, nullptr, nullptr);
  ok(clBuildProgram(program, 1, &device, "", nullptr, nullptr));
  cl_kernel hold = kernel_on_buffer("hold");
  cl_mem zeros = buffer;
  host.fill(1);
  cl_mem ones = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, kBytes, host.data(), nullptr);
  const std::size_t one = 1;
  for (int turn = 0; turn < 106; ++turn) {
    ok(clSetKernelArg(hold, 0, sizeof zeros, turn == 100 ? &ones : &zeros));
    ok(clEnqueueNDRangeKernel(queue, hold, 1, nullptr, &one, &one, 0, nullptr, nullptr));
  }
  ok(clFlush(queue));
  while (true) {
    std::ifstream file(csv);
    int rows = 0;
    for (std::string line; std::getline(file, line);)
      rows += line.find(",hold,") != std::string::npos ? 1 : 0;
    if (rows >= 100) raise(SIGKILL);
    std::this_thread::sleep_for(10ms);
  }
}

void outlive_command(const std::string& sign) {
  while (!std::ifstream(sign)) std::this_thread::sleep_for(10ms);
  write_many(7);
}

void build_and_allocate() {
  const char* source = kSource;
  for (const char* options : {"", "-DOTHER", "", "-Dkernel=?"}) {
    program = clCreateProgramWithSource(context, 1, &source, nullptr, nullptr);
    clBuildProgram(program, 1, &device, options, nullptr, nullptr);
  }
  const auto allocate = [](std::size_t bytes) {
    return clCreateBuffer(context, CL_MEM_READ_WRITE, bytes, nullptr, nullptr);
  };
  ok(clReleaseMemObject(allocate(2'500'000)));
  cl_mem parent = allocate(1'000'000);
  const cl_buffer_region part{0, 500'000};
  clCreateSubBuffer(parent, 0, CL_BUFFER_CREATE_TYPE_REGION, &part, nullptr);
  ok(clReleaseMemObject(parent));
  clSVMFree(context, clSVMAlloc(context, CL_MEM_READ_WRITE, 2'000'000, 0));
  allocate(1000);
}

// Each write is told by its size.
void idle_for_each_cause() {
  const auto finish_later = [](cl_command_queue which) {
    std::this_thread::sleep_for(30ms);
    ok(clFinish(which));
  };
  write(queue, 1);
  ok(clFinish(queue));

  cl_event gate = clCreateUserEvent(context, nullptr);
  ok(clEnqueueBarrierWithWaitList(queue, 1, &gate, nullptr));
  write(queue, 2);
  ok(clFlush(queue));
  std::this_thread::sleep_for(30ms);
  ok(clSetUserEventStatus(gate, CL_COMPLETE));
  ok(clFinish(queue));

  write(queue, 3);
  finish_later(queue);

  cl_command_queue other = clCreateCommandQueue(context, device, 0, nullptr);
  cl_event marker = nullptr;
  ok(clEnqueueMarkerWithWaitList(other, 0, nullptr, &marker));
  write(queue, 5, marker);
  finish_later(other);
  ok(clFinish(queue));

  std::this_thread::sleep_for(30ms);
  write(queue, 6);
  ok(clFinish(queue));
}

void enqueue_in_ranges() {
  for (int frame = 0; frame < 2; ++frame) {
    const clpulse::NamedRange outer("=frame");
    write_many(1);
    clpulse::NamedRange inner(std::string("a,b"));
    write_many(2);
    std::thread([&] {
      write_many(1);
      inner.end();
    }).join();
  }
  write_many(1);
}

// The variable counts only if the range has not started the loader.
int write_in_early_range() {
  clpulse::NamedRange("before OpenCL").end();
  const clpulse::NamedRange all("main");
  setenv("CLPULSE_SUMMARY", "0", 1);
  set_up();
  write_many(1);
  return 0;
}

// On the strict driver, which has these calls in name only.
void copy_unified_memory() {
  const auto find = [](const char* name) {
    return clGetExtensionFunctionAddressForPlatform(
        info_of<cl_platform_id>(clGetDeviceInfo, device, CL_DEVICE_PLATFORM), name);
  };
  using OnDevice = char*(cl_context, cl_device_id, const cl_ulong*, size_t, cl_uint, cl_int*);
  using OnHost = char*(cl_context, const cl_ulong*, size_t, cl_uint, cl_int*);
  using Copy = cl_int(cl_command_queue, cl_bool, void*, const void*, size_t, cl_uint,
                      const cl_event*, cl_event*);
  const auto allocate = [&](const char* name) {
    return reinterpret_cast<OnDevice*>(find(name))(context, device, nullptr, 1000, 0, nullptr);
  };
  char* on_device = allocate("clDeviceMemAllocINTEL");
  char* shared = allocate("clSharedMemAllocINTEL");
  char* pinned =
      reinterpret_cast<OnHost*>(find("clHostMemAllocINTEL"))(context, nullptr, 1000, 0, nullptr);
  std::size_t bytes = 0;
  for (const auto& [to, from] : {std::pair{on_device + 9, host.data()},
                                 {on_device, pinned},
                                 {pinned, on_device},
                                 {shared, on_device},
                                 {host.data(), shared},
                                 {pinned, host.data()}}) {
    ok(reinterpret_cast<Copy*>(find("clEnqueueMemcpyINTEL"))(queue, CL_FALSE, to, from, ++bytes, 0,
                                                             nullptr, nullptr));
  }
  ok(clFinish(queue));
  find(clpulse::test::kUnknownCall.name);
}

}  // namespace

int main(int argc, char** argv) {
  const std::string name = argc > 1 ? argv[1] : "";
  const std::string argument = argc > 2 ? argv[2] : "";
  if (name == "exit") std::atexit([] { write_many(1); });
  if (name == "early-range") return write_in_early_range();
  set_up();
  if (name == "known") known_work();
  if (name == "transfers") every_transfer();
  if (name == "dependencies") dependencies();
  if (name == "rebuild") rebuild();
  if (name == "look") look_for_the_layer();
  if (name == "writes") write_many(std::stol(argument));
  if (name == "tenfold") grow_tenfold(std::stol(argument));
  if (name == "die-when-written") die_when_written(argument);
  if (name == "exit") leave_work_behind();
  if (name == "die") die_with_one_pending(std::stoi(argument));
  if (name == "bursts") launch_in_bursts();
  if (name == "die-in-series") die_in_series(argument);
  if (name == "outlive") outlive_command(argument);
  if (name == "build-and-allocate") build_and_allocate();
  if (name == "idle-causes") idle_for_each_cause();
  if (name == "ranges") enqueue_in_ranges();
  if (name == "unified") copy_unified_memory();
  if (name == "fork") fork_twice();
}
