// Where clpulse's own arguments end and the program's begin.
#pragma once

#include <CLI/CLI.hpp>
#include <cstddef>
#include <span>
#include <string>
#include <vector>

namespace clpulse::cli {

/// The program and its arguments. They never pass through the parser, which would interpret some.
using Command = std::vector<std::string>;

/// Describes the command in a subcommand's help, and makes its absence an error.
void require_command(CLI::App& subcommand, const Command& command);

/// Whether require_command was called for this subcommand.
bool takes_command(const CLI::App& subcommand);

/// How many of `words`, which begin with clpulse's own name, are for the parser. The next word is
/// "--", or the first that is neither an option, nor its value, nor an argument of the subcommand.
std::size_t count_own_words(const CLI::App& app, const std::vector<std::string>& words);

/// Throws a CLI::ParseError that names the nearest subcommand, if `words` begin with one that `app`
/// lacks.
void refuse_unknown_subcommand(const CLI::App& app, std::span<const std::string> words);

}  // namespace clpulse::cli
