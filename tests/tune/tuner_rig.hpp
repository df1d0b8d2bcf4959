#pragma once

#include <atomic>

#include "cache/device.hpp"
#include "clpulse/tuner.hpp"

namespace clpulse::test {

inline constexpr const char* bump_source =
    "kernel void bump(global int* x) { x[get_global_id(0)] += 1; }";

struct TunerRig : ScratchDevice {
  using Numbers = std::vector<cl_int>;
  cl::CommandQueue queue{context};
  Numbers start{10, 20};
  Numbers bumped{11, 21};
  cl::Buffer buffer{queue, start.begin(), start.end(), false};
  Tuner tuner{device};
  std::atomic<int> launches = 0;

  cl::Kernel kernel_of(const cl::Program& program) const {
    cl::Kernel kernel(program, "bump");
    kernel.setArg(0, buffer);
    return kernel;
  }
  cl::Kernel built(const std::string& source = bump_source, const char* options = "") const {
    const cl::Program program(context, source);
    program.build(options);
    return kernel_of(program);
  }
  Numbers contents() const {
    Numbers numbers(start.size());
    queue.enqueueReadBuffer(buffer, true, 0, 2 * sizeof(cl_int), numbers.data());
    return numbers;
  }
  /// An operation that needs no compiler.
  Candidates::Operation writing(const Numbers& numbers) {
    return [this, numbers](cl_command_queue on) {
      ++launches;
      cl::CommandQueue(on, true).enqueueWriteBuffer(buffer, true, 0, 2 * sizeof(cl_int),
                                                    numbers.data());
    };
  }
  /// As in a new process, but for the store.
  template <typename... Arguments>
  bool tunes_afresh(const Arguments&... arguments) const {
    return Tuner(device).tune(queue, arguments..., {buffer}).benchmarked() > 0;
  }
};

}  // namespace clpulse::test
