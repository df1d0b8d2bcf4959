#include "cli/layer_options.hpp"

#include <cstdlib>

#include "cli/blocked_signals.hpp"
#include "cli/loaders.hpp"
#include "cli/parts.hpp"
#include "os/message.hpp"
#include "os/variables.hpp"
#include "report/file_name.hpp"

namespace clpulse::cli {
namespace {

// Throws std::runtime_error if there is none.
std::string loader_for(const std::string& choice) {
  std::error_code unreachable;
  if (choice != "auto" && !std::filesystem::is_regular_file(choice, unreachable)) {
    throw std::runtime_error("'" + choice + "' is not a file");
  }
  const BlockedSignals blocked;  // The search starts a child.
  std::vector<Loader> candidates =
      choice == "auto" ? find_loaders() : std::vector{inspect_loader(choice)};
  std::erase_if(candidates, [](const Loader& loader) { return !loader.supports_layers; });
  if (candidates.empty()) {
    throw std::runtime_error(
        choice == "auto" ? "no loader here supports layers; install ocl-icd-libopencl1 2.3 or later"
                         : "'" + choice + "' is not an OpenCL loader that supports layers");
  }
  std::string path = absolute(candidates.front().path);
  if (path.find_first_of(": ") != std::string::npos) {
    throw std::runtime_error("LD_PRELOAD cannot name '" + path +
                             "', which has a space or a colon in it");
  }
  return path;
}

std::string loader_from_variable() try {
  const std::string choice = text_variable("CLPULSE_LOADER");
  return choice.empty() ? choice : loader_for(choice);
} catch (const std::runtime_error& error) {
  say(std::string("ignoring CLPULSE_LOADER: ") + error.what());
  return {};
}

// A preloaded library answers for its soname, so this reaches programs that dlopen the loader too.
// It goes last among the preloads, since a sanitizer's runtime must stay first.
void put_loader_in_front(const std::string& path) {
  if (!path.empty()) setenv("LD_PRELOAD", joined({text_variable("LD_PRELOAD"), path}).c_str(), 1);
}

}  // namespace

CLI::Option* add_variable_option(CLI::App& subcommand, LayerOptions& options,
                                 const std::string& flag, const std::string& variable,
                                 const std::string& help) {
  return subcommand.add_option_function<std::string>(
      flag, [&options, variable](const std::string& value) { options.variables[variable] = value; },
      help + " [" + variable + "]");
}

void add_hang_after(CLI::App& subcommand, LayerOptions& options, const std::string& help) {
  add_variable_option(subcommand, options, "--hang-after", "CLPULSE_HANG_AFTER", help)
      ->type_name("SECONDS")
      ->check([](const std::string& value) {
        return parse_seconds(value, false)
                   ? std::string()
                   : "'" + value + "' is not a positive number of seconds, up to a year";
      });
}

void add_loader(CLI::App& subcommand, LayerOptions& options) {
  const auto accept_loader = [&options](const std::string& choice) {
    try {
      options.loader = loader_for(choice);
    } catch (const std::runtime_error& error) {
      throw CLI::ValidationError("--loader", error.what());
    }
  };
  subcommand
      .add_option_function<std::string>("--loader", accept_loader,
                                        "Use this libOpenCL, or any that can load clpulse, if the "
                                        "default one cannot [CLPULSE_LOADER]")
      ->type_name("auto|FILE");
}

std::string writable_pattern(const std::string& name) {
  if (name.starts_with('-')) {
    throw std::runtime_error("'" + name + "' is not taken for a file name. Write ./" + name +
                             " for such a file, or /dev/stdout for standard output");
  }
  report::require_writable(name);
  return report::absolute_pattern(name);
}

void put_layer_in_environment(const LayerOptions& options) {
  for (const auto& [name, value] : options.variables) setenv(name.c_str(), value.c_str(), 1);
  put_loader_in_front(options.loader.empty() ? loader_from_variable() : options.loader);
  setenv("OPENCL_LAYERS", layers_with_ours().c_str(), 1);
}

std::string loader_problem() {
  const std::vector<Loader> loaders = find_loaders();
  if (loaders.empty() || loaders.front().supports_layers) return {};
  return "The OpenCL loader " + loaders.front().path.string() +
         " does not support layers. Run again with `--loader auto` to put one that does in front.";
}

std::string never_loaded_warning() {
  const std::string problem = loader_problem();
  return "the layer never loaded. " +
         (!problem.empty()
              ? problem
              : "Either the program made no OpenCL call, or no driver is installed (see `clpulse "
                "doctor`), or it has a loader of its own without layers (try `--loader auto`), or "
                "it is setuid or clears OPENCL_LAYERS.");
}

}  // namespace clpulse::cli
