#pragma once

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <optional>
#include <string>

#include "cache/database.hpp"
#include "cache/store.hpp"
#include "support/process.hpp"

namespace clpulse::test {

/// Sets a variable, or unsets it if `value` is null, until the end of the scope.
class ScopedVariable {
 public:
  ScopedVariable(const char* name, const char* value) : name_(name) {
    if (const char* before = std::getenv(name)) before_ = before;
    set(value);
  }
  ~ScopedVariable() { set(before_ ? before_->c_str() : nullptr); }
  ScopedVariable(const ScopedVariable&) = delete;
  ScopedVariable& operator=(const ScopedVariable&) = delete;

 private:
  void set(const char* value) const {
    value != nullptr ? setenv(name_, value, 1) : unsetenv(name_);
  }
  const char* name_;
  std::optional<std::string> before_;
};

/// An empty store, which is also the one that the environment names.
struct ScratchStore {
  ScratchFolder folder;
  ScopedVariable variable{"CLPULSE_CACHE_DIR", folder.path().c_str()};
  // A loaded machine must not pass for a stuck lock.
  store::Store store{{.folder = folder.path(), .patience = std::chrono::minutes(5)}};

  store::Database open() const { return {store.file(), std::chrono::minutes(5)}; }
};

/// Collects standard error, that of forked children included, until the end of the scope.
class Warnings {
 public:
  Warnings() {
    const int file = open((folder_ / "stderr").c_str(), O_WRONLY | O_CREAT | O_APPEND, 0600);
    dup2(file, STDERR_FILENO);
    close(file);
  }
  ~Warnings() {
    dup2(original_, STDERR_FILENO);
    close(original_);
  }
  Warnings(const Warnings&) = delete;
  Warnings& operator=(const Warnings&) = delete;

  std::string text() const { return read_file(folder_ / "stderr"); }
  std::ptrdiff_t count() const { return std::ranges::count(text(), '\n'); }

 private:
  ScratchFolder folder_;
  int original_ = dup(STDERR_FILENO);
};

/// Forks a process whose exit status is 0 if `body` returns true.
inline pid_t fork_running(const std::function<bool()>& body) {
  const pid_t child = fork();
  if (child < 0) throw std::runtime_error("fork failed");
  if (child > 0) return child;
  try {
    _exit(body() ? 0 : 1);
  } catch (...) {
    _exit(2);
  }
}

inline int status_of(pid_t child) {
  int status = 0;
  return waitpid(child, &status, 0) == child ? shell_status(status) : -1;
}

inline store::Binary binary_of(std::size_t size, char fill = 'x') {
  return {.name = "kernel", .device = "device", .bytes = std::string(size, fill)};
}

}  // namespace clpulse::test
