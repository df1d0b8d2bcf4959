#include "report/host_calls.hpp"

#include "core/model.hpp"
#include "report/allocations.hpp"
#include "report/journal_writer.hpp"
#include "report/launches.hpp"
#include "report/ranges.hpp"

namespace clpulse::report {
namespace {

using Table = cl_icd_dispatch;

// The rest of the layer.
Table inner{};

cl_int CL_API_CALL release_kernel(cl_kernel kernel) {
  note_kernel_release();
  return inner.clReleaseKernel(kernel);
}

void* CL_API_CALL allocate_svm(cl_context context, cl_svm_mem_flags flags, size_t size,
                               cl_uint alignment) {
  void* pointer = inner.clSVMAlloc(context, flags, size, alignment);
  note_allocation(pointer, {size, Location::device});
  return pointer;
}

void CL_API_CALL free_svm(cl_context context, void* pointer) {
  note_frees({&pointer, 1});
  inner.clSVMFree(context, pointer);
}

cl_int CL_API_CALL retain_memory(cl_mem object) {
  note_retain(object);
  return inner.clRetainMemObject(object);
}

cl_int CL_API_CALL release_memory(cl_mem object) {
  note_release(object);
  return inner.clReleaseMemObject(object);
}

template <auto Slot, typename... Args>
cl_mem CL_API_CALL count_creation(Args... args) {
  cl_mem object = (inner.*Slot)(args...);
  note_memory_object(object);
  return object;
}

void post_creation(cl_context context, cl_mem object, std::string_view kind, Instant started,
                   cl_int error) noexcept try {
  Command command{.kind = kind,
                  .queued = nanoseconds(started),
                  .host_thread = os::thread_id(),
                  .status = error,
                  .phase = Phase::upload};
  if (object != nullptr) {
    command.submitted = command.started = command.queued;
    command.ended = nanoseconds(steady_now());
    command.source = TimeSource::host;
    command.bytes = info_of<std::size_t>(core::cl().clGetMemObjectInfo, object, CL_MEM_SIZE);
  }
  if (core::Device* device =
          error != CL_INVALID_CONTEXT ? core::first_device_of(context) : nullptr) {
    command.device = &label_of(*device).label;
  }
  std::tie(command.range, command.range_number) = current_range();
  wait_if_behind();
  post(command);
} catch (const std::bad_alloc&) {
  warn_of_lost_row();
}

// Making a memory object from host data is an upload, though it is no command.
template <auto Slot, bool IsImage, std::size_t FlagsAt, typename... Args>
cl_mem CL_API_CALL time_creation(Args... args) {
  std::tuple arguments(args...);
  if ((std::get<FlagsAt>(arguments) & CL_MEM_COPY_HOST_PTR) == 0)
    return count_creation<Slot>(args...);
  cl_int error = CL_SUCCESS;
  cl_int* output = std::exchange(std::get<sizeof...(Args) - 1>(arguments), &error);
  const Instant started = steady_now();
  cl_mem object = std::apply(inner.*Slot, arguments);
  post_creation(std::get<0>(arguments), object, IsImage ? "create_image" : "create_buffer", started,
                error);
  note_memory_object(object);
  set_error(output, error);
  return object;
}

// Each event is held for a moment after its command has ended, and some drivers' events hold their
// queue and context. Before the program could notice, the poller catches up.
template <auto Slot, cl_uint CountQuery, typename Object>
cl_int CL_API_CALL get_info_caught_up(Object object, cl_uint name, size_t capacity, void* value,
                                      size_t* size) {
  if (name == CountQuery) record_ended_commands();
  return (inner.*Slot)(object, name, capacity, value, size);
}

}  // namespace

void record_ended_commands() {
  if (const poller::ThisThread& self = poller::this_thread(); self.is_polling || self.is_releasing)
    return;
  core::Locked state = core::lock();
  core::engine().drain_due(state, poller::Engine::Search::records, std::chrono::milliseconds(250));
}

void hook_host_calls(Table& table) {
  inner = table;
  table.clRetainMemObject = retain_memory;
  table.clReleaseMemObject = release_memory;
  table.clCreateSubBuffer = count_creation<&Table::clCreateSubBuffer>;
  table.clCreatePipe = count_creation<&Table::clCreatePipe>;
  table.clReleaseKernel = release_kernel;
  table.clSVMAlloc = allocate_svm;
  table.clSVMFree = free_svm;
  table.clCreateBuffer = time_creation<&Table::clCreateBuffer, false, 1>;
  table.clCreateBufferWithProperties =
      time_creation<&Table::clCreateBufferWithProperties, false, 2>;
  table.clCreateImage = time_creation<&Table::clCreateImage, true, 1>;
  table.clCreateImage2D = time_creation<&Table::clCreateImage2D, true, 1>;
  table.clCreateImage3D = time_creation<&Table::clCreateImage3D, true, 1>;
  table.clCreateImageWithProperties = time_creation<&Table::clCreateImageWithProperties, true, 2>;
  table.clGetEventInfo = get_info_caught_up<&Table::clGetEventInfo, CL_EVENT_REFERENCE_COUNT>;
  table.clGetCommandQueueInfo =
      get_info_caught_up<&Table::clGetCommandQueueInfo, CL_QUEUE_REFERENCE_COUNT>;
  table.clGetContextInfo = get_info_caught_up<&Table::clGetContextInfo, CL_CONTEXT_REFERENCE_COUNT>;
}

}  // namespace clpulse::report
