#include "doctor/rig.hpp"

#include <array>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <numeric>

#include "common/names.hpp"
#include "doctor/catalog.hpp"

namespace clpulse::doctor {
namespace {

#if defined(__SANITIZE_THREAD__) || defined(__SANITIZE_ADDRESS__)
constexpr std::size_t kLargeBytes = std::size_t{2} << 20;
#else
constexpr std::size_t kLargeBytes = std::size_t{16} << 20;
#endif
constexpr std::size_t kSlots = 8192;
constexpr std::size_t kSlotBytes = 16;

[[noreturn]] void leave(const std::string& reason, int status) {
  std::puts(reason.c_str());
  std::fflush(stdout);
  std::_Exit(status);
}

// The driver may not be built for ThreadSanitizer, which must still see the hand-over.
struct Closure {
  std::function<void(cl_int)> action;
  std::atomic<bool> published = false;
};

}  // namespace

void fail(const std::string& reason) { leave(reason, 1); }
void not_applicable(const std::string& reason) { leave(reason, kNotApplicable); }

void expect(bool condition, const std::string& otherwise) {
  if (!condition) fail(otherwise);
}

void ok(cl_int code, const char* call) {
  if (code != CL_SUCCESS) fail(std::string(call) + " returned " + std::string(error_name(code)));
}

std::vector<cl_device_id> all_devices() {
  std::array<cl_platform_id, 64> platforms{};
  cl_uint count = 0;
  if (clGetPlatformIDs(platforms.size(), platforms.data(), &count) != CL_SUCCESS) return {};
  std::vector<cl_device_id> devices;
  for (cl_platform_id platform :
       std::span(platforms).first(std::min<std::size_t>(count, platforms.size()))) {
    cl_uint found = 0;
    if (clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 0, nullptr, &found) != CL_SUCCESS ||
        found == 0)
      continue;
    devices.resize(devices.size() + found);
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, found, &devices[devices.size() - found], nullptr);
  }
  return devices;
}

Rig::Rig(cl_device_id its_device) : device(its_device) {
  cl_int error = CL_SUCCESS;
  context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, &error);
  ok(error, "clCreateContext");
  std::array<cl_uint, kWords> words{};
  for (cl_mem* memory : {&target, &source}) {
    *memory = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof words, words.data(), &error);
    ok(error, "clCreateBuffer");
    buffers_.push_back(*memory);
    std::iota(words.begin(), words.end(), 1);
  }
  slots_ = buffer(kSlots * kSlotBytes);
}

Rig::~Rig() {
  for (cl_command_queue made : queues_) clReleaseCommandQueue(made);
  if (kernel_ != nullptr) clReleaseKernel(kernel_);
  for (cl_mem memory : buffers_) clReleaseMemObject(memory);
  clReleaseContext(context);
}

cl_command_queue Rig::new_queue(cl_command_queue_properties properties) const {
  const auto offered =
      info_of<cl_command_queue_properties>(clGetDeviceInfo, device, CL_DEVICE_QUEUE_PROPERTIES);
  if ((properties & ~offered & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) != 0) {
    not_applicable("the device has no out-of-order queues");
  }
  cl_int error = CL_SUCCESS;
  cl_command_queue made = clCreateCommandQueue(context, device, properties, &error);
  ok(error, "clCreateCommandQueue");
  return made;
}

cl_command_queue Rig::queue(cl_command_queue_properties properties) {
  return queues_.emplace_back(new_queue(properties));
}

cl_event Rig::user_event() const {
  cl_int error = CL_SUCCESS;
  cl_event event = clCreateUserEvent(context, &error);
  ok(error, "clCreateUserEvent");
  return event;
}

cl_mem Rig::buffer(std::size_t bytes) {
  cl_int error = CL_SUCCESS;
  buffers_.push_back(clCreateBuffer(context, CL_MEM_READ_WRITE, bytes, nullptr, &error));
  ok(error, "clCreateBuffer");
  return buffers_.back();
}

