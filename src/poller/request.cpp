#include "poller/request.hpp"

namespace clpulse::poller {

cl_int locate(const Driver& driver, cl_event event, Placement& placement) {
  const cl_int error = driver.clGetEventInfo(event, CL_EVENT_COMMAND_QUEUE, sizeof placement.queue,
                                             &placement.queue, nullptr);
  if (error != CL_SUCCESS || placement.queue == nullptr) return error;
  const auto properties = info_of<cl_command_queue_properties>(
      driver.clGetCommandQueueInfo, placement.queue, CL_QUEUE_PROPERTIES);
  placement.in_order = (properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) == 0;
  return CL_SUCCESS;
}

cl_int status_of(const Driver& driver, cl_event event) {
  cl_int status = CL_QUEUED;
  const cl_int error = driver.clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS,
                                             sizeof status, &status, nullptr);
  return error == CL_SUCCESS ? status : error;
}

}  // namespace clpulse::poller
