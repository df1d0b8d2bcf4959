#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <utility>

#include "doctor/rig.hpp"

namespace clpulse::bench {

/// The usual design, as in TensorFlow's event manager: one thread polls the oldest event with a
/// 10 µs sleep, and a second runs the callbacks.
class BaselinePoller {
 public:
  void on_complete(cl_event event, std::function<void(cl_int)> action) {
    clRetainEvent(event);
    pending_.push({event, std::move(action)});
  }

 private:
  struct Job {
    cl_event event = nullptr;
    std::function<void(cl_int)> action;
  };

  class Channel {
   public:
    void push(Job job) {
      const std::lock_guard lock(mutex_);
      jobs_.push_back(std::move(job));
      filled_.notify_one();
    }
    bool pop(const std::stop_token& stop, Job& job) {
      std::unique_lock lock(mutex_);
      if (!filled_.wait(lock, stop, [&] { return !jobs_.empty(); })) return false;
      job = std::move(jobs_.front());
      jobs_.pop_front();
      return true;
    }

   private:
    std::mutex mutex_;
    std::condition_variable_any filled_;
    std::deque<Job> jobs_;
  };

  Channel pending_;
  Channel ended_;
  std::jthread poller_{[this](const std::stop_token& stop) {
    for (Job job; pending_.pop(stop, job); ended_.push(std::exchange(job, {}))) {
      while (doctor::status_of(job.event) > CL_COMPLETE)
        std::this_thread::sleep_for(std::chrono::microseconds(10));
    }
  }};
  std::jthread deliverer_{[this](const std::stop_token& stop) {
    for (Job job; ended_.pop(stop, job); clReleaseEvent(job.event)) job.action(CL_COMPLETE);
  }};
};

}  // namespace clpulse::bench
