#pragma once

#include <sys/stat.h>
#include <unistd.h>

#include "cli/descriptors.hpp"
#include "cli/process_view.hpp"
#include "cli/report_channel.hpp"

namespace clpulse::cli {

/// This process's copy of the program's standard error, kept to say that the layer never loaded.
/// A reader gets no end of file while the copy is open, so it is closed as early as possible.
class ErrorStream {
 public:
  ErrorStream() { fstat(STDERR_FILENO, &file_); }

  bool is_open() const { return open_; }

  /// To be called every kPollInterval.
  void close_if_unneeded(const ProcessView& program, const ReportChannel& channel) {
    if (!open_) return;
    const bool closed = !S_ISREG(file_.st_mode) && program.has_closed(file_);
    polls_since_closed_ = closed ? polls_since_closed_ + 1 : 0;
    if (polls_since_closed_ < kPollsBeforeClosing && !channel.read().layer_loaded) return;
    discard_stream(STDERR_FILENO);
    open_ = false;
  }

 private:
  // Many programs close their streams just before they exit, and should still get the message.
  static constexpr int kPollsBeforeClosing = 3;

  struct stat file_{};
  int polls_since_closed_ = 0;
  bool open_ = true;
};

}  // namespace clpulse::cli
