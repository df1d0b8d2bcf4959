// A layer to go beneath ours. Every launch ends with CL_OUT_OF_RESOURCES, and a build with -DSTICK
// never returns.

#include <unistd.h>

#include <cstring>

#include "common/info.hpp"
#include "os/layer_entry.hpp"

namespace {

cl_icd_dispatch real{};

cl_int initialize(const clpulse::LayerInit& init, const void* /*loader_function*/) {
  real = init.next_table();
  static cl_icd_dispatch table = real;
  table.clGetEventInfo = [](cl_event event, cl_event_info name, size_t capacity, void* value,
                            size_t* size) {
    const auto type = clpulse::info_of<cl_uint>(real.clGetEventInfo, event, CL_EVENT_COMMAND_TYPE);
    const auto status =
        clpulse::info_of<cl_int>(real.clGetEventInfo, event, CL_EVENT_COMMAND_EXECUTION_STATUS);
    if (name != CL_EVENT_COMMAND_EXECUTION_STATUS)
      return real.clGetEventInfo(event, name, capacity, value, size);
    const bool fails =
        status == CL_COMPLETE && (type == CL_COMMAND_TASK || type == CL_COMMAND_NDRANGE_KERNEL);
    return clpulse::InfoReply{capacity, value, size}.with(fails ? CL_OUT_OF_RESOURCES : status);
  };
  table.clBuildProgram = [](cl_program program, cl_uint count, const cl_device_id* devices,
                            const char* options, auto notify, void* data) {
    while (options != nullptr && std::strstr(options, "-DSTICK") != nullptr) pause();
    return real.clBuildProgram(program, count, devices, options, notify, data);
  };
  return init.answer(table);
}

}  // namespace

CLPULSE_LAYER_ENTRY_POINTS("faulty driver", initialize, static_cast<void>(0))
