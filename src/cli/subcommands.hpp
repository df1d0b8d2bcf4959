#pragma once

#include <CLI/CLI.hpp>
#include <string>
#include <vector>

namespace clpulse::cli {

// Each adds its subcommand to `app`. When that runs, it leaves its exit status in `status`, or
// throws a std::exception whose message is for the user.

void add_cache(CLI::App& app, int& status);
void add_doctor(CLI::App& app, int& status);

/// The words after "--". They never pass through the parser, which would interpret some.
using Command = std::vector<std::string>;

void add_run(CLI::App& app, const Command& command, int& status);
void add_simulate(CLI::App& app, const Command& command, int& status);

/// Describes the command in a subcommand's help, and makes its absence an error.
void require_command(CLI::App& subcommand, const Command& command);

}  // namespace clpulse::cli