cl_kernel Rig::kernel() {
  if (kernel_ != nullptr) return kernel_;
  const char* code = "kernel void count(global uint* words) { words[get_global_id(0)] += 1; }";
  cl_int error = CL_SUCCESS;
  cl_program program = clCreateProgramWithSource(context, 1, &code, nullptr, &error);
  ok(error, "clCreateProgramWithSource");
  ok(clBuildProgram(program, 0, nullptr, "", nullptr, nullptr), "clBuildProgram");
  kernel_ = clCreateKernel(program, "count", &error);
  ok(error, "clCreateKernel");
  clReleaseProgram(program);
  ok(clSetKernelArg(kernel_, 0, sizeof target, &target), "clSetKernelArg");
  cl_command_queue first = queue();
  const Held warm_up = launch(first);
  ok(clFinish(first), "clFinish");
  return kernel_;
}

cl_event Rig::launch(cl_command_queue queue, std::vector<cl_event> waits) {
  const std::size_t size = 1;
  cl_event event = nullptr;
  ok(clEnqueueNDRangeKernel(queue, kernel(), 1, nullptr, &size, &size,
                            static_cast<cl_uint>(waits.size()),
                            waits.empty() ? nullptr : waits.data(), &event),
     "clEnqueueNDRangeKernel");
  return event;
}

cl_event Rig::tiny(cl_command_queue queue, std::vector<cl_event> waits) const {
  cl_event event = nullptr;
  // Each has a place of its own to write to, since copies on different queues run at once.
  ok(clEnqueueCopyBuffer(queue, source, slots_, 0, next_slot_++ % kSlots * kSlotBytes, kSlotBytes,
                         static_cast<cl_uint>(waits.size()), waits.empty() ? nullptr : waits.data(),
                         &event),
     "clEnqueueCopyBuffer");
  return event;
}

cl_event Rig::copy_source_to_target(cl_command_queue queue) const {
  cl_event event = nullptr;
  ok(clEnqueueCopyBuffer(queue, source, target, 0, 0, kWords * sizeof(cl_uint), 0, nullptr, &event),
     "clEnqueueCopyBuffer");
  return event;
}

cl_event Rig::slow(cl_command_queue queue) {
  if (large_ == nullptr) large_ = buffer(2 * kLargeBytes);
  cl_event event = nullptr;
  ok(clEnqueueCopyBuffer(queue, large_, large_, 0, kLargeBytes, kLargeBytes, 0, nullptr, &event),
     "clEnqueueCopyBuffer");
  return event;
}

cl_event Rig::marker(cl_command_queue queue) const {
  cl_event event = nullptr;
  const bool old = text_of(clGetDeviceInfo, device, CL_DEVICE_VERSION).starts_with("OpenCL 1.1");
  ok(old ? clEnqueueMarker(queue, &event) : clEnqueueMarkerWithWaitList(queue, 0, nullptr, &event),
     "clEnqueueMarker");
  return event;
}

void on(cl_event event, cl_int trigger, std::function<void(cl_int)> action) {
  const auto call = [](cl_event, cl_int status, void* data) {
    static_cast<Closure*>(data)->published.load();
    const std::unique_ptr<Closure> closure(static_cast<Closure*>(data));
    closure->action(status);
  };
  auto* closure = new Closure{std::move(action)};
  closure->published = true;
  ok(clSetEventCallback(event, trigger, call, closure), "clSetEventCallback");
}

cl_int status_of(cl_event event) {
  cl_int status = 0;
  ok(clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, nullptr),
     "clGetEventInfo");
  return status;
}

cl_ulong time_of(cl_event event, cl_profiling_info which) {
  cl_ulong time = 0;
  ok(clGetEventProfilingInfo(event, which, sizeof time, &time, nullptr), "clGetEventProfilingInfo");
  return time;
}

void Log::add(int value) {
  const std::lock_guard lock(mutex_);
  values_.push_back(value);
  grown_.notify_all();
}

std::vector<int> Log::await(std::size_t count, const std::string& otherwise) {
  std::unique_lock lock(mutex_);
  while (values_.size() < count) {
    const std::size_t so_far = values_.size();
    expect(grown_.wait_for(lock, patience, [&] { return values_.size() > so_far; }), otherwise);
  }
  return values_;
}

std::vector<int> Log::values() {
  const std::lock_guard lock(mutex_);
  return values_;
}

std::string text(std::span<const int> values) {
  std::string list;
  for (const int value : values) list += (list.empty() ? "" : ", ") + std::to_string(value);
  return list;
}

}  // namespace clpulse::doctor
