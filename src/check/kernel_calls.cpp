#include "check/kernel_calls.hpp"

#include <cstring>

#include "check/calls.hpp"
#include "check/tracker.hpp"
#include "core/model.hpp"

namespace clpulse::check {
namespace {

cl_icd_dispatch beneath_kernels{};

// Without memory a kernel is forgotten, and its launches go unchecked.
void update_kernel(cl_kernel handle, FunctionRef<void(Tracker&, Kernel&)> update) noexcept {
  const auto tracker = lock_tracker();
  try {
    if (Kernel* kernel = tracker->kernels.find(handle)) update(*tracker, *kernel);
  } catch (const std::bad_alloc&) {
    tracker->kernels.objects.erase(handle);
  }
}

void add_kernel(cl_kernel handle, cl_program program) noexcept try {
  note_last_release(handle);
  const std::string name = text_of(core::cl().clGetKernelInfo, handle, CL_KERNEL_FUNCTION_NAME);
  std::shared_ptr<KernelFunction> function = lock_tracker()->kernels.functions[program][name];
  if (function == nullptr) function = describe_function(handle, program, name);
  const auto tracker = lock_tracker();
  tracker->kernels.functions[program][name] = function;
  tracker->kernels.objects[handle] = {function,
                                      std::vector<KernelArgument>(function->parameters.size())};
} catch (const std::bad_alloc&) {
  return;
}

cl_kernel CL_API_CALL create_kernel(cl_program program, const char* name, cl_int* error) {
  cl_kernel kernel = beneath_kernels.clCreateKernel(program, name, error);
  if (kernel != nullptr) add_kernel(kernel, program);
  return kernel;
}

cl_int CL_API_CALL create_all_kernels(cl_program program, cl_uint capacity, cl_kernel* kernels,
                                      cl_uint* count) {
  cl_uint made = 0;
  const cl_int error = beneath_kernels.clCreateKernelsInProgram(program, capacity, kernels,
                                                                count != nullptr ? count : &made);
  if (error != CL_SUCCESS || kernels == nullptr) return error;
  for (cl_kernel kernel :
       std::span(kernels, std::min(capacity, count != nullptr ? *count : made))) {
    add_kernel(kernel, program);
    note_created(one_handle(kernel));
  }
  return error;
}

cl_kernel CL_API_CALL clone_kernel(cl_kernel original, cl_int* error) {
  cl_kernel clone = beneath_kernels.clCloneKernel(original, error);
  if (clone == nullptr) return clone;
  note_last_release(clone);
  update_kernel(original, [clone](Tracker& tracker, Kernel& kernel) {
    tracker.kernels.objects.emplace(clone, kernel);
  });
  return clone;
}

// Every program is built or linked before it has kernels, so this also covers a reused handle.
void forget_functions_of(cl_program program) { lock_tracker()->kernels.functions.erase(program); }

template <typename... Rest>
cl_int CL_API_CALL build_program(cl_program program, Rest... rest) {
  forget_functions_of(program);
  return beneath_kernels.clBuildProgram(program, rest...);
}

template <auto Slot, typename... Args>
cl_program CL_API_CALL make_program(Args... args) {
  cl_program program = (beneath_kernels.*Slot)(args...);
  forget_functions_of(program);
  return program;
}

cl_int CL_API_CALL set_argument(cl_kernel handle, cl_uint index, size_t size, const void* value) {
  if (size == sizeof(cl_mem) && value != nullptr) {
    // A number can equal a released object's address.
    bool is_memory = false;
    update_kernel(handle, [&](Tracker&, Kernel& kernel) {
      is_memory = index < kernel.arguments.size() && !kernel.function->parameter(index).is_value &&
                  !kernel.function->parameter(index).name.empty();
    });
    Handles given{Handles::Type::memory, false, 1};
    std::memcpy(static_cast<void*>(&given.value), value, size);
    if (const cl_int error = is_memory ? check_handles("clSetKernelArg", {&given, 1}) : CL_SUCCESS)
      return error;
  }
  const cl_int error = beneath_kernels.clSetKernelArg(handle, index, size, value);
  if (error == CL_SUCCESS)
    update_kernel(handle, [&](Tracker& tracker, Kernel& kernel) {
      kernel.set_value(tracker.memory, index, size, value);
    });
  return error;
}

cl_int CL_API_CALL set_svm_argument(cl_kernel kernel, cl_uint index, const void* pointer) {
  const cl_int error = beneath_kernels.clSetKernelArgSVMPointer(kernel, index, pointer);
  if (error == CL_SUCCESS) note_pointer_argument(kernel, index, pointer);
  return error;
}

cl_int CL_API_CALL set_execution_info(cl_kernel handle, cl_kernel_exec_info name, size_t size,
                                      const void* value) {
  update_kernel(handle, [](Tracker&, Kernel& kernel) { kernel.follows_pointers = true; });
  return beneath_kernels.clSetKernelExecInfo(handle, name, size, value);
}

// Setting an argument does not retain it. A buffer lives on for its sub-buffers.
bool has_released_argument(cl_kernel handle) {
  const Actor launch = ProgramCall::actor();
  bool found = false;
  update_kernel(handle, [&](Tracker&, Kernel& kernel) {
    for (unsigned index = 0; index < kernel.arguments.size() && !found; ++index) {
      const MemoryObject* object = kernel.arguments[index].object.get();
      found = object != nullptr && object->released_by &&
              (object->has_parent || object->allocation->objects == 0);
      if (!found) continue;
      const Actor user{launch.name, kernel.function->name, 0, launch.site};
      add_finding({Kind::lifetime, "released argument", user, &*object->released_by},
                  [&](Finding& finding) {
                    finding.message = user.what() +
                                      " has an argument whose memory object was released, and "
                                      "returned CL_INVALID_KERNEL_ARGS";
                    finding.parties = {user.party("uses it"),
                                       object->released_by->party("made the last release")};
                    finding.parties[0].argument = static_cast<int>(index);
                    finding.parties[0].argument_name = kernel.function->parameter(index).name;
                    finding.fix =
                        "keep the object until the launch is enqueued, since clSetKernelArg does "
                        "not retain it";
                  });
    }
  });
  return found;
}

template <auto Slot, typename... Rest>
cl_int CL_API_CALL launch_kernel(cl_command_queue queue, cl_kernel kernel, Rest... rest) {
  return has_released_argument(kernel) ? CL_INVALID_KERNEL_ARGS
                                       : (beneath_kernels.*Slot)(queue, kernel, rest...);
}

}  // namespace

void note_last_release(cl_kernel kernel) noexcept { lock_tracker()->kernels.objects.erase(kernel); }

void note_pointer_argument(cl_kernel kernel, cl_uint index, const void* pointer) noexcept {
  update_kernel(kernel, [&](Tracker& tracker, Kernel& record) {
    record.set_pointer(tracker.memory, index, pointer);
  });
}

void note_new_command_buffer(const void* buffer) noexcept {
  lock_tracker()->kernels.command_buffers.erase(buffer);
}

void note_recorded_launch(const void* buffer, cl_kernel kernel, const Operands& range) noexcept {
  bool recorded = false;
  update_kernel(kernel, [&](Tracker& tracker, Kernel& record) {
    auto copy = std::make_unique<Kernel>(record);
    const Launch launch(*copy, range);
    tracker.kernels.command_buffers[buffer].push_back({std::move(copy), launch});
    recorded = true;
  });
  if (!recorded) lock_tracker()->kernels.knows_command_buffers = false;
}

void note_unwrapped_function(std::string_view name) noexcept {
  const bool makes_objects =
      name.starts_with("clCreate") || name.starts_with("clImport") || name.starts_with("clEnqueue");
  if (makes_objects) stop_blaming_handles();
  if (name.starts_with("clEnqueue")) count_unchecked(Unchecked::unwrapped_function);
  if ((name.starts_with("clCommand") && !name.starts_with("clCommandBarrier")) ||
      name.starts_with("clUpdateMutable"))
    lock_tracker()->kernels.knows_command_buffers = false;
}

void hook_kernel_calls(cl_icd_dispatch& table) {
  using Table = cl_icd_dispatch;
  beneath_kernels = table;
  table.clCreateKernel = create_kernel;
  table.clCreateKernelsInProgram = create_all_kernels;
  table.clCloneKernel = clone_kernel;
  table.clBuildProgram = build_program;
  table.clLinkProgram = make_program<&Table::clLinkProgram>;
  table.clCreateProgramWithBuiltInKernels = make_program<&Table::clCreateProgramWithBuiltInKernels>;
  table.clSetKernelArg = set_argument;
  table.clSetKernelArgSVMPointer = set_svm_argument;
  table.clSetKernelExecInfo = set_execution_info;
  if (!options().finds(Kind::lifetime)) return;
  table.clEnqueueNDRangeKernel = launch_kernel<&Table::clEnqueueNDRangeKernel>;
  table.clEnqueueTask = launch_kernel<&Table::clEnqueueTask>;
}

}  // namespace clpulse::check
