// Opens the loader, leaves a callback pending, closes the loader, and opens it again.

#include <CL/cl.h>
#include <dlfcn.h>

#include <atomic>
#include <chrono>
#include <thread>

#define FROM_LOADER(name) reinterpret_cast<decltype(&(name))>(dlsym(loader, #name))

int main() {
  static std::atomic<int> fired = 0;
  for (int round = 1; round <= 2; ++round) {
    void* loader = dlopen("libOpenCL.so.1", RTLD_NOW);
    cl_platform_id platform = nullptr;
    cl_device_id device = nullptr;
    FROM_LOADER(clGetPlatformIDs)(1, &platform, nullptr);
    FROM_LOADER(clGetDeviceIDs)(platform, CL_DEVICE_TYPE_ALL, 1, &device, nullptr);
    cl_context context =
        FROM_LOADER(clCreateContext)(nullptr, 1, &device, nullptr, nullptr, nullptr);
    cl_command_queue queue = FROM_LOADER(clCreateCommandQueue)(context, device, 0, nullptr);
    cl_event never = FROM_LOADER(clCreateUserEvent)(context, nullptr);
    for (const cl_uint gates : {0U, 1U}) {
      cl_event marker = nullptr;
      FROM_LOADER(clEnqueueMarkerWithWaitList)(queue, gates, gates != 0 ? &never : nullptr,
                                               &marker);
      FROM_LOADER(clSetEventCallback)(
          marker, CL_COMPLETE, [](cl_event, cl_int, void*) { ++fired; }, nullptr);
    }
    dlclose(loader);
    do {
      std::this_thread::sleep_for(std::chrono::milliseconds(20));  // While the engine polls.
    } while (fired < round);
  }
  return fired == 2 ? 0 : 1;
}
