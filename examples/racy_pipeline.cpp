// One queue computes and another downloads, with nothing to order the two. Whether the results
// are right is a matter of timing.
//
//   clpulse check -- clpulse-example-racy-pipeline          reports the race
//   clpulse check -- clpulse-example-racy-pipeline fixed    finds nothing

#include <CL/opencl.hpp>
#include <iostream>
#include <string_view>

int main(int argc, char** argv) try {  // NOLINT(bugprone-exception-escape)
  const bool fixed = argc > 1 && std::string_view(argv[1]) == "fixed";
  const cl::Program program(
      "kernel void square(global uint* data) { data[get_global_id(0)] *= data[get_global_id(0)]; "
      "}");
  program.build("");
  const cl::CommandQueue compute(cl::Context::getDefault());
  const cl::CommandQueue transfer(cl::Context::getDefault());
  std::vector<cl_uint> data(1024);
  const std::size_t bytes = data.size() * sizeof(cl_uint);
  const cl::Buffer buffer(CL_MEM_READ_WRITE, bytes);
  cl::Kernel square(program, "square");
  square.setArg(0, buffer);

  for (cl_uint number = 2; number < 6; ++number) {
    std::vector<cl::Event> squared(1);
    compute.enqueueFillBuffer(buffer, number, 0, bytes);
    compute.enqueueNDRangeKernel(square, cl::NullRange, data.size(), cl::NullRange, nullptr,
                                 squared.data());
    compute.flush();  // A flush starts the kernel, and does not wait for it.
    if (!fixed) squared.clear();
    transfer.enqueueReadBuffer(buffer, CL_TRUE, 0, bytes, data.data(), &squared);
    std::cout << number << " squared is " << data.back() << '\n';
    compute.finish();
  }
} catch (const cl::BuildError& error) {
  for (const auto& [device, log] : error.getBuildLog()) std::cerr << log << '\n';
  return 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
