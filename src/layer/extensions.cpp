// Extension functions. The program looks them up by name, and gets a wrapper that goes through the
// core. The wrapper calls the real function of whichever platform its arguments belong to.

#include <algorithm>
#include <map>
#include <string_view>

#include "check/calls.hpp"
#include "check/kernel_calls.hpp"
#include "check/memory_calls.hpp"
#include "core/boundary.hpp"
#include "core/enqueue.hpp"
#include "core/model.hpp"
#include "core/service.hpp"
#include "layer/hooks.hpp"
#include "report/allocations.hpp"
#include "report/call_times.hpp"
#include "report/journal_writer.hpp"
#include "workarounds/wrapped_calls.hpp"

namespace clpulse::layer {
namespace {

struct Wrapped {
  std::string_view name;
  void* wrapper;
  void* checked_wrapper;
  /// Unless `always`, only the checks of memory and the reports need it.
  enum class Needed : bool { always, for_memory } needed = Needed::always;
};

// Null if the platform lacks it. `name` is a constant, and is told by its address.
void* real_address(const char* name, cl_platform_id platform) {
  struct Known : Guarded<std::map<std::pair<const void*, cl_platform_id>, void*>> {};
  if (platform == nullptr) return nullptr;
  const auto known = os::per_process<Known>().lock();
  void*& address = (*known)[{name, platform}];
  if (address == nullptr)
    address = core::cl().clGetExtensionFunctionAddressForPlatform(platform, name);
  return address;
}

template <ConstantText Function, typename Signature>
Signature* real_function(cl_platform_id platform) {
  return reinterpret_cast<Signature*>(real_address(Function.text, platform));
}

bool checks_memory() { return check::the_options != nullptr && check::options().tracks_memory(); }

// Null for a bad handle.
cl_platform_id platform_of(cl_device_id device) {
  return info_of<cl_platform_id>(core::cl().clGetDeviceInfo, device, CL_DEVICE_PLATFORM);
}

cl_platform_id platform_of(cl_command_queue handle) {
  if (const core::Queue* queue = core::program_queue(handle)) return queue->device.load()->platform;
  return platform_of(
      info_of<cl_device_id>(core::cl().clGetCommandQueueInfo, handle, CL_QUEUE_DEVICE));
}

cl_platform_id platform_of(cl_context context) {
  const core::Device* device = core::first_device_of(context);
  return device != nullptr ? device->platform : nullptr;
}

/// `Args` are the arguments between the queue and the wait list.
template <ConstantText Function, cl_command_type Type, std::size_t BlockingAt, typename Describe,
          typename... Args>
struct EnqueueWrapper {
  static cl_int call(cl_command_queue queue, Args... args, cl_uint count, const cl_event* list,
                     cl_event* event) {
    cl_platform_id platform = platform_of(queue);
    if (platform == nullptr) return CL_INVALID_COMMAND_QUEUE;
    auto* real = real_function<Function, decltype(call)>(platform);
    if (real == nullptr) return CL_INVALID_OPERATION;
    return intercept<Type, BlockingAt, Describe>(core::enqueue, real, queue, args..., count, list,
                                                 event);
  }
};

template <ConstantText Function, auto Wrapper>
Wrapped wrapped_by() {
  constexpr auto kTimed = report::timed<Function, core::boundary<Wrapper>>;
  return {Function.text, reinterpret_cast<void*>(kTimed),
          reinterpret_cast<void*>(check::checked<Function, kTimed>)};
}

template <ConstantText Function, auto Wrapper>
Wrapped watched_by() {
  Wrapped wrapped = wrapped_by<Function, Wrapper>();
  wrapped.needed = Wrapped::Needed::for_memory;
  return wrapped;
}

template <ConstantText Function, cl_command_type Type, std::size_t BlockingAt, typename... Args>
Wrapped enqueues(auto describe) {
  return wrapped_by<
      Function, EnqueueWrapper<Function, Type, BlockingAt, decltype(describe), Args...>::call>();
}

template <ConstantText Function, typename Properties, typename... Rest>
cl_command_queue create_extension_queue(cl_context context, cl_device_id device,
                                        Properties properties, Rest... rest) {
  auto* real =
      real_function<Function, cl_command_queue(cl_context, cl_device_id, Properties, Rest...)>(
          platform_of(device));
  if (real == nullptr) {
    set_error(std::get<sizeof...(Rest) - 1>(std::tuple(rest...)), CL_INVALID_DEVICE);
    return nullptr;
  }
  return create_queue(properties,
                      [&](Properties given) { return real(context, device, given, rest...); });
}

template <ConstantText Function, typename... Args>
Wrapped creates_queue() {
  return wrapped_by<Function, create_extension_queue<Function, Args...>>();
}

// A command buffer may be enqueued with no queue named, and then runs on those it was made for.

using CommandBuffer = void*;
struct FirstQueues : Guarded<std::map<CommandBuffer, std::pair<cl_command_queue, cl_platform_id>>> {
};

// For a buffer with no entry, as in the child of a fork.
std::atomic<cl_platform_id> last_platform_with_buffers = nullptr;

CommandBuffer remember(CommandBuffer buffer, cl_command_queue queue) {
  // An entry is replaced when its address is used again.
  const std::pair entry(queue, platform_of(queue));
  if (buffer == nullptr) return buffer;
  last_platform_with_buffers = entry.second;
  (*os::per_process<FirstQueues>().lock())[buffer] = entry;
  if (checks_memory()) check::note_new_command_buffer(buffer);
  return buffer;
}

cl_command_queue first_of(cl_uint count, const cl_command_queue* queues) {
  return count != 0 && queues != nullptr ? queues[0] : nullptr;
}

CommandBuffer create_command_buffer(cl_uint count, const cl_command_queue* queues,
                                    const cl_ulong* properties, cl_int* error) {
  cl_platform_id platform = platform_of(first_of(count, queues));
  if (platform == nullptr) {
    set_error(error, count == 0 || queues == nullptr ? CL_INVALID_VALUE : CL_INVALID_COMMAND_QUEUE);
    return nullptr;
  }
  auto* real = real_function<"clCreateCommandBufferKHR", decltype(create_command_buffer)>(platform);
  if (real == nullptr) set_error(error, CL_INVALID_OPERATION);
  return real != nullptr ? remember(real(count, queues, properties, error), queues[0]) : nullptr;
}

std::pair<cl_command_queue, cl_platform_id> origin_of(CommandBuffer buffer) {
  const auto known = os::per_process<FirstQueues>().lock();
  const auto found = known->find(buffer);
  return found != known->end() ? found->second : std::pair<cl_command_queue, cl_platform_id>{};
}

constexpr cl_int kInvalidCommandBuffer = -1138;

CommandBuffer remap_command_buffer(CommandBuffer buffer, cl_bool automatic, cl_uint count,
                                   const cl_command_queue* queues, cl_uint handle_count,
                                   const void* handles, void* new_handles, cl_int* error) {
  auto* real = real_function<"clRemapCommandBufferKHR", decltype(remap_command_buffer)>(
      origin_of(buffer).second);
  if (real == nullptr) {
    set_error(error, kInvalidCommandBuffer);
    return nullptr;
  }
  return remember(real(buffer, automatic, count, queues, handle_count, handles, new_handles, error),
                  first_of(count, queues));
}

// One that spans several queues takes its position in the first.
cl_int enqueue_command_buffer(cl_uint count, cl_command_queue* queues, CommandBuffer buffer,
                              cl_uint wait_count, const cl_event* wait_list, cl_event* event) {
  const auto [own_queue, platform] = origin_of(buffer);
  auto* real =
      real_function<"clEnqueueCommandBufferKHR", decltype(enqueue_command_buffer)>(platform);
  if (real == nullptr) return kInvalidCommandBuffer;
  cl_command_queue queue = count != 0 && queues != nullptr ? queues[0] : own_queue;
  const auto submit = [&](cl_command_queue given, CommandBuffer /*buffer*/, auto... rest) {
    // A workaround may have chosen another queue.
    return given == queue || count > 1 ? real(count, queues, buffer, rest...)
                                       : real(1, &given, buffer, rest...);
  };
  constexpr auto describe = [](CommandBuffer which, auto...) {
    return Operands{.command_buffer = which};
  };
  return intercept<kCommandBuffer, kNeverBlocks, decltype(describe)>(
      core::enqueue, submit, queue, buffer, wait_count, wait_list, event);
}

// These make or free the driver's objects, so the workarounds for such calls apply.
template <ConstantText Function>
cl_int on_command_buffer(CommandBuffer buffer) {
  cl_platform_id platform = origin_of(buffer).second;
  if (platform == nullptr) platform = last_platform_with_buffers;
  auto* real = real_function<Function, cl_int(CommandBuffer)>(platform);
  cl_int error = kInvalidCommandBuffer;
  if (real != nullptr) workarounds::run_wrapped(platform, [&] { error = real(buffer); });
  return error;
}

// These enqueue nothing, and are wrapped only for the checks of memory and the reports.

cl_int record_launch(CommandBuffer buffer, cl_command_queue queue, const cl_ulong* properties,
                     cl_kernel kernel, cl_uint dimensions, const size_t* offset,
                     const size_t* global, const size_t* local, cl_uint wait_count,
                     const cl_uint* wait_list, cl_uint* point, void* handle) {
  auto* real =
      real_function<"clCommandNDRangeKernelKHR", decltype(record_launch)>(origin_of(buffer).second);
  if (real == nullptr) return kInvalidCommandBuffer;
  const cl_int error = real(buffer, queue, properties, kernel, dimensions, offset, global, local,
                            wait_count, wait_list, point, handle);
  if (error == CL_SUCCESS && checks_memory())
    check::note_recorded_launch(buffer, kernel,
                                operands::launch(kernel, dimensions, offset, global, local));
  return error;
}

/// `Device` is empty for the host's memory.
template <ConstantText Function, check::Allocation::Sharing Sharing, typename... Device>
struct UnifiedAllocation {
  static void* call(cl_context context, Device... device, const cl_ulong* properties, size_t size,
                    cl_uint alignment, cl_int* error) {
    auto* real = real_function<Function, decltype(call)>(platform_of(context));
    if (real == nullptr) set_error(error, CL_INVALID_CONTEXT);
    void* pointer =
        real != nullptr ? real(context, device..., properties, size, alignment, error) : nullptr;
    if (checks_memory()) check::note_allocation(pointer, size, Sharing, "USM allocation");
    constexpr auto kLocation =
        sizeof...(Device) == 0 ? report::Location::host : report::Location::device;
    if (report::is_recording()) report::note_allocation(pointer, {size, kLocation});
    return pointer;
  }
};

template <ConstantText Function, check::Allocation::Sharing Sharing, typename... Device>
Wrapped allocates() {
  return watched_by<Function, UnifiedAllocation<Function, Sharing, Device...>::call>();
}

template <ConstantText Function, bool Waits>
cl_int free_unified(cl_context context, void* pointer) {
  auto* real = real_function<Function, cl_int(cl_context, void*)>(platform_of(context));
  if (real == nullptr) return CL_INVALID_CONTEXT;
  if (checks_memory() && !check::note_free(pointer, Waits)) return CL_SUCCESS;
  if (report::is_recording()) report::note_frees({&pointer, 1});
  return real(context, pointer);
}

cl_int set_unified_argument(cl_kernel kernel, cl_uint index, const void* pointer) {
  auto* real = real_function<"clSetKernelArgMemPointerINTEL", decltype(set_unified_argument)>(
      platform_of(info_of<cl_context>(core::cl().clGetKernelInfo, kernel, CL_KERNEL_CONTEXT)));
  const cl_int error = real != nullptr ? real(kernel, index, pointer) : CL_INVALID_KERNEL;
  if (error == CL_SUCCESS && checks_memory()) check::note_pointer_argument(kernel, index, pointer);
  return error;
}

// The GL, EGL and Direct3D calls are not here: they have slots in the dispatch table.
std::span<const Wrapped> wrappers() {
  using namespace operands;
  using Text = const char*;
  using From = const void*;
  using To = void*;
  using Memories = const cl_mem*;
  constexpr std::size_t kNever = kNeverBlocks;
  constexpr cl_command_type kOther = kExtensionCommand;
  constexpr auto kNone = kNoOperands;
  constexpr auto set_pointer = [](To to, cl_int, Size bytes, auto...) {
    return Operands{{}, {pointer, to}, bytes};
  };
  constexpr auto migrate_pointer = [](From at, Size bytes, cl_bitfield flags, auto...) {
    return Operands{.source{pointer, at}, .bytes = bytes, .flags = flags};
  };
  constexpr auto copy_pointer_rect = [](cl_bool, To to, From from, Sizes to_origin,
                                        Sizes from_origin, Sizes region, Size to_row, Size to_slice,
                                        Size from_row, Size from_slice, auto...) {
    return copy_rect<pointer>(from, to, from_origin, to_origin, region, from_row, from_slice,
                              to_row, to_slice);
  };
  constexpr auto fill_pointer_rect = [](To to, Sizes origin, Sizes region, Size row, Size slice,
                                        auto...) {
    return Operands{{}, {pointer, to, 0, origin, row, slice}, 0, region};
  };
  using enum check::Allocation::Sharing;
  // clang-format off
  static const auto all = std::to_array<Wrapped>({
    enqueues<"clEnqueueMemcpyINTEL", CL_COMMAND_SVM_MEMCPY, 1, cl_bool, To, From, Size>(copy_pointer),
    enqueues<"clEnqueueMemFillINTEL", CL_COMMAND_SVM_MEMFILL, kNever, To, From, Size, Size>(fill_pointer),
    enqueues<"clEnqueueMemsetINTEL", CL_COMMAND_SVM_MEMFILL, kNever, To, cl_int, Size>(set_pointer),
    enqueues<"clEnqueueMigrateMemINTEL", CL_COMMAND_SVM_MIGRATE_MEM, kNever, From, Size, cl_bitfield>(migrate_pointer),
    enqueues<"clEnqueueMemAdviseINTEL", kOther, kNever, From, Size, cl_uint>(kNone),
    enqueues<"clEnqueueReadGlobalVariableINTEL", kOther, 3, cl_program, Text, cl_bool, Size, Size, To>(kNone),
    enqueues<"clEnqueueWriteGlobalVariableINTEL", kOther, 3, cl_program, Text, cl_bool, Size, Size, From>(kNone),
    enqueues<"clEnqueueReadHostPipeINTEL", kOther, 3, cl_program, Text, cl_bool, To, Size>(kNone),
    enqueues<"clEnqueueWriteHostPipeINTEL", kOther, 3, cl_program, Text, cl_bool, From, Size>(kNone),
    enqueues<"clEnqueueNDCountKernelINTEL", CL_COMMAND_NDRANGE_KERNEL, kNever, cl_kernel, cl_uint, Sizes, Sizes, Sizes>(launch),
    enqueues<"clEnqueueAcquireVA_APIMediaSurfacesINTEL", kOther, kNever, cl_uint, Memories>(listed),
    enqueues<"clEnqueueReleaseVA_APIMediaSurfacesINTEL", kOther, kNever, cl_uint, Memories>(listed),
    enqueues<"clEnqueueAcquireDX9ObjectsINTEL", kOther, kNever, cl_uint, Memories>(listed),
    enqueues<"clEnqueueReleaseDX9ObjectsINTEL", kOther, kNever, cl_uint, Memories>(listed),
    enqueues<"clEnqueueWaitSemaphoresKHR", kOther, kNever, cl_uint, From, From>(kNone),
    enqueues<"clEnqueueSignalSemaphoresKHR", kOther, kNever, cl_uint, From, From>(kNone),
    enqueues<"clEnqueueAcquireExternalMemObjectsKHR", kOther, kNever, cl_uint, Memories>(listed),
    enqueues<"clEnqueueReleaseExternalMemObjectsKHR", kOther, kNever, cl_uint, Memories>(listed),
    enqueues<"clEnqueueMigrateMemObjectEXT", CL_COMMAND_MIGRATE_MEM_OBJECTS, kNever, cl_uint, Memories, cl_bitfield>(migrate),
    enqueues<"clEnqueueSVMMemcpyRectPOCL", CL_COMMAND_SVM_MEMCPY, 1, cl_bool, To, From, Sizes, Sizes, Sizes, Size, Size, Size, Size>(copy_pointer_rect),
    enqueues<"clEnqueueSVMMemFillRectPOCL", CL_COMMAND_SVM_MEMFILL, kNever, To, Sizes, Sizes, Size, Size, From, Size, Size>(fill_pointer_rect),
    enqueues<"clEnqueueSVMFreeARM", CL_COMMAND_SVM_FREE, kNever, cl_uint, void**, To, To>(free_pointers),
    enqueues<"clEnqueueSVMMemcpyARM", CL_COMMAND_SVM_MEMCPY, 1, cl_bool, To, From, Size>(copy_pointer),
    enqueues<"clEnqueueSVMMemFillARM", CL_COMMAND_SVM_MEMFILL, kNever, To, From, Size, Size>(fill_pointer),
    enqueues<"clEnqueueSVMMapARM", CL_COMMAND_SVM_MAP, 1, cl_bool, cl_map_flags, To, Size>(map_pointer),
    enqueues<"clEnqueueSVMUnmapARM", CL_COMMAND_SVM_UNMAP, kNever, To>(unmap_pointer),
    enqueues<"clEnqueueAcquireGrallocObjectsIMG", kOther, kNever, cl_uint, Memories>(listed),
    enqueues<"clEnqueueReleaseGrallocObjectsIMG", kOther, kNever, cl_uint, Memories>(listed),
    enqueues<"clEnqueueGenerateMipmapIMG", kOther, kNever, cl_mem, cl_mem, cl_uint, Sizes, Sizes>(kNone),
    enqueues<"clEnqueueCopyBufferP2PAMD", CL_COMMAND_COPY_BUFFER, kNever, cl_mem, cl_mem, Size, Size, Size>(copy_buffer),
    enqueues<"clEnqueueWaitSignalAMD", kOther, kNever, cl_mem, cl_uint>(kNone),
    enqueues<"clEnqueueWriteSignalAMD", kOther, kNever, cl_mem, cl_uint, cl_ulong>(kNone),
    enqueues<"clEnqueueMakeBuffersResidentAMD", kOther, 3, cl_uint, Memories, cl_bool, To>(listed),
    enqueues<"clEnqueueBeginPerfCounterAMD", kOther, kNever, cl_uint, To>(kNone),
    enqueues<"clEnqueueEndPerfCounterAMD", kOther, kNever, cl_uint, To>(kNone),
    enqueues<"clEnqueueThreadTraceCommandAMD", kOther, kNever, To, cl_uint>(kNone),
    enqueues<"clEnqueueBindThreadTraceBufferAMD", kOther, kNever, To, Memories, cl_uint, cl_uint>(kNone),
    wrapped_by<"clCreateCommandBufferKHR", create_command_buffer>(),
    wrapped_by<"clRemapCommandBufferKHR", remap_command_buffer>(),
    wrapped_by<"clEnqueueCommandBufferKHR", enqueue_command_buffer>(),
    wrapped_by<"clFinalizeCommandBufferKHR", on_command_buffer<"clFinalizeCommandBufferKHR">>(),
    wrapped_by<"clReleaseCommandBufferKHR", on_command_buffer<"clReleaseCommandBufferKHR">>(),
    creates_queue<"clCreateCommandQueueWithPropertiesKHR", const cl_queue_properties*, cl_int*>(),
    creates_queue<"clCreatePerfCountersCommandQueueINTEL", cl_command_queue_properties, cl_uint, cl_int*>(),
    watched_by<"clCommandNDRangeKernelKHR", record_launch>(),
    allocates<"clHostMemAllocINTEL", fine>(),
    allocates<"clSharedMemAllocINTEL", fine, cl_device_id>(),
    allocates<"clDeviceMemAllocINTEL", device_only, cl_device_id>(),
    watched_by<"clMemFreeINTEL", free_unified<"clMemFreeINTEL", false>>(),
    watched_by<"clMemBlockingFreeINTEL", free_unified<"clMemBlockingFreeINTEL", true>>(),
    watched_by<"clSetKernelArgMemPointerINTEL", set_unified_argument>(),
  });
  // clang-format on
  return all;
}

// Only what the driver has is wrapped, so the program sees the same extensions.
void* wrap(const char* name, void* real) {
  if (real == nullptr || name == nullptr) return real;
  const auto found = std::ranges::find(wrappers(), name, &Wrapped::name);
  const bool is_checking = check::the_options != nullptr;
  if (found == wrappers().end()) {
    if (is_checking) check::note_unwrapped_function(name);
    if (report::is_recording() && std::string_view(name).starts_with("clEnqueue"))
      report::post_unseen(std::string("any commands of ") + name + ", which clpulse does not know");
    return real;
  }
  if (found->needed == Wrapped::Needed::for_memory && !checks_memory())
    return report::is_recording() ? found->wrapper : real;
  return is_checking ? found->checked_wrapper : found->wrapper;
}

}  // namespace

void hook_extensions(cl_icd_dispatch& table) {
  table.clGetExtensionFunctionAddressForPlatform = [](cl_platform_id platform, const char* name) {
    if (name != nullptr && std::string_view(name) == CLPULSE_SERVICE_NAME) {
      return static_cast<void*>(const_cast<clpulse_service*>(&core::service()));
    }
    return wrap(name, core::cl().clGetExtensionFunctionAddressForPlatform(platform, name));
  };
  table.clGetExtensionFunctionAddress = [](const char* name) {
    return wrap(name, core::cl().clGetExtensionFunctionAddress(name));
  };
}

}  // namespace clpulse::layer
