// One description of every enqueue call. The layer, the reports and the simulated drivers all work
// from it.
#pragma once

#include <CL/cl_icd.h>

#include <cstdint>
#include <new>
#include <span>
#include <tuple>
#include <type_traits>

#include "common/function_ref.hpp"

namespace clpulse {

/// The arguments that all enqueue calls share.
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

/// Where a command reads or writes.
struct Memory {
  enum class Kind : std::uint8_t {
    none,
    host,
    buffer,
    image,
    pointer,  ///< Shared virtual or unified memory, or the host's.
  };
  Kind kind = Kind::none;
  const void* address = nullptr;  ///< The cl_mem, for a buffer or an image.
  std::size_t offset = 0;
  // For a command with a region. A pitch of zero means that there are no gaps.
  const std::size_t* origin = nullptr;
  std::size_t row_pitch = 0;
  std::size_t slice_pitch = 0;
};

/// What a command works on. It points into the call's arguments, which the driver may have refused.
struct Operands {
  Memory source;
  Memory target;
  std::size_t bytes = 0;
  const std::size_t* region = nullptr;  ///< Three extents instead of `bytes`. Pixels, in an image.
  cl_bitfield flags = 0;                ///< Of a map or a migration.
  std::span<const cl_mem> objects;
  std::span<const void* const> pointers;
  const std::size_t* pointer_sizes = nullptr;
  cl_uint dimensions = 0;
  const std::size_t* global_offset = nullptr;
  const std::size_t* global_size = nullptr;
  const std::size_t* local_size = nullptr;
  const void* command_buffer = nullptr;
};

/// One call that is being made.
struct EnqueueCall {
  /// An extension's call has the type of the core call that does the same, if there is one.
  cl_command_type type;
  Submission asked;
  Submit submit;
  FunctionRef<Operands()> operands;
  cl_kernel kernel = nullptr;
  bool has_event = true;  ///< False for OpenCL 1.0's two barrier calls.
};

/// The types of CL_COMMAND_COMMAND_BUFFER_KHR, and of any extension's call that is like no other.
inline constexpr cl_command_type kCommandBuffer = 0x12A8;
inline constexpr cl_command_type kExtensionCommand = 0;

inline constexpr auto kNoOperands = [](auto...) { return Operands{}; };
inline constexpr std::size_t kNeverBlocks = 0;

/// Markers and barriers do no work of their own.
constexpr bool is_marker(cl_command_type type) {
  return type == CL_COMMAND_MARKER || type == CL_COMMAND_BARRIER;
}

/// Kernels, and the copies and fills that a GPU does with kernels of its own.
constexpr bool is_device_work(cl_command_type type) {
  switch (type) {
    case CL_COMMAND_NDRANGE_KERNEL:
    case CL_COMMAND_TASK:
    case CL_COMMAND_COPY_BUFFER:
    case CL_COMMAND_COPY_BUFFER_RECT:
    case CL_COMMAND_COPY_IMAGE:
    case CL_COMMAND_COPY_IMAGE_TO_BUFFER:
    case CL_COMMAND_COPY_BUFFER_TO_IMAGE:
    case CL_COMMAND_FILL_BUFFER:
    case CL_COMMAND_FILL_IMAGE:
      return true;
    default:
      return false;
  }
}

/// Intel's GPU driver stamps the end of these when their event is first looked at.
constexpr bool may_end_when_looked_at(cl_command_type type) {
  return type == CL_COMMAND_MIGRATE_MEM_OBJECTS || type == CL_COMMAND_SVM_MIGRATE_MEM ||
         type == CL_COMMAND_SVM_MAP;
}

constexpr bool is_write(cl_command_type type) {
  return type == CL_COMMAND_WRITE_BUFFER || type == CL_COMMAND_WRITE_BUFFER_RECT ||
         type == CL_COMMAND_WRITE_IMAGE;
}

template <std::size_t BlockingAt, bool IsMap, typename... Args>
Submission submission_of(const std::tuple<Args...>& arguments) {
  constexpr std::size_t kEventAt = sizeof...(Args) - (IsMap ? 2 : 1);
  Submission asked{.queue = std::get<0>(arguments),
                   .wait_count = std::get<kEventAt - 2>(arguments),
                   .wait_list = std::get<kEventAt - 1>(arguments),
                   .event = std::get<kEventAt>(arguments)};
  if constexpr (BlockingAt != kNeverBlocks) asked.blocking = std::get<BlockingAt>(arguments);
  return asked;
}

/// Passes a call of `real` to `handle`. Its arguments begin with the queue and end with the wait
/// list and the event; the two maps add an error output, and return a pointer. `Describe` makes
/// Operands from the arguments after the queue. For a map, `target` is where it was mapped.
template <cl_command_type Type, std::size_t BlockingAt, typename Describe, typename Real,
          typename... Args>
[[gnu::noinline]] auto intercept(cl_int (*handle)(const EnqueueCall&), const Real& real,
                                 Args... args) {
  constexpr bool kIsMap = std::is_pointer_v<decltype(real(args...))>;
  constexpr std::size_t kEventAt = sizeof...(Args) - (kIsMap ? 2 : 1);
  const std::tuple arguments(args...);
  [[maybe_unused]] void* mapped = nullptr;
  const auto submit = [&](const Submission& submission) {
    auto changed = arguments;
    std::get<0>(changed) = submission.queue;
    if constexpr (BlockingAt != kNeverBlocks) std::get<BlockingAt>(changed) = submission.blocking;
    std::get<kEventAt - 2>(changed) = submission.wait_count;
    std::get<kEventAt - 1>(changed) = submission.wait_list;
    std::get<kEventAt>(changed) = submission.event;
    if constexpr (kIsMap) {
      cl_int map_error = CL_SUCCESS;
      std::get<kEventAt + 1>(changed) = &map_error;
      mapped = std::apply(real, changed);
      return map_error;
    } else {
      return std::apply(real, changed);
    }
  };
  const auto operands = [&] {
    Operands found = std::apply([](auto, auto... rest) { return Describe{}(rest...); }, arguments);
    if constexpr (kIsMap) found.target = {Memory::Kind::host, mapped};
    return found;
  };
  EnqueueCall call{Type, submission_of<BlockingAt, kIsMap>(arguments), submit, operands};
  if constexpr (Type == CL_COMMAND_NDRANGE_KERNEL || Type == CL_COMMAND_TASK) {
    call.kernel = std::get<1>(arguments);
  }
  cl_int error = CL_OUT_OF_HOST_MEMORY;
  try {
    error = handle(call);
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): `error` says so.
  }
  if constexpr (kIsMap) {
    if (cl_int* output = std::get<kEventAt + 1>(arguments)) *output = error;
    return error == CL_SUCCESS ? mapped : nullptr;
  } else {
    return error;
  }
}

