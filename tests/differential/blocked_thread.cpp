#include "differential/blocked_thread.hpp"

#include <pthread.h>
#include <unistd.h>

#include <chrono>
#include <fstream>
#include <string>
#include <thread>

namespace clpulse::differential {

BlockedThread::BlockedThread() : thread_(gettid()) {
  pthread_getcpuclockid(pthread_self(), &cpu_clock_);
}

void BlockedThread::await() const {
  using namespace std::chrono_literals;
  const auto cpu_time = [&] {
    timespec time{};
    clock_gettime(cpu_clock_, &time);
    return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
  };
  const auto asleep = [&] {
    std::string line;
    std::getline(std::ifstream("/proc/self/task/" + std::to_string(thread_) + "/stat"), line);
    return line.find(") S ") != std::string::npos;
  };
  // Several times running, since it may also sleep on a mutex on its way in.
  const auto start = cpu_time();
  for (int seen = 0; seen < 4 && cpu_time() - start < 3ms;) {
    std::this_thread::sleep_for(300us);
    seen = asleep() ? seen + 1 : 0;
  }
}

}  // namespace clpulse::differential
