// The timestamp faults reported of real drivers, all at once unless one is named. Buffer fills get
// only those of the clock, as on Intel's NEO.

#include <array>
#include <map>

#include "os/clock.hpp"
#include "os/variables.hpp"
#include "simulate/modes.hpp"
#include "simulate/simulation.hpp"

namespace clpulse::simulate {
namespace stamping {
namespace {

Table real;
std::string only_fault;

bool has(std::string_view fault) { return only_fault.empty() || only_fault == fault; }

struct Stamps {
  cl_ulong queued, submitted, started, ended;

  void change_readings(const auto& change) {
    for (cl_ulong* time : {&queued, &submitted, &started, &ended}) {
      if (*time != 0) *time = change(*time);
    }
  }
};

// What has been asked about an event. A reused address is told by the command's true time.
struct Looks {
  cl_ulong queued = 0;
  cl_ulong first_look = 0;
  bool status_asked = false;
};

struct Seen {
  std::mutex mutex;
  std::map<cl_event, Looks> events;
};

cl_ulong true_time(cl_event event, cl_profiling_info which) {
  return info_of<cl_ulong>(real.clGetEventProfilingInfo, event, which);
}

Looks look_at(cl_event event, bool asks_status) {
  const cl_ulong queued = true_time(event, CL_PROFILING_COMMAND_QUEUED);
  if (queued == 0) return {};  // It is not complete, or has no times.
  auto& seen = everlasting<Seen>();
  const std::lock_guard lock(seen.mutex);
  Looks& looks = seen.events[event];
  if (looks.queued != queued) looks = {queued, static_cast<cl_ulong>(raw_now().count())};
  looks.status_asked = looks.status_asked || asks_status;
  return looks;
}

// It is drawn from the true timestamps, so that it is the same at each query.
Stamps impossible(bool marker, cl_ulong draw, const Stamps& stamps) {
  const auto [queued, submitted, started, ended] = stamps;
  if (marker) return draw % 2 == 0 ? Stamps{} : Stamps{queued, queued + 1, queued + 2, queued + 3};
  constexpr cl_ulong kFrozen = 1'000'000'007;
  const std::array faults{Stamps{}, Stamps{kFrozen, kFrozen, kFrozen, kFrozen},
                          Stamps{queued, started + 5000, started, ended},
                          Stamps{queued, submitted, started, started - 5000}};
  return faults[draw % faults.size()];
}

Stamps spoil(cl_command_type type, Stamps stamps, const Looks& looks) {
  const cl_ulong draw = stamps.queued * 0x9E3779B97F4A7C15 >> 40;
  if (has("first-look") && may_end_when_looked_at(type)) {
    stamps.ended = std::max(stamps.ended, looks.first_look);
  } else if (type != CL_COMMAND_FILL_BUFFER) {
    if (has("overlap") && !is_marker(type)) stamps.started = stamps.submitted = stamps.queued;
    if (has("impossible")) stamps = impossible(is_marker(type), draw, stamps);
  }
  if (has("marker-clock") && is_marker(type))
    stamps.change_readings([](cl_ulong time) { return time + 1'000'000'000'000'000; });
  if (has("drift")) stamps.change_readings([](cl_ulong time) { return time + time / 2000; });
  if (has("unit")) stamps.change_readings([](cl_ulong time) { return time / 80; });
  return stamps;
}

cl_int get_event_info(cl_event event, cl_event_info name, size_t capacity, void* value,
                      size_t* size) {
  const cl_int error = real.clGetEventInfo(event, name, capacity, value, size);
  if (error == CL_SUCCESS && name == CL_EVENT_COMMAND_EXECUTION_STATUS) look_at(event, true);
  return error;
}

cl_int wait_for_events(cl_uint count, const cl_event* events) {
  const cl_int error = real.clWaitForEvents(count, events);
  if (error != CL_SUCCESS) return error;
  for (cl_event event : std::span(events, count)) look_at(event, true);
  return error;
}

cl_int get_profiling_info(cl_event event, cl_profiling_info name, size_t capacity, void* value,
                          size_t* size) {
  const cl_int error = real.clGetEventProfilingInfo(event, name, capacity, value, size);
  if (error != CL_SUCCESS) return error;
  const Looks looks = look_at(event, false);
  if (has("needs-status") && !looks.status_asked) return CL_PROFILING_INFO_NOT_AVAILABLE;
  const Stamps stamps = spoil(
      info_of<cl_command_type>(real.clGetEventInfo, event, CL_EVENT_COMMAND_TYPE),
      {looks.queued, true_time(event, CL_PROFILING_COMMAND_SUBMIT),
       true_time(event, CL_PROFILING_COMMAND_START), true_time(event, CL_PROFILING_COMMAND_END)},
      looks);
  const InfoReply reply{capacity, value, size};
  switch (name) {
    case CL_PROFILING_COMMAND_QUEUED:
      return reply.with(stamps.queued);
    case CL_PROFILING_COMMAND_SUBMIT:
      return reply.with(stamps.submitted);
    case CL_PROFILING_COMMAND_START:
      return reply.with(stamps.started);
    default:
      return reply.with(stamps.ended);
  }
}

}  // namespace
}  // namespace stamping

void bad_timestamps(Table& table) {
  stamping::real = table;
  const std::string_view fault =
      choice_variable(kTimestampFaultVariable, {"all", "impossible", "unit", "marker-clock",
                                                "overlap", "first-look", "needs-status", "drift"});
  if (fault != "all") stamping::only_fault = fault;
  table.clGetEventInfo = stamping::get_event_info;
  table.clWaitForEvents = stamping::wait_for_events;
  table.clGetEventProfilingInfo = stamping::get_profiling_info;
}

}  // namespace clpulse::simulate
