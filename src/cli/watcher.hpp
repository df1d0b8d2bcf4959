// What plain `run` does after the program's end, without being the program's parent.
#pragma once

#include <functional>
#include <string>

#include "cli/report_channel.hpp"

namespace clpulse::cli {

/// Starts a detached process that waits for this one to end, removes the channel's file, and says
/// the text from `warning` if the layer never loaded. It says nothing if the file is already gone.
/// This process is left as it was, with no new child, descriptor or signal, ready for exec.
void start_watcher(const ReportChannel& channel, const std::function<std::string()>& warning);

}  // namespace clpulse::cli
