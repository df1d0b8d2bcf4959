// What the subjects share with the strict driver.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace clpulse::test {

/// An extension's enqueue call, as its specification or its driver's headers give it.
struct ExtensionCall {
  const char* name;
  std::size_t arguments;
  std::size_t blocking_at = 0;
};

inline constexpr auto kExtensionCalls = std::to_array<ExtensionCall>({
    {"clEnqueueMemcpyINTEL", 8, 1},
    {"clEnqueueMemFillINTEL", 8},
    {"clEnqueueMemsetINTEL", 7},
    {"clEnqueueMigrateMemINTEL", 7},
    {"clEnqueueMemAdviseINTEL", 7},
    {"clEnqueueReadGlobalVariableINTEL", 10, 3},
    {"clEnqueueWriteGlobalVariableINTEL", 10, 3},
    {"clEnqueueReadHostPipeINTEL", 9, 3},
    {"clEnqueueWriteHostPipeINTEL", 9, 3},
    {"clEnqueueNDCountKernelINTEL", 9},
    {"clEnqueueAcquireVA_APIMediaSurfacesINTEL", 6},
    {"clEnqueueReleaseVA_APIMediaSurfacesINTEL", 6},
    {"clEnqueueAcquireDX9ObjectsINTEL", 6},
    {"clEnqueueReleaseDX9ObjectsINTEL", 6},
    {"clEnqueueWaitSemaphoresKHR", 7},
    {"clEnqueueSignalSemaphoresKHR", 7},
    {"clEnqueueAcquireExternalMemObjectsKHR", 6},
    {"clEnqueueReleaseExternalMemObjectsKHR", 6},
    {"clEnqueueMigrateMemObjectEXT", 7},
    {"clEnqueueSVMMemcpyRectPOCL", 14, 1},
    {"clEnqueueSVMMemFillRectPOCL", 12},
    {"clEnqueueSVMFreeARM", 8},
    {"clEnqueueSVMMemcpyARM", 8, 1},
    {"clEnqueueSVMMemFillARM", 8},
    {"clEnqueueSVMMapARM", 8, 1},
    {"clEnqueueSVMUnmapARM", 5},
    {"clEnqueueAcquireGrallocObjectsIMG", 6},
    {"clEnqueueReleaseGrallocObjectsIMG", 6},
    {"clEnqueueGenerateMipmapIMG", 9},
    {"clEnqueueCopyBufferP2PAMD", 9},
    {"clEnqueueWaitSignalAMD", 6},
    {"clEnqueueWriteSignalAMD", 7},
    {"clEnqueueMakeBuffersResidentAMD", 8, 3},
    {"clEnqueueBeginPerfCounterAMD", 6},
    {"clEnqueueEndPerfCounterAMD", 6},
    {"clEnqueueThreadTraceCommandAMD", 6},
    {"clEnqueueBindThreadTraceBufferAMD", 8},
});

/// It takes the four arguments of a marker. No release of clpulse knows it.
inline constexpr ExtensionCall kUnknownCall{"clEnqueueNoveltyTEST", 4};

using Word = std::uintptr_t;
inline constexpr std::size_t kMostArguments = 14;
using Arguments = std::array<Word, kMostArguments>;

/// Found by looking up kStrictLogName.
struct StrictLog {
  Arguments last_extension_call{};
  std::size_t (*status_queries)() = nullptr;
  std::size_t (*reads_begun)() = nullptr;
  /// Where on its stack the calling thread last made a context or a user event, or enqueued. Under
  /// STRICT_DEVICE_VERSION, each of those takes as long as a request to a server.
  std::intptr_t (*frame_of_slow_call)() = nullptr;
  int result_of_finish = 0;  ///< The test may set it.
};
inline constexpr const char* kStrictLogName = "clStrictLogTEST";

}  // namespace clpulse::test
