// The Beignet 1.1 hang, as a plain OpenCL program that knows nothing of clpulse: enqueue a kernel,
// register a completion callback, flush, and wait for the callback. A driver that updates event
// status only when asked never calls it.
//
// Usage: clpulse-repro [SECONDS]. Exits with 1 if the callback has not come by then (default 5),
// and with 2 if it could not try.

#include <CL/opencl.hpp>
#include <chrono>
#include <condition_variable>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <optional>
#include <vector>

namespace {

constexpr const char* kSource =
    R"(kernel void hello() { printf("kernel: hello from the device\n"); })";

struct Signal {
  std::mutex mutex;
  std::condition_variable raised;
  std::optional<cl_int> status;
};

void CL_CALLBACK on_complete(cl_event /*event*/, cl_int status, void* data) {
  auto& signal = *static_cast<Signal*>(data);
  const std::lock_guard lock(signal.mutex);
  signal.status = status;
  signal.raised.notify_one();
}

cl::Device first_device() {
  std::vector<cl::Platform> platforms;
  cl::Platform::get(&platforms);
  for (const cl::Platform& platform : platforms) {
    cl_device_id device = nullptr;
    if (clGetDeviceIDs(platform(), CL_DEVICE_TYPE_ALL, 1, &device, nullptr) != CL_SUCCESS) continue;
    std::printf("platform: %s (%s)\n", platform.getInfo<CL_PLATFORM_NAME>().c_str(),
                platform.getInfo<CL_PLATFORM_VERSION>().c_str());
    return cl::Device(device);
  }
  throw cl::Error(CL_DEVICE_NOT_FOUND, "finding a device");
}

int reproduce(double seconds) {
  const cl::Context context(first_device());
  const cl::CommandQueue queue(context, context.getInfo<CL_CONTEXT_DEVICES>().front());
  const cl::Program program(context, kSource);
  program.build("");  // CLHPP's default is -cl-std=CL2.0, which some drivers refuse.
  const cl::Kernel kernel(program, "hello");

  Signal signal;
  cl::Event event;
  queue.enqueueNDRangeKernel(kernel, cl::NullRange, cl::NDRange(1), cl::NullRange, nullptr, &event);
  event.setCallback(CL_COMPLETE, on_complete, &signal);
  queue.flush();

  std::unique_lock lock(signal.mutex);
  if (!signal.raised.wait_for(lock, std::chrono::duration<double>(seconds),
                              [&] { return signal.status.has_value(); })) {
    std::printf("HANG: no callback after %g s\n", seconds);
    std::_Exit(1);  // Releasing the event would ask for its status, and so run the callback.
  }
  std::printf("OK: the callback fired with status %d\n", signal.status.value_or(0));
  return signal.status == CL_COMPLETE ? 0 : 2;
}

}  // namespace

int main(int argc, char** argv) try {  // NOLINT(bugprone-exception-escape)
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  char* rest = nullptr;
  const double seconds = argc > 1 ? std::strtod(argv[1], &rest) : 5;
  const bool in_range = seconds > 0 && seconds < 1e6;
  if (argc > 2 || !in_range || (rest != nullptr && *rest != '\0')) {
    std::fprintf(stderr, "usage: %s [SECONDS to wait for the callback]\n", argv[0]);
    return 2;
  }
  return reproduce(seconds);
} catch (const cl::BuildError& error) {
  for (const auto& [device, log] : error.getBuildLog())
    std::fprintf(stderr, "the kernel did not build:\n%s\n", log.c_str());
  return 2;
} catch (const cl::Error& error) {
  std::fprintf(stderr,
               "%s failed with error %d; is an OpenCL driver such as pocl-opencl-icd installed?\n",
               error.what(), error.err());
  return 2;
}
