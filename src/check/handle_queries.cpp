#include "check/handle_queries.hpp"

#include <cstring>
#include <memory>

#include "check/calls.hpp"
#include "check/handles.hpp"

namespace clpulse::check {
namespace {

cl_icd_dispatch beneath_queries{};

template <auto Slot, cl_uint... Names, typename Object>
void hook_query(cl_int(CL_API_CALL*& slot)(Object, cl_uint, size_t, void*, size_t*)) {
  if (slot == nullptr) return;
  slot = [](Object object, cl_uint name, size_t capacity, void* value, size_t* size) {
    const cl_int error = (beneath_queries.*Slot)(object, name, capacity, value, size);
    if (error == CL_SUCCESS && value != nullptr && ((name == Names) || ...)) {
      const void* handle = nullptr;
      std::memcpy(static_cast<void*>(&handle), value, sizeof handle);
      note_borrowed(handle);
    }
    return error;
  };
}

// The callback can come first, with the address of a program that was released.
cl_program CL_API_CALL link_program(cl_context context, cl_uint device_count,
                                    const cl_device_id* devices, const char* flags,
                                    cl_uint input_count, const cl_program* inputs,
                                    void(CL_CALLBACK* notify)(cl_program, void*), void* data,
                                    cl_int* error) {
  const auto link = [&](decltype(notify) callback, void* its_data) {
    return beneath_queries.clLinkProgram(context, device_count, devices, flags, input_count, inputs,
                                         callback, its_data, error);
  };
  if (notify == nullptr) return link(nullptr, data);
  if (ProgramCall* call = ProgramCall::current()) call->shares_result_early = true;
  // A link that fails may or may not call back, and then this is never freed.
  using Callback = std::pair<decltype(notify), void*>;
  auto* callback = new (std::nothrow) Callback(notify, data);
  if (callback == nullptr) return link(notify, data);
  const auto call_back = [](cl_program program, void* own) {
    const Callback original = *std::unique_ptr<Callback>(static_cast<Callback*>(own));
    stop_counting(program);
    original.first(program, original.second);
  };
  return link(call_back, callback);
}

}  // namespace

void hook_handle_queries(cl_icd_dispatch& table) {
  using Table = cl_icd_dispatch;
  beneath_queries = table;
  if (table.clLinkProgram != nullptr) table.clLinkProgram = link_program;
  hook_query<&Table::clGetCommandQueueInfo, CL_QUEUE_CONTEXT, CL_QUEUE_DEVICE_DEFAULT>(
      table.clGetCommandQueueInfo);
  hook_query<&Table::clGetMemObjectInfo, CL_MEM_CONTEXT, CL_MEM_ASSOCIATED_MEMOBJECT>(
      table.clGetMemObjectInfo);
  hook_query<&Table::clGetImageInfo, CL_IMAGE_BUFFER>(table.clGetImageInfo);
  hook_query<&Table::clGetSamplerInfo, CL_SAMPLER_CONTEXT>(table.clGetSamplerInfo);
  hook_query<&Table::clGetProgramInfo, CL_PROGRAM_CONTEXT>(table.clGetProgramInfo);
  hook_query<&Table::clGetKernelInfo, CL_KERNEL_CONTEXT, CL_KERNEL_PROGRAM>(table.clGetKernelInfo);
  hook_query<&Table::clGetEventInfo, CL_EVENT_CONTEXT, CL_EVENT_COMMAND_QUEUE>(
      table.clGetEventInfo);
}

}  // namespace clpulse::check