/// The operands of each shape of call, for the core's calls and for extensions that copy them.
namespace operands {

using enum Memory::Kind;
using Size = std::size_t;
using Sizes = const std::size_t*;

inline constexpr auto read_buffer = [](cl_mem from, cl_bool, Size at, Size bytes, void* to,
                                       auto...) {
  return Operands{{buffer, from, at}, {host, to}, bytes};
};
inline constexpr auto write_buffer = [](cl_mem to, cl_bool, Size at, Size bytes, auto from,
                                        auto...) {
  return Operands{{host, from}, {buffer, to, at}, bytes};
};
inline constexpr auto read_rect = [](cl_mem from, cl_bool, Sizes origin, Sizes host_origin,
                                     Sizes region, Size row, Size slice, Size host_row,
                                     Size host_slice, const void* to, auto...) {
  return Operands{{buffer, from, 0, origin, row, slice},
                  {host, to, 0, host_origin, host_row, host_slice},
                  0,
                  region};
};
inline constexpr auto read_image = [](cl_mem from, cl_bool, Sizes origin, Sizes region, Size row,
                                      Size slice, const void* to, auto...) {
  return Operands{{image, from, 0, origin}, {host, to, 0, nullptr, row, slice}, 0, region};
};
inline Operands reversed(Operands read) { return {read.target, read.source, 0, read.region}; }
inline constexpr auto write_rect = [](auto... all) { return reversed(read_rect(all...)); };
inline constexpr auto write_image = [](auto... all) { return reversed(read_image(all...)); };
inline constexpr auto map_buffer = [](cl_mem from, cl_bool, cl_map_flags flags, Size at, Size bytes,
                                      auto...) {
  return Operands{.source{buffer, from, at}, .bytes = bytes, .flags = flags};
};
inline constexpr auto map_image = [](cl_mem from, cl_bool, cl_map_flags flags, Sizes origin,
                                     Sizes region, auto...) {
  return Operands{.source{image, from, 0, origin}, .region = region, .flags = flags};
};
inline constexpr auto unmap = [](cl_mem to, void* from, auto...) {
  return Operands{{host, from}, {buffer, to}};
};
inline constexpr auto copy_buffer = [](cl_mem from, cl_mem to, Size from_at, Size to_at, Size bytes,
                                       auto...) {
  return Operands{{buffer, from, from_at}, {buffer, to, to_at}, bytes};
};
template <Memory::Kind Kind>
inline constexpr auto copy_rect = [](const void* from, const void* to, Sizes from_origin,
                                     Sizes to_origin, Sizes region, Size from_row, Size from_slice,
                                     Size to_row, Size to_slice, auto...) {
  return Operands{{Kind, from, 0, from_origin, from_row, from_slice},
                  {Kind, to, 0, to_origin, to_row, to_slice},
                  0,
                  region};
};
inline constexpr auto copy_image = [](cl_mem from, cl_mem to, Sizes from_origin, Sizes to_origin,
                                      Sizes region, auto...) {
  return Operands{{image, from, 0, from_origin}, {image, to, 0, to_origin}, 0, region};
};
inline constexpr auto copy_to_buffer = [](cl_mem from, cl_mem to, Sizes origin, Sizes region,
                                          Size at, auto...) {
  return Operands{{image, from, 0, origin}, {buffer, to, at}, 0, region};
};
inline constexpr auto copy_to_image = [](cl_mem from, cl_mem to, Size at, Sizes origin,
                                         Sizes region, auto...) {
  return Operands{{buffer, from, at}, {image, to, 0, origin}, 0, region};
};
inline constexpr auto fill_buffer = [](cl_mem to, auto, Size, Size at, Size bytes, auto...) {
  return Operands{{}, {buffer, to, at}, bytes};
};
inline constexpr auto fill_image = [](cl_mem to, auto, Sizes origin, Sizes region, auto...) {
  return Operands{{}, {image, to, 0, origin}, 0, region};
};
inline constexpr auto listed = [](cl_uint count, const cl_mem* list, auto...) {
  return Operands{.objects{list, list != nullptr ? count : 0}};
};
inline constexpr auto migrate = [](cl_uint count, const cl_mem* list, cl_bitfield flags, auto...) {
  return Operands{.flags = flags, .objects = listed(count, list).objects};
};
inline constexpr auto launch = [](cl_kernel, cl_uint count, Sizes offset, Sizes all, Sizes local,
                                  auto...) {
  return Operands{
      .dimensions = count, .global_offset = offset, .global_size = all, .local_size = local};
};
inline constexpr Size kOneItem = 1;
inline constexpr auto task = [](auto...) { return launch(nullptr, 1, {}, &kOneItem, &kOneItem); };
inline constexpr auto copy_pointer = [](cl_bool, void* to, const void* from, Size bytes, auto...) {
  return Operands{{pointer, from}, {pointer, to}, bytes};
};
inline constexpr auto fill_pointer = [](void* to, auto, Size, Size bytes, auto...) {
  return Operands{{}, {pointer, to}, bytes};
};
inline constexpr auto map_pointer = [](cl_bool, cl_map_flags flags, void* at, Size bytes, auto...) {
  return Operands{{pointer, at}, {host, at}, bytes, nullptr, flags};
};
inline constexpr auto unmap_pointer = [](void* at, auto...) {
  return Operands{{host, at}, {pointer, at}};
};
inline constexpr auto free_pointers = [](cl_uint count, const void* const* list, auto...) {
  return Operands{.pointers{list, list != nullptr ? count : 0}};
};
inline constexpr auto migrate_pointers = [](cl_uint count, const void* const* list, Sizes sizes,
                                            cl_bitfield flags, auto...) {
  return Operands{
      .flags = flags, .pointers = free_pointers(count, list).pointers, .pointer_sizes = sizes};
};

}  // namespace operands

