// What `run` and `check` share: the options that reach the layer, and getting it loaded.
#pragma once

#include <CLI/CLI.hpp>
#include <map>
#include <string>

namespace clpulse::cli {

struct LayerOptions {
  std::map<std::string, std::string> variables;
  std::string loader;
};

/// An option that only sets the variable of the same name.
CLI::Option* add_variable_option(CLI::App& subcommand, LayerOptions& options,
                                 const std::string& flag, const std::string& variable,
                                 const std::string& help);
void add_hang_after(CLI::App& subcommand, LayerOptions& options, const std::string& help);
void add_loader(CLI::App& subcommand, LayerOptions& options);

/// The name of a report's file, made absolute since the program may change its directory. Throws
/// std::runtime_error unless the file can be written.
std::string writable_pattern(const std::string& name);

void put_layer_in_environment(const LayerOptions& options);

/// Empty if the default loader supports layers.
std::string loader_problem();
std::string never_loaded_warning();

}  // namespace clpulse::cli
