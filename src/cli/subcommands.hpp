#pragma once

#include <CLI/CLI.hpp>

#include "cli/command_line.hpp"

namespace clpulse::cli {

// Each adds its subcommand to `app`. When that runs, it leaves its exit status in `status`, or
// throws a std::exception whose message is for the user.

void add_cache(CLI::App& app, int& status);
void add_check(CLI::App& app, const Command& command, int& status);
void add_compare(CLI::App& app, int& status);
void add_doctor(CLI::App& app, int& status);
void add_report(CLI::App& app, int& status);
void add_run(CLI::App& app, const Command& command, int& status);
void add_simulate(CLI::App& app, const Command& command, int& status);
void add_tune(CLI::App& app, const Command& command, int& status);

}  // namespace clpulse::cli