template <typename Hook, auto Slot, cl_command_type Type, std::size_t BlockingAt, typename Describe,
          typename Result, typename... Args>
void hook_enqueue_call(Result(CL_API_CALL*& slot)(Args...)) {
  if (slot == nullptr) return;
  slot = [](Args... args) -> Result {
    if constexpr (requires { Hook::kHasShortcut; } && !std::is_pointer_v<Result>) {
      const auto submit = [&] { return (Hook::next().*Slot)(args...); };
      cl_int error = CL_SUCCESS;
      if (Hook::shortcut(submission_of<BlockingAt, false>(std::tie(args...)), submit, error))
        return error;
    }
    return intercept<Type, BlockingAt, Describe>(Hook::enqueue, Hook::next().*Slot, args...);
  };
}

/// Sends the table's enqueue calls to `Hook::enqueue(const EnqueueCall&)`, which submits them to
/// the table `Hook::next()`. It leaves out OpenCL 1.0's marker and barriers, whose shapes differ.
/// A Hook with `kHasShortcut` is first offered each call, but for maps, in `Hook::shortcut`.
template <typename Hook>
void hook_enqueue_calls(cl_icd_dispatch& table) {
  using namespace operands;
#define CLPULSE_HOOK(name, type, blocking_at, ...)                                           \
  hook_enqueue_call<Hook, &cl_icd_dispatch::clEnqueue##name, CL_COMMAND_##type, blocking_at, \
                    decltype(__VA_ARGS__)>(table.clEnqueue##name)
  CLPULSE_HOOK(ReadBuffer, READ_BUFFER, 2, read_buffer);
  CLPULSE_HOOK(WriteBuffer, WRITE_BUFFER, 2, write_buffer);
  CLPULSE_HOOK(ReadBufferRect, READ_BUFFER_RECT, 2, read_rect);
  CLPULSE_HOOK(WriteBufferRect, WRITE_BUFFER_RECT, 2, write_rect);
  CLPULSE_HOOK(ReadImage, READ_IMAGE, 2, read_image);
  CLPULSE_HOOK(WriteImage, WRITE_IMAGE, 2, write_image);
  CLPULSE_HOOK(MapBuffer, MAP_BUFFER, 2, map_buffer);
  CLPULSE_HOOK(MapImage, MAP_IMAGE, 2, map_image);
  CLPULSE_HOOK(SVMMemcpy, SVM_MEMCPY, 1, copy_pointer);
  CLPULSE_HOOK(SVMMap, SVM_MAP, 1, map_pointer);
  CLPULSE_HOOK(CopyBuffer, COPY_BUFFER, kNeverBlocks, copy_buffer);
  CLPULSE_HOOK(CopyBufferRect, COPY_BUFFER_RECT, kNeverBlocks, copy_rect<buffer>);
  CLPULSE_HOOK(FillBuffer, FILL_BUFFER, kNeverBlocks, fill_buffer);
  CLPULSE_HOOK(CopyImage, COPY_IMAGE, kNeverBlocks, copy_image);
  CLPULSE_HOOK(CopyImageToBuffer, COPY_IMAGE_TO_BUFFER, kNeverBlocks, copy_to_buffer);
  CLPULSE_HOOK(CopyBufferToImage, COPY_BUFFER_TO_IMAGE, kNeverBlocks, copy_to_image);
  CLPULSE_HOOK(FillImage, FILL_IMAGE, kNeverBlocks, fill_image);
  CLPULSE_HOOK(UnmapMemObject, UNMAP_MEM_OBJECT, kNeverBlocks, unmap);
  CLPULSE_HOOK(MigrateMemObjects, MIGRATE_MEM_OBJECTS, kNeverBlocks, migrate);
  CLPULSE_HOOK(NDRangeKernel, NDRANGE_KERNEL, kNeverBlocks, launch);
  CLPULSE_HOOK(Task, TASK, kNeverBlocks, task);
  CLPULSE_HOOK(NativeKernel, NATIVE_KERNEL, kNeverBlocks, kNoOperands);
  CLPULSE_HOOK(MarkerWithWaitList, MARKER, kNeverBlocks, kNoOperands);
  CLPULSE_HOOK(BarrierWithWaitList, BARRIER, kNeverBlocks, kNoOperands);
  CLPULSE_HOOK(SVMFree, SVM_FREE, kNeverBlocks, free_pointers);
  CLPULSE_HOOK(SVMMemFill, SVM_MEMFILL, kNeverBlocks, fill_pointer);
  CLPULSE_HOOK(SVMUnmap, SVM_UNMAP, kNeverBlocks, unmap_pointer);
  CLPULSE_HOOK(SVMMigrateMem, SVM_MIGRATE_MEM, kNeverBlocks, migrate_pointers);
  CLPULSE_HOOK(AcquireGLObjects, ACQUIRE_GL_OBJECTS, kNeverBlocks, listed);
  CLPULSE_HOOK(ReleaseGLObjects, RELEASE_GL_OBJECTS, kNeverBlocks, listed);
  CLPULSE_HOOK(AcquireEGLObjectsKHR, ACQUIRE_EGL_OBJECTS_KHR, kNeverBlocks, listed);
  CLPULSE_HOOK(ReleaseEGLObjectsKHR, RELEASE_EGL_OBJECTS_KHR, kNeverBlocks, listed);
#undef CLPULSE_HOOK
}

}  // namespace clpulse
