#pragma once

#include "cli/report_channel.hpp"

namespace clpulse::cli {

/// A process that makes the reports of every process of the command, from their journals, and so
/// completes those of one that dies. It is in a session of its own, and ends after the last of
/// them.
class RendererProcess {
 public:
  /// Starts it, if a report is asked for, and names it in the environment. If it cannot, each
  /// process makes its own reports.
  explicit RendererProcess(const ReportChannel& channel);
  RendererProcess(const RendererProcess&) = delete;
  RendererProcess& operator=(const RendererProcess&) = delete;
  /// Waits until the reports of the processes that have ended are complete.
  ~RendererProcess();

  /// It must stay open. Negative if there is no such process.
  int descriptor() const { return socket_; }

 private:
  int socket_ = -1;
};

}  // namespace clpulse::cli
