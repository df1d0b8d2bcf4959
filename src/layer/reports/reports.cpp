#include "layer/reports/reports.hpp"

#include "layer/flush.hpp"
#include "layer/reports/reporter.hpp"

namespace clpulse::layer {
namespace reports {
namespace {

// The reporter holds each event for a moment after its command has ended, and some drivers' events
// hold their queue and context. Before the program could notice, the reporter catches up.

Driver disguising{};

template <auto Slot, cl_uint CountQuery, typename Object>
cl_int CL_API_CALL get_info_caught_up(Object object, cl_uint name, size_t capacity, void* value,
                                      size_t* size) {
  if (name == CountQuery) catch_up();
  return (disguising.*Slot)(object, name, capacity, value, size);
}

cl_int release_queue_caught_up(cl_command_queue handle) {
  if (is_last_reference(handle)) {
    // Some drivers flush only at the very last release, which may now be the reporter's.
    if (const std::shared_ptr<Queue> queue = known_queue(handle)) flush_as_program(*queue, true);
    catch_up();
  }
  return inner.clReleaseCommandQueue(handle);
}

}  // namespace
}  // namespace reports

void hook_reports(Driver& table) {
  using namespace reports;
  if (!settings().reports.any()) return;
  inner = table;
  hook_hidden_profiling(table);
  hook_commands(table);
  hook_transfers(table);
  hook_host_calls(table);
  disguising = table;
  table.clGetEventInfo = get_info_caught_up<&Driver::clGetEventInfo, CL_EVENT_REFERENCE_COUNT>;
  table.clGetCommandQueueInfo =
      get_info_caught_up<&Driver::clGetCommandQueueInfo, CL_QUEUE_REFERENCE_COUNT>;
  table.clGetContextInfo =
      get_info_caught_up<&Driver::clGetContextInfo, CL_CONTEXT_REFERENCE_COUNT>;
  table.clReleaseCommandQueue = boundary<release_queue_caught_up>;
  open_reports();
}

}  // namespace clpulse::layer
