#include "layer/callbacks.hpp"

#include "layer/check.hpp"
#include "layer/hangs.hpp"

namespace clpulse::layer {
namespace {

thread_local int callback_depth = 0;

cl_int register_with(const poller::Request& request, const poller::Placement& placement) {
  if (!settings().driver_callbacks) return lifecycle().watch(request, placement);
  // The driver delivers. The engine still flushes and polls, so that the driver gets to.
  const cl_int error =
      lifecycle().watch({.event = request.event, .listener = poller::Listener::waiter}, placement);
  if (error < 0) return error;
  return driver().clSetEventCallback(request.event, request.trigger, request.notify, request.data);
}

void CL_CALLBACK run_callback(cl_event event, cl_int status, void* data) {
  const std::unique_ptr<Callback> callback(static_cast<Callback*>(data));
  const RunningCallback running(*callback->record);
  if (settings().check) note_delivery(*callback->record);
  ++callback_depth;
  callback->notify(event, status, callback->data);
  --callback_depth;
}

cl_int set_event_callback(cl_event event, cl_int trigger, poller::Notify notify, void* data) {
  Located located;
  if (!place_plain(event, located.placement)) located = locate(event);
  if (located.error != CL_SUCCESS) return located.error;
  if (notify == nullptr || trigger < CL_COMPLETE || trigger > CL_SUBMITTED) return CL_INVALID_VALUE;
  if (located.record == nullptr) {
    return register_with({.event = event, .trigger = trigger, .notify = notify, .data = data},
                         located.placement);
  }
  auto callback = std::make_unique<Callback>(Callback{trigger, notify, data, located.record});
  if (settings().check && hold_until_flushed(callback)) return CL_SUCCESS;
  return register_callback(callback);
}

}  // namespace

cl_int register_callback(std::unique_ptr<Callback>& callback) {
  const RecordPtr record = callback->record;
  Callback* passed = callback.release();
  const cl_int error = register_with(
      {.event = record->event, .trigger = passed->trigger, .notify = run_callback, .data = passed},
      placement_of(*record));
  if (error != CL_SUCCESS) callback.reset(passed);
  return error;
}

bool in_callback() { return callback_depth != 0; }

void hook_callbacks(Driver& table) { table.clSetEventCallback = boundary<set_event_callback>; }

}  // namespace clpulse::layer
