#pragma once

#include <functional>
#include <vector>

namespace clpulse::core {

/// Spans a driver call that is made under a lock of ours. A callback that the driver makes
/// meanwhile could need a lock of the program's, whose holder waits for ours. So it is postponed to
/// the end of the thread's outermost section. Declare the section before the lock.
class CriticalSection {
 public:
  CriticalSection() : current_(current()), outermost_(current_ == nullptr) {
    if (outermost_) current_ = this;
  }
  CriticalSection(const CriticalSection&) = delete;
  CriticalSection& operator=(const CriticalSection&) = delete;
  // The program's code may end the thread.
  ~CriticalSection() noexcept(false) {  // NOLINT(bugprone-exception-escape)
    if (!outermost_) return;
    current_ = nullptr;
    if (!postponed_.empty()) [[unlikely]]
      run_postponed();
  }

  /// An address that stands for the calling thread.
  const void* thread() const { return &current_; }

  /// Calls `work` now if this thread is in no section, or if there is no memory.
  static void run_outside(const std::function<void()>& work) {
    try {
      if (current() != nullptr) return current()->postponed_.push_back(work);
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch)
    }
    work();
  }

  /// This thread's outermost.
  static CriticalSection*& current() {
    thread_local CriticalSection* section = nullptr;
    return section;
  }

 private:
  [[gnu::noinline]] void run_postponed() const {
    for (const auto& work : postponed_) work();
  }

  CriticalSection*& current_;
  const bool outermost_;
  std::vector<std::function<void()>> postponed_;
};

}  // namespace clpulse::core
