#pragma once

#include <sys/stat.h>
#include <unistd.h>

#include "cli/descriptors.hpp"
#include "cli/report_channel.hpp"
#include "os/process_view.hpp"

namespace clpulse::cli {

/// This process's copy of the program's standard error, kept to say that the layer never loaded.
/// A reader gets no end of file while the copy is open, so it is closed as early as possible.
class ErrorStream {
 public:
  /// A command that checks has findings to print once the layer has loaded.
  enum class OnceLoaded : bool { close, keep };
  explicit ErrorStream(OnceLoaded once_loaded) : once_loaded_(once_loaded) {
    fstat(STDERR_FILENO, &file_);
  }

  bool may_close() const { return may_close_; }

  /// To be called every kPollInterval.
  void close_if_unneeded(const ProcessView& program, const ReportChannel& channel) {
    if (!may_close_) return;
    const bool closed = !S_ISREG(file_.st_mode) && program.has_closed(file_);
    polls_since_closed_ = closed ? polls_since_closed_ + 1 : 0;
    const bool loaded = channel.read().layer_loaded;
    if (polls_since_closed_ < kPollsBeforeClosing && !loaded) return;
    if (!loaded || once_loaded_ == OnceLoaded::close) discard_stream(STDERR_FILENO);
    may_close_ = false;
  }

 private:
  // Many programs close their streams just before they exit, and should still get the message.
  static constexpr int kPollsBeforeClosing = 3;

  const OnceLoaded once_loaded_;
  struct stat file_{};
  int polls_since_closed_ = 0;
  bool may_close_ = true;
};

}  // namespace clpulse::cli
