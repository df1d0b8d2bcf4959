// The user's code calls clSetKernelArg itself, and OpenCL cannot tell which arguments are set. So
// that code is given empty kernels with fewer and fewer of the arguments, until one launches.

#include "tune/bad_argument.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "cache/program_build.hpp"
#include "runtime/info.hpp"
#include "tune/problem.hpp"
#include "tune/rejection.hpp"

namespace clpulse::tune {
namespace {

std::string declaration_of(cl_kernel kernel, cl_uint index) {
  using runtime::info;
  const std::string type =
      runtime::info_text(clGetKernelArgInfo, kernel, index, CL_KERNEL_ARG_TYPE_NAME);
  const char* qualifier = "";
  if (type.ends_with('*')) {
    const auto space =
        info<cl_uint>(clGetKernelArgInfo, kernel, index, CL_KERNEL_ARG_ADDRESS_QUALIFIER);
    qualifier = space == CL_KERNEL_ARG_ADDRESS_LOCAL ? "local " : "global ";
  } else if (info<cl_uint>(clGetKernelArgInfo, kernel, index, CL_KERNEL_ARG_ACCESS_QUALIFIER) ==
             CL_KERNEL_ARG_ACCESS_WRITE_ONLY) {
    qualifier = "write_only ";
  }
  return qualifier + type + ' ' +
         runtime::info_text(clGetKernelArgInfo, kernel, index, CL_KERNEL_ARG_NAME);
}

cl_int code_thrown_by(const std::function<void(cl_kernel)>& setup, cl_kernel kernel) try {
  setup(kernel);
  return CL_SUCCESS;
} catch (const std::exception& error) {
  return rejection_for(error).code;
}

}  // namespace

bool is_argument_error(cl_int code) {
  return code == CL_INVALID_ARG_SIZE || code == CL_INVALID_ARG_VALUE ||
         code == CL_INVALID_MEM_OBJECT || code == CL_INVALID_SAMPLER ||
         code == CL_INVALID_KERNEL_ARGS;
}

std::string find_bad_argument(cl_command_queue queue, const KernelSource& kernel, cl_int code,
                              const std::function<void(cl_kernel)>& setup) try {
  using runtime::info;
  const auto context = info<cl_context>(clGetCommandQueueInfo, queue, CL_QUEUE_CONTEXT);
  const auto device = info<cl_device_id>(clGetCommandQueueInfo, queue, CL_QUEUE_DEVICE);
  const auto described = create_kernel(runtime::compile(context, {&device, 1}, kernel.source,
                                                        kernel.options + " -cl-kernel-arg-info")
                                           .get(),
                                       kernel.name);
  const auto count = info<cl_uint>(clGetKernelInfo, described.get(), CL_KERNEL_NUM_ARGS);
  std::vector<std::string> declarations;
  std::string source = kernel.source + "\n\n";  // For its types.
  for (cl_uint index = 0; index < count; ++index) {
    source += fmt::format("kernel void clpulse_first_{}({}) {{}}\n", index,
                          fmt::join(declarations, ", "));
    declarations.push_back(declaration_of(described.get(), index));
  }
  const auto empty_kernels = runtime::compile(context, {&device, 1}, source, kernel.options);

  cl_int thrown_with_it = code;
  for (cl_uint index = count; index-- > 0;) {
    const auto without_it =
        create_kernel(empty_kernels.get(), fmt::format("clpulse_first_{}", index));
    const cl_int thrown = code_thrown_by(setup, without_it.get());
    const std::size_t one = 1;
    if (clEnqueueNDRangeKernel(queue, without_it.get(), 1, nullptr, &one, &one, 0, nullptr,
                               nullptr) != CL_SUCCESS) {
      thrown_with_it = thrown;
      continue;
    }
    clFinish(queue);
    // Code that sets the arguments out of order may stop before it reaches a good one.
    if (code != CL_INVALID_KERNEL_ARGS && thrown_with_it != code) break;
    return fmt::format("argument {} ({})", index, declarations[index]);
  }
  return "";
} catch (const Error&) {
  return "";
}

}  // namespace clpulse::tune
