#include "differential/device.hpp"

#include <algorithm>
#include <cstdlib>
#include <sstream>

#include "common/info.hpp"
#include "differential/failure.hpp"

namespace clpulse::differential {
namespace {

constexpr const char* kSource = R"(
kernel void mix_words(global uint* words) {
  uint value = get_global_id(1), word = words[get_global_id(0)];
  for (uint round = 0; round < value; ++round) word = word * 1664525u + value * value + round;
  words[get_global_id(0)] = word;
}
kernel void record_order(global uint* list) {
  uint count = list[0] + 1;
  list[0] = count;
  list[count] = get_global_id(1) - 1;
})";

std::string simulations() {
  const char* variable = std::getenv("CLPULSE_SIMULATE");
  std::istringstream names(variable != nullptr ? variable : "");
  std::string text;
  for (std::string name; std::getline(names, name, ',');) text += ", simulated " + name;
  return text;
}

void find_extensions(Device& device, cl_platform_id platform) {
  const std::string names = text_of(clGetDeviceInfo, device.id, CL_DEVICE_EXTENSIONS) + ' ';
  const auto offers = [&](const std::string& name, Feature feature) {
    if (names.find(name + ' ') == std::string::npos) return false;
    device.offered.insert(feature);
    return true;
  };
  const auto find = [&]<typename Function>(Function& function, const char* name) {
    function = reinterpret_cast<Function>(clGetExtensionFunctionAddressForPlatform(platform, name));
    if (function == nullptr) fail(std::string("the device's extensions lack ") + name);
  };
  Extensions& calls = device.extensions;
  if (offers("cl_khr_create_command_queue", Feature::queue_extension))
    find(calls.create_queue, "clCreateCommandQueueWithPropertiesKHR");
  if (offers("cl_intel_unified_shared_memory", Feature::usm)) {
    find(calls.usm_allocate, "clDeviceMemAllocINTEL");
    find(calls.usm_free, "clMemBlockingFreeINTEL");
    find(calls.usm_set_argument, "clSetKernelArgMemPointerINTEL");
    find(calls.usm_copy, "clEnqueueMemcpyINTEL");
    find(calls.usm_fill, "clEnqueueMemFillINTEL");
  }
  if (offers("cl_khr_command_buffer", Feature::command_buffers)) {
    find(calls.create_command_buffer, "clCreateCommandBufferKHR");
    find(calls.record_kernel, "clCommandNDRangeKernelKHR");
    find(calls.finalize_command_buffer, "clFinalizeCommandBufferKHR");
    find(calls.enqueue_command_buffer, "clEnqueueCommandBufferKHR");
    find(calls.release_command_buffer, "clReleaseCommandBufferKHR");
  }
}

}  // namespace

Device::Device() {
  cl_platform_id platform = nullptr;
  check(clGetPlatformIDs(1, &platform, nullptr), "clGetPlatformIDs");
  check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &id, nullptr), "clGetDeviceIDs");
  context = create("clCreateContext", clCreateContext, nullptr, 1U, &id, nullptr, nullptr);
  const char* source = kSource;
  program =
      create("clCreateProgramWithSource", clCreateProgramWithSource, context, 1U, &source, nullptr);
  check(clBuildProgram(program, 1, &id, "", nullptr, nullptr), "clBuildProgram");

  const std::string platform_version = text_of(clGetPlatformInfo, platform, CL_PLATFORM_VERSION);
  description = "platform " + text_of(clGetPlatformInfo, platform, CL_PLATFORM_NAME) + ", " +
                platform_version + ", device " + text_of(clGetDeviceInfo, id, CL_DEVICE_NAME) +
                simulations();
  sub_buffer_alignment = std::max<std::size_t>(
      sizeof(Words), info_of<cl_uint>(clGetDeviceInfo, id, CL_DEVICE_MEM_BASE_ADDR_ALIGN) / 8);

  const std::string version =
      std::min(platform_version, text_of(clGetDeviceInfo, id, CL_DEVICE_VERSION));
  if ((info_of<cl_bitfield>(clGetDeviceInfo, id, CL_DEVICE_QUEUE_PROPERTIES) &
       CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) != 0)
    offered.insert(Feature::out_of_order);
  if (platform_version >= "OpenCL 2" &&
      info_of<cl_bitfield>(clGetDeviceInfo, id, CL_DEVICE_SVM_CAPABILITIES) != 0)
    offered.insert(Feature::svm);
  if (version >= "OpenCL 1.2") {
    offered.insert(Feature::opencl_1_2);
    find_extensions(*this, platform);
  }
}

Device::~Device() {
  clReleaseProgram(program);
  clReleaseContext(context);
}

cl_command_queue Device::create_queue(const QueueKind& kind) const {
  const cl_command_queue_properties bits =
      (kind.out_of_order ? CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE : 0) |
      (kind.profiling ? CL_QUEUE_PROFILING_ENABLE : 0);
  if (!kind.from_extension)
    return create("clCreateCommandQueue", clCreateCommandQueue, context, id, bits);
  const cl_ulong properties[] = {CL_QUEUE_PROPERTIES, bits, 0};
  return create("clCreateCommandQueueWithPropertiesKHR", extensions.create_queue, context, id,
                properties);
}

cl_kernel Device::create_kernel(const char* name) const {
  return create("clCreateKernel", clCreateKernel, program, name);
}

}  // namespace clpulse::differential
