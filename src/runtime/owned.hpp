#pragma once

#include <CL/cl.h>

#include <memory>
#include <type_traits>

namespace clpulse::runtime {

struct Release {
  void operator()(cl_command_queue queue) const { clReleaseCommandQueue(queue); }
  void operator()(cl_context context) const { clReleaseContext(context); }
  void operator()(cl_event event) const { clReleaseEvent(event); }
  void operator()(cl_kernel kernel) const { clReleaseKernel(kernel); }
  void operator()(cl_mem memory) const { clReleaseMemObject(memory); }
  void operator()(cl_program program) const { clReleaseProgram(program); }
};

/// One reference to an OpenCL object. Constructing it takes over a reference and adds none.
template <typename Raw>
using Owned = std::unique_ptr<std::remove_pointer_t<Raw>, Release>;

}  // namespace clpulse::runtime
