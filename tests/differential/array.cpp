#include "differential/array.hpp"

#include "differential/failure.hpp"

namespace clpulse::differential {
namespace {

constexpr std::size_t kBytes = sizeof(Words);
constexpr std::size_t kItems = std::tuple_size_v<Words>;

// Calls a function that takes the queue first, and the wait list and the event last.
template <typename Function, typename... Arguments>
cl_int enqueue(const Enqueue& call, Function function, Arguments... arguments) {
  return function(call.queue, arguments..., call.wait_count, call.wait_list, call.event);
}

}  // namespace

cl_int launch(const Enqueue& call, cl_kernel kernel, std::size_t items, cl_uint value) {
  const std::size_t offset[] = {0, value};
  const std::size_t size[] = {items, 1};
  return enqueue(call, clEnqueueNDRangeKernel, kernel, 2U, offset, size, size);
}

Array::Array(const Device& device, Storage storage, cl_mem parent, std::size_t offset)
    : device_(device), storage_(storage), kernel_(device.create_kernel("mix_words")) {
  const cl_mem_flags flags = CL_MEM_READ_WRITE;
  const cl_buffer_region region{offset, kBytes};
  switch (storage) {
    case Storage::buffer:
      buffer_ = create("clCreateBuffer", clCreateBuffer, device.context, flags, kBytes, nullptr);
      break;
    case Storage::sub_buffer:
      buffer_ = create("clCreateSubBuffer", clCreateSubBuffer, parent, flags,
                       cl_buffer_create_type{CL_BUFFER_CREATE_TYPE_REGION}, &region);
      break;
    case Storage::svm:
      pointer_ = clSVMAlloc(device.context, flags, kBytes, 0);
      if (pointer_ == nullptr) fail("clSVMAlloc returned null");
      check(clSetKernelArgSVMPointer(kernel_, 0, pointer_), "clSetKernelArgSVMPointer");
      return;
    case Storage::usm:
      pointer_ = create("clDeviceMemAllocINTEL", device.extensions.usm_allocate, device.context,
                        device.id, nullptr, kBytes, 0U);
      check(device.extensions.usm_set_argument(kernel_, 0, pointer_),
            "clSetKernelArgMemPointerINTEL");
      return;
  }
  check(clSetKernelArg(kernel_, 0, sizeof buffer_, &buffer_), "clSetKernelArg");
}

Array::~Array() {
  check(clReleaseKernel(kernel_), "clReleaseKernel");
  if (buffer_ != nullptr) check(clReleaseMemObject(buffer_), "clReleaseMemObject");
  if (storage_ == Storage::svm) clSVMFree(device_.context, pointer_);
  if (storage_ != Storage::usm) return;
  // It waits for the commands that used the memory, and Intel's passes on their failure.
  const cl_int error = device_.extensions.usm_free(device_.context, pointer_);
  if (error != CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST) check(error, "clMemBlockingFreeINTEL");
}

cl_int Array::mix(const Enqueue& call, cl_uint value) const {
  return launch(call, kernel_, kItems, value);
}

void* Array::record_mix(cl_command_queue queue, cl_uint value) const {
  const Extensions& calls = device_.extensions;
  void* commands =
      create("clCreateCommandBufferKHR", calls.create_command_buffer, 1U, &queue, nullptr);
  const std::size_t offset[] = {0, value};
  const std::size_t size[] = {kItems, 1};
  check(calls.record_kernel(commands, nullptr, nullptr, kernel_, 2, offset, size, size, 0, nullptr,
                            nullptr, nullptr),
        "clCommandNDRangeKernelKHR");
  check(calls.finalize_command_buffer(commands), "clFinalizeCommandBufferKHR");
  return commands;
}

cl_int Array::fill(const Enqueue& call, const cl_uint& value) const {
  if (buffer_ != nullptr)
    return enqueue(call, clEnqueueFillBuffer, buffer_, &value, sizeof value, 0U, kBytes);
  return enqueue(call, storage_ == Storage::svm ? clEnqueueSVMMemFill : device_.extensions.usm_fill,
                 pointer_, &value, sizeof value, kBytes);
}

cl_int Array::copy_pointers(const Enqueue& call, void* to, const void* from) const {
  return enqueue(call, storage_ == Storage::svm ? clEnqueueSVMMemcpy : device_.extensions.usm_copy,
                 call.blocking, to, from, kBytes);
}

cl_int Array::copy_from(const Enqueue& call, const Array& source) const {
  if (buffer_ == nullptr) return copy_pointers(call, pointer_, source.pointer_);
  return enqueue(call, clEnqueueCopyBuffer, source.buffer_, buffer_, 0U, 0U, kBytes);
}

cl_int Array::write(const Enqueue& call, const Words& words) const {
  if (buffer_ == nullptr) return copy_pointers(call, pointer_, words.data());
  return enqueue(call, clEnqueueWriteBuffer, buffer_, call.blocking, 0U, kBytes, words.data());
}

cl_int Array::read(const Enqueue& call, Words& words) const {
  if (buffer_ == nullptr) return copy_pointers(call, words.data(), pointer_);
  return enqueue(call, clEnqueueReadBuffer, buffer_, call.blocking, 0U, kBytes, words.data());
}

void* Array::map(const Enqueue& call) const {
  const cl_map_flags flags = CL_MAP_READ | CL_MAP_WRITE;
  if (buffer_ != nullptr) {
    return create("clEnqueueMapBuffer", clEnqueueMapBuffer, call.queue, buffer_, call.blocking,
                  flags, 0U, kBytes, call.wait_count, call.wait_list, call.event);
  }
  check(enqueue(call, clEnqueueSVMMap, call.blocking, flags, pointer_, kBytes), "clEnqueueSVMMap");
  return pointer_;
}

cl_int Array::unmap(const Enqueue& call, void* mapped) const {
  if (buffer_ == nullptr) return enqueue(call, clEnqueueSVMUnmap, mapped);
  return enqueue(call, clEnqueueUnmapMemObject, buffer_, mapped);
}

}  // namespace clpulse::differential
