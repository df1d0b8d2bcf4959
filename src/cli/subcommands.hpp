#pragma once

#include <CLI/CLI.hpp>

namespace clpulse::cli {

// Each adds its subcommand to `app`. When that runs, it leaves its exit status in `status`, or
// throws a std::exception whose message is for the user.

void add_cache(CLI::App& app, int& status);

}  // namespace clpulse::cli
