// Brings the clEnqueue functions to one shape, for layers that treat them alike.
#pragma once

#include <CL/cl_icd.h>

#include <new>
#include <span>
#include <tuple>
#include <type_traits>

#include "common/function_ref.hpp"

namespace clpulse {

/// The arguments that all clEnqueue calls share.
struct Submission {
  cl_command_queue queue = nullptr;
  cl_bool blocking = CL_FALSE;
  cl_uint wait_count = 0;
  const cl_event* wait_list = nullptr;
  cl_event* event = nullptr;

  std::span<const cl_event> waits() const { return {wait_list, wait_count}; }
};

/// Makes the driver's call, with the shared arguments replaced.
using Submit = FunctionRef<cl_int(const Submission&)>;

inline constexpr std::size_t kNeverBlocks = 0;

/// Stands in for the function in `Slot`. `Hook` has `next()`, the table to call, and
/// `enqueue<Slot, Type>(arguments, asked, submit)`, which gets all the arguments as a tuple.
/// `submit` converts to Submit, and may also be given another table to call.
///
/// All begin with the queue and end with the wait list and the event. The two maps add an error
/// output, and return a pointer.
template <typename Hook, auto Slot, cl_command_type Type, std::size_t BlockingAt, typename Result,
          typename... Args>
Result CL_API_CALL enqueue_call(Args... args) {
  constexpr bool kIsMap = std::is_pointer_v<Result>;
  constexpr std::size_t kEventAt = sizeof...(Args) - (kIsMap ? 2 : 1);
  const std::tuple arguments(args...);
  Submission asked{.queue = std::get<0>(arguments),
                   .wait_count = std::get<kEventAt - 2>(arguments),
                   .wait_list = std::get<kEventAt - 1>(arguments),
                   .event = std::get<kEventAt>(arguments)};
  if constexpr (BlockingAt != kNeverBlocks) asked.blocking = std::get<BlockingAt>(arguments);

  [[maybe_unused]] void* mapped = nullptr;
  const auto submit = [&](const Submission& submission,
                          const cl_icd_dispatch& table = Hook::next()) {
    auto changed = arguments;
    std::get<0>(changed) = submission.queue;
    if constexpr (BlockingAt != kNeverBlocks) std::get<BlockingAt>(changed) = submission.blocking;
    std::get<kEventAt - 2>(changed) = submission.wait_count;
    std::get<kEventAt - 1>(changed) = submission.wait_list;
    std::get<kEventAt>(changed) = submission.event;
    if constexpr (kIsMap) {
      cl_int map_error = CL_SUCCESS;
      std::get<kEventAt + 1>(changed) = &map_error;
      mapped = std::apply(table.*Slot, changed);
      return map_error;
    } else {
      return std::apply(table.*Slot, changed);
    }
  };
  cl_int error = CL_SUCCESS;
  try {
    error = Hook::template enqueue<Slot, Type>(arguments, asked, submit);
  } catch (const std::bad_alloc&) {
    error = CL_OUT_OF_HOST_MEMORY;
  }
  if constexpr (kIsMap) {
    if (cl_int* output = std::get<kEventAt + 1>(arguments)) *output = error;
    return error == CL_SUCCESS ? mapped : nullptr;
  } else {
    return error;
  }
}

template <typename Hook, auto Slot, cl_command_type Type, std::size_t BlockingAt, typename Result,
          typename... Args>
void hook_enqueue_call(Result(CL_API_CALL*& slot)(Args...)) {
  if (slot != nullptr) slot = enqueue_call<Hook, Slot, Type, BlockingAt, Result, Args...>;
}

/// Hooks all but clEnqueueMarker, clEnqueueBarrier and clEnqueueWaitForEvents, whose shapes differ.
template <typename Hook>
void hook_enqueue_calls(cl_icd_dispatch& table) {
#define CLPULSE_HOOK(name, type, blocking_at) \
  hook_enqueue_call<Hook, &cl_icd_dispatch::name, type, blocking_at>(table.name)
  CLPULSE_HOOK(clEnqueueReadBuffer, CL_COMMAND_READ_BUFFER, 2);
  CLPULSE_HOOK(clEnqueueWriteBuffer, CL_COMMAND_WRITE_BUFFER, 2);
  CLPULSE_HOOK(clEnqueueReadBufferRect, CL_COMMAND_READ_BUFFER_RECT, 2);
  CLPULSE_HOOK(clEnqueueWriteBufferRect, CL_COMMAND_WRITE_BUFFER_RECT, 2);
  CLPULSE_HOOK(clEnqueueReadImage, CL_COMMAND_READ_IMAGE, 2);
  CLPULSE_HOOK(clEnqueueWriteImage, CL_COMMAND_WRITE_IMAGE, 2);
  CLPULSE_HOOK(clEnqueueMapBuffer, CL_COMMAND_MAP_BUFFER, 2);
  CLPULSE_HOOK(clEnqueueMapImage, CL_COMMAND_MAP_IMAGE, 2);
  CLPULSE_HOOK(clEnqueueSVMMemcpy, CL_COMMAND_SVM_MEMCPY, 1);
  CLPULSE_HOOK(clEnqueueSVMMap, CL_COMMAND_SVM_MAP, 1);
  CLPULSE_HOOK(clEnqueueCopyBuffer, CL_COMMAND_COPY_BUFFER, kNeverBlocks);
  CLPULSE_HOOK(clEnqueueCopyBufferRect, CL_COMMAND_COPY_BUFFER_RECT, kNeverBlocks);
  CLPULSE_HOOK(clEnqueueFillBuffer, CL_COMMAND_FILL_BUFFER, kNeverBlocks);
  CLPULSE_HOOK(clEnqueueCopyImage, CL_COMMAND_COPY_IMAGE, kNeverBlocks);
  CLPULSE_HOOK(clEnqueueCopyImageToBuffer, CL_COMMAND_COPY_IMAGE_TO_BUFFER, kNeverBlocks);
  CLPULSE_HOOK(clEnqueueCopyBufferToImage, CL_COMMAND_COPY_BUFFER_TO_IMAGE, kNeverBlocks);
  CLPULSE_HOOK(clEnqueueFillImage, CL_COMMAND_FILL_IMAGE, kNeverBlocks);
  CLPULSE_HOOK(clEnqueueUnmapMemObject, CL_COMMAND_UNMAP_MEM_OBJECT, kNeverBlocks);
  CLPULSE_HOOK(clEnqueueMigrateMemObjects, CL_COMMAND_MIGRATE_MEM_OBJECTS, kNeverBlocks);
  CLPULSE_HOOK(clEnqueueNDRangeKernel, CL_COMMAND_NDRANGE_KERNEL, kNeverBlocks);
  CLPULSE_HOOK(clEnqueueTask, CL_COMMAND_TASK, kNeverBlocks);
  CLPULSE_HOOK(clEnqueueNativeKernel, CL_COMMAND_NATIVE_KERNEL, kNeverBlocks);
  CLPULSE_HOOK(clEnqueueMarkerWithWaitList, CL_COMMAND_MARKER, kNeverBlocks);
  CLPULSE_HOOK(clEnqueueBarrierWithWaitList, CL_COMMAND_BARRIER, kNeverBlocks);
  CLPULSE_HOOK(clEnqueueSVMFree, CL_COMMAND_SVM_FREE, kNeverBlocks);
  CLPULSE_HOOK(clEnqueueSVMMemFill, CL_COMMAND_SVM_MEMFILL, kNeverBlocks);
  CLPULSE_HOOK(clEnqueueSVMUnmap, CL_COMMAND_SVM_UNMAP, kNeverBlocks);
  CLPULSE_HOOK(clEnqueueSVMMigrateMem, CL_COMMAND_SVM_MIGRATE_MEM, kNeverBlocks);
  CLPULSE_HOOK(clEnqueueAcquireGLObjects, CL_COMMAND_ACQUIRE_GL_OBJECTS, kNeverBlocks);
  CLPULSE_HOOK(clEnqueueReleaseGLObjects, CL_COMMAND_RELEASE_GL_OBJECTS, kNeverBlocks);
  CLPULSE_HOOK(clEnqueueAcquireEGLObjectsKHR, CL_COMMAND_ACQUIRE_EGL_OBJECTS_KHR, kNeverBlocks);
  CLPULSE_HOOK(clEnqueueReleaseEGLObjectsKHR, CL_COMMAND_RELEASE_EGL_OBJECTS_KHR, kNeverBlocks);
#undef CLPULSE_HOOK
}

/// Markers and barriers do no work of their own.
constexpr bool is_marker(cl_command_type type) {
  return type == CL_COMMAND_MARKER || type == CL_COMMAND_BARRIER;
}

/// The kernel among such a call's arguments, or null.
template <cl_command_type Type, typename Arguments>
cl_kernel kernel_of([[maybe_unused]] const Arguments& arguments) {
  if constexpr (Type == CL_COMMAND_NDRANGE_KERNEL || Type == CL_COMMAND_TASK) {
    return std::get<1>(arguments);
  } else {
    return nullptr;
  }
}

}  // namespace clpulse
