#pragma once

#include <string>
#include <vector>

namespace clpulse::cli {

/// Replaces this process. Returns only if that fails, having said why, with the shell's 126 or 127.
int exec_command(const std::vector<std::string>& command);

}  // namespace clpulse::cli
