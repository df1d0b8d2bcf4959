#define CL_TARGET_OPENCL_VERSION 120
#include <clpulse/clpulse.hpp>

#include <iostream>

int main() {
  const clpulse::Queue queue;
  const clpulse::ProgramCache cache;
  try {
    cache.build(queue.context(), "not a program");
    return 1;
  } catch (const clpulse::BuildError&) {
    std::cout << "exceptions cross the library's edge\n";
  }

  const clpulse::Program program =
      cache.build(queue.context(), "kernel void twice(global int* x) { *x *= 2; }");
  cl_kernel kernel = clCreateKernel(program.get(), "twice", nullptr);
  cl_mem buffer = clCreateBuffer(queue.context(), CL_MEM_READ_WRITE, sizeof(int), nullptr, nullptr);
  int number = 21;
  std::cout << clpulse::Profiler(queue, program)
                   .upload(buffer, &number, sizeof number)
                   .launch(kernel, 1, {}, {buffer})
                   .download(buffer, &number, sizeof number)
                   .run()
                   .profile
            << '\n';
  clReleaseMemObject(buffer);
  clReleaseKernel(kernel);

  queue.enqueue_host_function([&] { ++number; });
  queue.record_event().synchronize();
  return number == 43 ? 0 : 1;
}
