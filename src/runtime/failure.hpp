// How failures reach the user.
#pragma once

#include <CL/cl.h>

#include <exception>
#include <functional>
#include <limits>

namespace clpulse::runtime {

/// The status of work whose recording process is gone. Users see `public_status` of it.
inline constexpr cl_int kRecorderLost = std::numeric_limits<cl_int>::min();

constexpr cl_int public_status(cl_int status) {
  return status == kRecorderLost ? CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST : status;
}

/// The CommandError for a negative status.
std::exception_ptr failure_of(cl_int status);

/// Whether the status is CL_COMPLETE. Throws CommandError if it is a failure.
inline bool completed(cl_int status) {
  if (status < 0) std::rethrow_exception(failure_of(status));
  return status == CL_COMPLETE;
}

/// Calls a user's function, and reports an exception from it on standard error.
void call_reporting(const std::function<void()>& function);

}  // namespace clpulse::runtime
