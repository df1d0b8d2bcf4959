// What scenarios are written with. It uses the C API, because they are about exactly when each
// reference is taken and dropped.
#pragma once

#include <CL/cl.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "common/info.hpp"

namespace clpulse::doctor {

/// Prints the reason and ends the process at once, since a broken driver may not survive exit.
[[noreturn]] void fail(const std::string& reason);
[[noreturn]] void not_applicable(const std::string& reason);
void expect(bool condition, const std::string& otherwise);
void ok(cl_int code, const char* call);

/// How long to wait for anything that should happen.
inline std::chrono::duration<double> patience{30};

/// Every device of every platform.
std::vector<cl_device_id> all_devices();

/// A context, with the commands that scenarios enqueue. Events that it returns are the caller's.
class Rig {
 public:
  static constexpr std::size_t kWords = 256;

  explicit Rig(cl_device_id its_device);
  Rig(const Rig&) = delete;
  Rig& operator=(const Rig&) = delete;
  ~Rig();

  cl_device_id const device;
  cl_context context = nullptr;
  /// Each has kWords.
  cl_mem source = nullptr;
  cl_mem target = nullptr;

  /// The caller's to release.
  cl_command_queue new_queue(cl_command_queue_properties properties = 0) const;
  /// Released with the rig.
  cl_command_queue queue(cl_command_queue_properties properties = 0);
  cl_event user_event() const;
  cl_mem buffer(std::size_t bytes);

  /// `count`, built and launched once, which adds one to each word of `target`.
  cl_kernel kernel();
  cl_event launch(cl_command_queue queue, std::vector<cl_event> waits = {});
  /// A tiny copy, which needs no compiler.
  cl_event tiny(cl_command_queue queue, std::vector<cl_event> waits = {}) const;
  cl_event copy_source_to_target(cl_command_queue queue) const;
  /// A copy that takes some milliseconds.
  cl_event slow(cl_command_queue queue);
  cl_event marker(cl_command_queue queue) const;

 private:
  std::vector<cl_command_queue> queues_;
  std::vector<cl_mem> buffers_;
  cl_kernel kernel_ = nullptr;
  cl_mem large_ = nullptr;
  cl_mem slots_ = nullptr;
  mutable std::atomic<std::size_t> next_slot_ = 0;
};

/// Releases the event at the end of the scope.
class Held {
 public:
  Held(cl_event event) : event_(event) {}
  Held(const Held&) = delete;
  Held& operator=(const Held&) = delete;
  ~Held() { clReleaseEvent(event_); }

  operator cl_event() const { return event_; }
  const cl_event* list() const { return &event_; }

 private:
  cl_event event_;
};

/// Registers a closure, which gets the callback's status.
void on(cl_event event, cl_int trigger, std::function<void(cl_int)> action);
inline void on_complete(cl_event event, std::function<void(cl_int)> action) {
  on(event, CL_COMPLETE, std::move(action));
}

cl_int status_of(cl_event event);
cl_ulong time_of(cl_event event, cl_profiling_info which);

/// Numbers from any thread, in the order of their arrival.
class Log {
 public:
  void add(int value);
  /// An action that logs the callback's status, or `value`.
  std::function<void(cl_int)> status() {
    return [this](cl_int status) { add(status); };
  }
  std::function<void(cl_int)> noting(int value) {
    return [this, value](cl_int) { add(value); };
  }

  /// Makes no OpenCL call. Fails with `otherwise` if that many do not come.
  std::vector<int> await(std::size_t count, const std::string& otherwise);
  std::vector<int> values();

 private:
  std::mutex mutex_;
  std::condition_variable grown_;
  std::vector<int> values_;
};

std::string text(std::span<const int> values);

}  // namespace clpulse::doctor
