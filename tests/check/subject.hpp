// Programs for `clpulse check`: check_subject NAME. Each has one mistake, or comes close to one.
#pragma once

#include <deque>
#include <map>
#include <set>

#include "doctor/rig.hpp"

namespace clpulse::doctor {

inline constexpr std::size_t kCount = 1024;
inline constexpr std::size_t kBytes = kCount * sizeof(cl_uint);
using Waits = std::vector<cl_event>;

/// Two queues, three buffers of zeros, and commands whose events it releases at its end.
class Bench {
 public:
  explicit Bench(Rig& its_rig);
  Bench(const Bench&) = delete;
  Bench& operator=(const Bench&) = delete;
  ~Bench();

  Rig& rig;
  cl_command_queue one;
  cl_command_queue two;
  cl_mem x;
  cl_mem y;
  cl_mem z;
  std::vector<cl_uint> host = std::vector<cl_uint>(kCount, 7);
  std::vector<cl_uint> results = std::vector<cl_uint>(kCount);

  cl_mem buffer();
  cl_mem part_of(cl_mem whole, std::size_t first, std::size_t count);
  cl_kernel kernel(const char* name);
  cl_event user_event();
  /// For an event output.
  cl_event* kept() { return &events_.emplace_back(); }

  // Each flushes its queue. Ranges are in words.
  cl_event launch(cl_command_queue queue, cl_kernel its_kernel, std::size_t first,
                  std::size_t count, const Waits& waits = {});
  /// to[i] = from[i] + i + 1
  cl_event add(cl_command_queue queue, cl_mem from, cl_mem to, const Waits& waits = {},
               std::size_t first = 0, std::size_t count = kCount);
  /// The kernels of one argument.
  cl_event run(cl_command_queue queue, const char* name, cl_mem data, const Waits& waits = {},
               std::size_t first = 0, std::size_t count = kCount);
  cl_event upload(cl_command_queue queue, cl_mem to, const Waits& waits = {}, std::size_t first = 0,
                  std::size_t count = kCount);
  cl_event download(cl_command_queue queue, cl_mem from, const Waits& waits = {},
                    std::size_t first = 0, std::size_t count = kCount);
  cl_event marker(cl_command_queue queue, const Waits& waits = {});
  void finish();

 private:
  cl_event flushed(cl_command_queue queue, cl_int error);

  cl_program program_ = nullptr;
  std::deque<cl_event> events_;
  std::vector<cl_mem> buffers_;
  std::vector<cl_kernel> kernels_;
  std::set<cl_command_queue> used_;
};

using Programs = std::map<std::string, void (*)(Bench&)>;
Programs racy_programs();
Programs correct_programs();
Programs other_programs();

inline void wait_for(cl_event event) { ok(clWaitForEvents(1, &event), "clWaitForEvents"); }

}  // namespace clpulse::doctor
