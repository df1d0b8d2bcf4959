// Simulated drivers: layers over a real POCL that add one driver's faults.
#pragma once

#include <CL/cl_icd.h>

#include <cstdlib>
#include <mutex>
#include <string>
#include <vector>

#include "common/enqueue_calls.hpp"
#include "common/info.hpp"
#include "os/message.hpp"

namespace clpulse::simulate {

using Table = cl_icd_dispatch;

// Each keeps a copy of the table as what lies beneath it, and then puts its own functions in.
void beignet(Table& table);
void intel_gpu(Table& table);
void amd_gpu(Table& table);
void mesa(Table& table);
void reorder(Table& table);
void on_demand(Table& table);
void needs_flush(Table& table);
void spin_wait(Table& table);
void bad_timestamps(Table& table);
void stuck(Table& table);

struct Identity {
  const char* platform = "";
  const char* vendor = "";
  const char* version = "";
  const char* device = "";
  const char* driver_version = "";
  cl_command_queue_properties queue_properties = CL_QUEUE_PROFILING_ENABLE;
};
void take_identity(Table& table, const Identity& names);

/// Ends the process, where the real driver would corrupt memory.
[[noreturn]] inline void abort_on_hazard(const std::string& driver, const std::string& what) {
  say("simulated " + driver + ": " + what + "; the real driver would corrupt memory here");
  std::abort();
}

inline cl_int real_status(const Table& real, cl_event event) {
  return info_of<cl_int>(real.clGetEventInfo, event, CL_EVENT_COMMAND_EXECUTION_STATUS);
}

inline cl_command_queue real_queue(const Table& real, cl_event event) {
  return info_of<cl_command_queue>(real.clGetEventInfo, event, CL_EVENT_COMMAND_QUEUE);
}

inline cl_context context_of(const Table& real, cl_command_queue queue) {
  return info_of<cl_context>(real.clGetCommandQueueInfo, queue, CL_QUEUE_CONTEXT);
}

/// A new in-order queue beside `queue`, on which a command waits for no other and holds none back.
inline cl_command_queue create_queue_beside(const Table& real, cl_command_queue queue,
                                            cl_int& error) {
  const auto query = real.clGetCommandQueueInfo;
  return real.clCreateCommandQueue(
      context_of(real, queue), info_of<cl_device_id>(query, queue, CL_QUEUE_DEVICE),
      info_of<cl_command_queue_properties>(query, queue, CL_QUEUE_PROPERTIES) &
          CL_QUEUE_PROFILING_ENABLE,
      &error);
}

/// The buffers and images that a call names, other than as a kernel's arguments.
inline std::vector<cl_mem> memory_of(const EnqueueCall& call) {
  const Operands operands = call.operands();
  std::vector<cl_mem> found;
  for (const Memory& memory : {operands.source, operands.target}) {
    if (memory.kind == Memory::Kind::buffer || memory.kind == Memory::Kind::image)
      found.push_back(static_cast<cl_mem>(const_cast<void*>(memory.address)));
  }
  return found;
}

/// Whether the real driver should be left to refuse the call.
inline bool malformed(const Submission& asked) {
  return asked.queue == nullptr || (asked.wait_count == 0) != (asked.wait_list == nullptr);
}

/// Whether the real clWaitForEvents would wait on the list, rather than refuse it.
inline bool waitable(const Table& real, cl_uint count, const cl_event* events) {
  if (count == 0 || events == nullptr) return false;
  const auto context = [&](cl_uint i) {
    return info_of<cl_context>(real.clGetEventInfo, events[i], CL_EVENT_CONTEXT);
  };
  for (cl_uint i = 0; i < count; ++i) {
    if (events[i] == nullptr || context(i) != context(0)) return false;
  }
  return true;
}

/// Submits the command with one more event in its wait list. Not for a marker or a barrier with an
/// empty list, which would no longer wait for every earlier command.
inline cl_int submit_behind(cl_event extra, Submission submission, Submit submit) {
  std::vector<cl_event> waits(submission.waits().begin(), submission.waits().end());
  waits.push_back(extra);
  submission.wait_count = static_cast<cl_uint>(waits.size());
  submission.wait_list = waits.data();
  return submit(submission);
}

/// Gives the event to the program if it asked for it, and releases it otherwise.
inline void hand_over(const Table& real, cl_event event, const Submission& asked, cl_int error) {
  if (asked.event != nullptr && error == CL_SUCCESS) {
    *asked.event = event;
  } else {
    real.clReleaseEvent(event);
  }
}

/// A process's one T. Never destroyed, since exit handlers may still call OpenCL.
template <typename T>
T& everlasting() {
  static T& value = *new T();
  return value;
}

/// Held while a user event fails. POCL 3.1 goes on using a failed command's event after it has
/// woken those who wait for it, so they must not release it sooner.
inline std::recursive_mutex& failure_mutex() { return everlasting<std::recursive_mutex>(); }

inline void await_failures() { const std::lock_guard lock(failure_mutex()); }

inline cl_int set_real_user_event(const Table& real, cl_event event, cl_int status) {
  std::unique_lock lock(failure_mutex(), std::defer_lock);
  if (status < 0) lock.lock();
  return real.clSetUserEventStatus(event, status);
}

}  // namespace clpulse::simulate
