// OpenCL commands in an epoll loop. libuv's uv_poll_t and Asio's stream_descriptor take the same
// descriptor; Asio closes what it is given, so give it a dup().
#include <sys/epoll.h>
#include <unistd.h>

#include <CL/opencl.hpp>
#include <clpulse/clpulse.hpp>
#include <iostream>
#include <vector>

int main() try {
  constexpr cl_uint jobs = 4;
  const int loop = epoll_create1(EPOLL_CLOEXEC);
  std::vector<clpulse::Command> downloads;
  std::vector<cl_uint> results(jobs);

  for (cl_uint job = 0; job < jobs; ++job) {
    const clpulse::Queue queue;
    const cl::CommandQueue plain = queue;
    const std::size_t bytes = std::size_t{jobs - job} << 22;
    const cl::Buffer buffer(cl::Context(queue.context(), true), CL_MEM_READ_WRITE, bytes);
    cl::Event download;
    plain.enqueueFillBuffer(buffer, 100 + job, 0, bytes);
    plain.enqueueReadBuffer(buffer, CL_FALSE, 0, sizeof(cl_uint), &results[job], nullptr,
                            &download);

    // The descriptor stays readable, so ask to be told only once.
    epoll_event interest{.events = EPOLLIN | EPOLLONESHOT, .data = {.u32 = job}};
    const int descriptor = downloads.emplace_back(download).file_descriptor();
    if (epoll_ctl(loop, EPOLL_CTL_ADD, descriptor, &interest) != 0) return 1;
  }

  for (cl_uint done = 0; done < jobs;) {
    epoll_event ready{};
    if (epoll_wait(loop, &ready, 1, 100) != 1) {
      std::cout << "free for other work\n";
      continue;
    }
    const cl_uint job = ready.data.u32;
    // query throws if the command failed.
    if (!downloads[job].query() || results[job] != 100 + job) return 1;
    std::cout << "job " << job << " gave " << results[job] << '\n';
    ++done;
  }
  close(loop);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
