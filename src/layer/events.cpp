// User events, and the program's references to events.

#include "layer/confinement.hpp"
#include "layer/failures.hpp"
#include "layer/record.hpp"

namespace clpulse::layer {
namespace {

bool wants_user_event_records(cl_context context) {
  return settings().records_all() || has_confined_driver(context);
}

cl_event create_user_event(cl_context context, cl_int* error) {
  const RecordPtr record = wants_user_event_records(context) ? std::make_shared<Record>() : nullptr;
  cl_event event = driver().clCreateUserEvent(context, error);
  if (event == nullptr) return event;
  try {
    FailureGuard::on_user_event_created();
    if (record == nullptr) return event;
    driver().clRetainEvent(event);
    record->event = event;
    record->enqueued = poller::steady_now();
    Records::publish(record, {}, true);
  } catch (const std::bad_alloc&) {
    driver().clReleaseEvent(event);
    throw;
  }
  return event;
}

cl_int set_user_event_status(cl_event event, cl_int status) {
  // Its callback may drop the program's last reference before the driver has returned.
  if (event == nullptr || driver().clRetainEvent(event) != CL_SUCCESS) {
    return driver().clSetUserEventStatus(event, status);
  }
  engine().begin_gate_change(status);
  cl_int error = FailureGuard::set_user_event(event, status);
  // Clover fails the event, and then reports that as the call's own failure.
  if (status < 0 && error == CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST) error = CL_SUCCESS;
  if (const RecordPtr record = error == CL_SUCCESS ? Records::find(event) : nullptr) {
    Records::end(*record, status, std::nullopt);
  }
  if (engine().used()) lifecycle().prepare();
  engine().end_gate_change(event, status);
  driver().clReleaseEvent(event);
  return error;
}

cl_int retain_event(cl_event event) {
  const cl_int error = driver().clRetainEvent(event);
  if (error == CL_SUCCESS && Records::any()) Records::note_retain(event);
  return error;
}

cl_int release_event(cl_event event) {
  if (!Records::any()) return driver().clReleaseEvent(event);
  // The record's reference must be the later to go, because the record keeps the queue alive.
  const RecordPtr record = Records::find(event);
  const cl_int error = driver().clReleaseEvent(event);
  if (error == CL_SUCCESS && record != nullptr) Records::note_release(*record);
  return error;
}

// A doomed command was run on a queue of the layer's, which the program must not see.
cl_int get_event_info(cl_event event, cl_event_info name, size_t capacity, void* value,
                      size_t* size) {
  const RecordPtr record = name == CL_EVENT_COMMAND_QUEUE ? Records::find(event) : nullptr;
  if (record == nullptr || record->queue == nullptr) {
    return driver().clGetEventInfo(event, name, capacity, value, size);
  }
  return InfoReply{capacity, value, size}.with(record->queue->handle);
}

}  // namespace

void hook_events(Driver& table) {
  table.clCreateUserEvent = boundary<create_user_event>;
  table.clSetUserEventStatus = boundary<set_user_event_status>;
  table.clRetainEvent = boundary<retain_event>;
  table.clReleaseEvent = boundary<release_event>;
  table.clGetEventInfo = boundary<get_event_info>;
}

}  // namespace clpulse::layer
