#pragma once

#include <sys/stat.h>

#include <chrono>
#include <string>

namespace clpulse {

/// How often to read /proc for changes that Linux does not announce.
inline constexpr std::chrono::milliseconds kPollInterval{50};

/// What /proc shows of one process. It stays with that process across fork and the reuse of ids.
class ProcessView {
 public:
  /// `name` is a process id, or "self".
  explicit ProcessView(const std::string& name);
  ProcessView(const ProcessView&) = delete;
  ProcessView& operator=(const ProcessView&) = delete;
  ~ProcessView();

  int descriptor() const { return folder_; }

  /// 0 if it has gone.
  pid_t parent() const { return status().parent; }
  bool is_stopped() const;
  bool has_ended() const;
  /// Whether the process runs on with no descriptor for this file. False if that cannot be read.
  bool has_closed(const struct stat& file) const;

 private:
  struct Status {
    char state = 'X';
    pid_t parent = 0;
    unsigned long flags = 0;
    long threads = 0;
  };
  Status status() const;

  int folder_;
};

}  // namespace clpulse
