// A layer to put beneath clpulse's. It aborts when a queue is used after its last release, as on
// drivers whose events do not keep their queue. It also offers every extension call as a marker.
// STRICT_PLATFORM_NAME renames the platform, which hides it from the table of faults, and
// STRICT_DEVICE_VERSION replaces the device's version.

#include "layer/strict_driver.hpp"

#include <atomic>
#include <bit>
#include <cstdlib>
#include <map>
#include <string_view>
#include <thread>
#include <utility>

#include "common/enqueue_calls.hpp"
#include "common/guarded.hpp"
#include "common/info.hpp"
#include "os/layer_entry.hpp"
#include "os/message.hpp"

namespace clpulse::test {
namespace {

using Table = cl_icd_dispatch;

Table real;
StrictLog strict_log;
std::atomic<std::size_t> status_queries = 0;
std::atomic<std::size_t> reads_begun = 0;

thread_local std::intptr_t frame_of_slow_call = 0;
const char* const device_version = std::getenv("STRICT_DEVICE_VERSION");

void begin_slow_call() {
  frame_of_slow_call = reinterpret_cast<std::intptr_t>(__builtin_frame_address(0));
  if (device_version != nullptr) std::this_thread::sleep_for(std::chrono::microseconds(50));
}

template <auto Slot, typename... Args>
auto slow(Args... args) {
  begin_slow_call();
  return (real.*Slot)(args...);
}

auto references() {
  static auto* const counts = new Guarded<std::map<cl_command_queue, int>>;
  return counts->lock();
}

void use(cl_command_queue queue, int change = 0) {
  const auto counts = references();
  const auto found = counts->find(queue);
  if (found == counts->end()) return;
  if (found->second == 0) {
    say("strict driver: a queue was used after its last release");
    std::abort();
  }
  found->second += change;
}

template <auto Slot, int Change, typename... Rest>
cl_int on_queue(cl_command_queue queue, Rest... rest) {
  use(queue, Change);
  return (real.*Slot)(queue, rest...);
}

template <auto Slot, typename... Args>
cl_command_queue create(Args... args) {
  cl_command_queue queue = (real.*Slot)(args...);
  if (queue != nullptr) (*references())[queue] = 1;
  return queue;
}

struct CheckedHook {
  static const Table& next() { return real; }
  static cl_int enqueue(const EnqueueCall& call) {
    use(call.asked.queue);
    begin_slow_call();
    if (call.type == CL_COMMAND_READ_BUFFER) ++reads_begun;
    return call.submit(call.asked);
  }
};

template <std::size_t>
using WordAt = Word;

// Every argument of these calls is passed as one word.
template <std::size_t... Index>
void* marker_taking(std::index_sequence<Index...> /*arguments*/) {
  return reinterpret_cast<void*>(+[](WordAt<Index>... words) {
    const Arguments& all = strict_log.last_extension_call = {words...};
    constexpr std::size_t kCount = sizeof...(Index);
    return real.clEnqueueMarkerWithWaitList(
        std::bit_cast<cl_command_queue>(all[0]), static_cast<cl_uint>(all[kCount - 3]),
        std::bit_cast<const cl_event*>(all[kCount - 2]), std::bit_cast<cl_event*>(all[kCount - 1]));
  });
}

template <std::size_t Count = kMostArguments>
void* marker_taking(std::size_t count) {
  if constexpr (Count > 4) {
    if (count < Count) return marker_taking<Count - 1>(count);
  }
  return marker_taking(std::make_index_sequence<Count>());
}

// It stands for each of the allocations of unified memory, whose arguments it ignores.
template <typename... Args>
void* allocate(Args... /*args*/) {
  static std::array<std::array<char, 4096>, 4> blocks;
  static std::size_t next = 0;
  return blocks.at(next++).data();
}

void* look_up(cl_platform_id platform, const char* name) {
  if (std::string_view(name) == kStrictLogName) return &strict_log;
  if (std::string_view(name) == "clHostMemAllocINTEL")
    return reinterpret_cast<void*>(allocate<cl_context, const cl_ulong*, size_t, cl_uint, cl_int*>);
  if (std::string_view(name).ends_with("MemAllocINTEL")) {
    return reinterpret_cast<void*>(
        allocate<cl_context, cl_device_id, const cl_ulong*, size_t, cl_uint, cl_int*>);
  }
  if (std::string_view(name) == kUnknownCall.name) return marker_taking(kUnknownCall.arguments);
  for (const ExtensionCall& call : kExtensionCalls) {
    if (std::string_view(name) == call.name) return marker_taking(call.arguments);
  }
  return real.clGetExtensionFunctionAddressForPlatform(platform, name);
}

cl_int get_platform_info(cl_platform_id platform, cl_platform_info name, std::size_t capacity,
                         void* value, std::size_t* size) {
  const char* new_name = std::getenv("STRICT_PLATFORM_NAME");
  if (name == CL_PLATFORM_NAME && new_name != nullptr)
    return InfoReply{capacity, value, size}.text(new_name);
  return real.clGetPlatformInfo(platform, name, capacity, value, size);
}

cl_int get_device_info(cl_device_id device, cl_device_info name, std::size_t capacity, void* value,
                       std::size_t* size) {
  if (name == CL_DEVICE_VERSION && device_version != nullptr)
    return InfoReply{capacity, value, size}.text(device_version);
  return real.clGetDeviceInfo(device, name, capacity, value, size);
}

cl_int initialize(const LayerInit& init, const void* /*loader_function*/) {
  static Table table = real = init.next_table();
  stay_in_environment(&real);
  strict_log.status_queries = [] { return status_queries.load(); };
  strict_log.reads_begun = [] { return reads_begun.load(); };
  strict_log.frame_of_slow_call = [] { return frame_of_slow_call; };
  table.clCreateContext = slow<&Table::clCreateContext>;
  table.clCreateUserEvent = slow<&Table::clCreateUserEvent>;
  hook_enqueue_calls<CheckedHook>(table);
  table.clCreateCommandQueue = create<&Table::clCreateCommandQueue>;
  table.clCreateCommandQueueWithProperties = create<&Table::clCreateCommandQueueWithProperties>;
  table.clRetainCommandQueue = on_queue<&Table::clRetainCommandQueue, 1>;
  table.clReleaseCommandQueue = on_queue<&Table::clReleaseCommandQueue, -1>;
  table.clGetCommandQueueInfo = on_queue<&Table::clGetCommandQueueInfo, 0>;
  table.clFlush = on_queue<&Table::clFlush, 0>;
  table.clFinish = [](cl_command_queue queue) {
    const cl_int error = on_queue<&Table::clFinish, 0>(queue);
    return error != CL_SUCCESS ? error : strict_log.result_of_finish;
  };
  table.clGetEventInfo = [](cl_event event, cl_event_info name, auto... rest) {
    if (name == CL_EVENT_COMMAND_EXECUTION_STATUS) ++status_queries;
    return real.clGetEventInfo(event, name, rest...);
  };
  table.clGetDeviceInfo = get_device_info;
  table.clGetPlatformInfo = get_platform_info;
  table.clGetExtensionFunctionAddressForPlatform = look_up;
  return init.answer(table);
}

}  // namespace
}  // namespace clpulse::test

CLPULSE_LAYER_ENTRY_POINTS("clpulse strict test driver", clpulse::test::initialize,
                           static_cast<void>(0))
