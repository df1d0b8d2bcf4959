// An OpenCL program as data, so that it can be generated, shrunk and printed.
#pragma once

#include <CL/cl.h>

#include <array>
#include <bitset>
#include <cstdint>
#include <vector>

namespace clpulse::differential {

inline constexpr std::size_t kMaxSteps = 128;
/// Steps by their number. A step's number also names the event that it makes.
using StepSet = std::bitset<kMaxSteps>;

/// The contents of one array.
using Words = std::array<cl_uint, 16>;

enum class Operation {
  none,  ///< Left out, by shrinking or because it would be illegal.
  // Commands:
  kernel,
  command_buffer,  ///< The same kernel, recorded in a command buffer.
  record_order,  ///< A kernel that appends its step to a list, which shows the queue's real order.
  fill,
  copy,
  write,
  read,
  map,  ///< Maps, changes the contents on the host, and unmaps. Its event is the unmap's.
  marker,
  barrier,
  // Calls that enqueue nothing:
  create_user_event,
  set_user_event,
  set_callback,
  release_event,
  release_queue,
  flush,
  finish,
  wait,
  poll,
  /// A blocking read with one event in its wait list, which a callback releases during the call.
  release_during_read,
};

constexpr bool is_command(Operation operation) {
  return operation >= Operation::kernel && operation <= Operation::barrier;
}

enum class Action { nothing, sleep, release_event, enqueue };
enum class Storage { buffer, sub_buffer, svm, usm };

struct Step {
  Operation operation = Operation::none;
  std::size_t thread = 0;
  std::size_t queue = 0;
  std::size_t array = 0;
  std::size_t source = 0;  ///< The array that a copy reads.
  cl_uint value = 0;
  /// A command's wait list, or the events that another call acts on.
  std::vector<std::size_t> events;
  bool blocking = false;
  bool has_event = false;
  bool opencl_1_1 = false;  ///< clEnqueueMarker or clEnqueueBarrier.
  /// The state that a callback is for, or the one that a new user event will be set to.
  cl_int status = CL_COMPLETE;
  Action action = Action::nothing;  ///< What a callback does.
};

struct QueueKind {
  bool out_of_order = false;
  bool profiling = false;
  bool from_extension = false;
};

struct Program {
  std::size_t threads = 1;
  /// Whether it flushes where the specification demands it, or leaves that to the layer.
  bool flushes = true;
  std::vector<QueueKind> queues;
  std::vector<Storage> arrays;
  std::vector<Step> steps;
};

/// The same on every machine and driver. It need not be legal: `make_plan` sees to that.
Program generate(std::uint64_t seed);

/// Kernels with a greater value than this take long enough to be seen running.
inline constexpr cl_uint kQuickKernel = 16;

inline Words words_from(cl_uint value) {
  Words words{};
  for (cl_uint& word : words) word = value++ * 2654435761U;
  return words;
}

/// What the kernel does. Two such changes do not commute, so a wrong order shows in the result.
inline Words mixed(Words words, cl_uint value) {
  cl_uint factor = 1;
  cl_uint term = 0;
  for (cl_uint round = 0; round < value; ++round) {
    factor *= 1664525U;
    term = term * 1664525U + value * value + round;
  }
  for (cl_uint& word : words) word = word * factor + term;
  return words;
}

}  // namespace clpulse::differential
