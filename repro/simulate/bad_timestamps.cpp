// The timestamp faults reported of real drivers. Every command gets one, drawn from its true
// timestamps so that it is the same at each query. Buffer fills stay right, as on Intel's NEO.

#include <array>

#include "common/enqueue_calls.hpp"
#include "simulate/simulation.hpp"

namespace clpulse::simulate {
namespace stamping {
namespace {

Table real;

struct Stamps {
  cl_ulong queued, submitted, started, ended;
};

Stamps spoil(cl_command_type type, const Stamps& truth) {
  const cl_ulong draw = truth.queued * 0x9E3779B97F4A7C15 >> 40;
  const auto [queued, submitted, started, ended] = truth;
  if (type == CL_COMMAND_FILL_BUFFER) return truth;
  if (is_marker(type)) {
    return draw % 2 == 0 ? Stamps{} : Stamps{queued, queued + 1, queued + 2, queued + 3};
  }
  constexpr cl_ulong kFrozen = 1'000'000'007;
  const std::array faults{Stamps{}, Stamps{kFrozen, kFrozen, kFrozen, kFrozen},
                          Stamps{queued, started + 5000, started, ended},
                          Stamps{queued, submitted, started, started - 5000}};
  return faults[draw % faults.size()];
}

cl_int get_profiling_info(cl_event event, cl_profiling_info name, size_t capacity, void* value,
                          size_t* size) {
  const cl_int error = real.clGetEventProfilingInfo(event, name, capacity, value, size);
  if (error != CL_SUCCESS) return error;
  const auto read = [&](cl_profiling_info which) {
    return info_of<cl_ulong>(real.clGetEventProfilingInfo, event, which);
  };
  const Stamps stamps =
      spoil(info_of<cl_command_type>(real.clGetEventInfo, event, CL_EVENT_COMMAND_TYPE),
            {read(CL_PROFILING_COMMAND_QUEUED), read(CL_PROFILING_COMMAND_SUBMIT),
             read(CL_PROFILING_COMMAND_START), read(CL_PROFILING_COMMAND_END)});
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
  table.clGetEventProfilingInfo = stamping::get_profiling_info;
}

}  // namespace clpulse::simulate
