#include <unistd.h>

#include <cstdlib>
#include <map>
#include <memory>

#include "cli/blocked_signals.hpp"
#include "cli/launch.hpp"
#include "cli/loaders.hpp"
#include "cli/parts.hpp"
#include "cli/report_channel.hpp"
#include "cli/subcommands.hpp"
#include "cli/supervisor.hpp"
#include "cli/watcher.hpp"
#include "os/message.hpp"
#include "os/report_file.hpp"
#include "os/variables.hpp"
#include "report/file_name.hpp"

namespace clpulse::cli {
namespace {

struct RunOptions {
  std::map<std::string, std::string> variables;
  std::string loader;
};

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

// Empty if the default loader supports layers.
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

int run_with_check(const Command& command) {
  Ending ending;
  ReportChannel::Report report;
  {
    ReportChannel channel;
    channel.publish();
    ending = supervise(command, channel);
    report = channel.read();
  }
  if (ending.started && !report.layer_loaded) say(never_loaded_warning());
  const int status = pass_on(ending);
  return status == 0 && (!report.layer_loaded || report.check_failed) ? EXIT_FAILURE : status;
}

int exec_with_watcher(const Command& command) {
  ReportChannel channel;  // If exec fails, its destructor removes the file, and so the warning.
  channel.publish();
  start_watcher(channel, never_loaded_warning);
  return exec_command(command);
}

// Process 1 would adopt a watcher, and its end kills every other process of the container. So
// nothing can warn afterwards, or remove a file.
int exec_as_process_one(const Command& command) {
  {
    const BlockedSignals blocked;
    const std::string problem = loader_problem();
    if (!problem.empty()) say("the layer may not load. " + problem);
  }
  const std::string report_files = text_variable("CLPULSE_CSV") + text_variable("CLPULSE_TRACE") +
                                   text_variable("CLPULSE_SUMMARY_CSV");
  if (report_files.empty()) return exec_command(command);
  ReportChannel channel;  // Without it, a later process could overwrite an earlier one's report.
  channel.publish();
  return exec_command(command);
}

int run_under_layer(const RunOptions& options, const Command& command) {
  for (const auto& [name, value] : options.variables) setenv(name.c_str(), value.c_str(), 1);
  put_loader_in_front(options.loader.empty() ? loader_from_variable() : options.loader);
  setenv("OPENCL_LAYERS", layers_with_ours().c_str(), 1);
  if (text_variable("CLPULSE_CHECK") == "1") return run_with_check(command);
  return getpid() == 1 ? exec_as_process_one(command) : exec_with_watcher(command);
}

// An option that only sets the variable of the same name.
CLI::Option* add_variable_option(CLI::App& run, RunOptions& options, const std::string& flag,
                                 const std::string& variable, const std::string& help) {
  return run.add_option_function<std::string>(
      flag, [&options, variable](const std::string& value) { options.variables[variable] = value; },
      help + " [" + variable + "]");
}

CLI::Option* add_variable_flag(CLI::App& run, RunOptions& options, const std::string& flag,
                               const std::string& variable, const std::string& help) {
  return run.add_flag_callback(
      flag, [&options, variable] { options.variables[variable] = "1"; },
      help + " [" + variable + "=1]");
}

bool same_file(const std::string& one, const std::string& other) {
  std::error_code unresolved;
  const auto resolved = std::filesystem::weakly_canonical(one, unresolved);
  return one == other || (one.starts_with('/') && !unresolved &&
                          resolved == std::filesystem::weakly_canonical(other, unresolved));
}

// The name is made absolute, since the command may change its directory before it uses OpenCL.
void add_report_file(CLI::App& run, RunOptions& options, const std::string& flag,
                     const std::string& variable, const std::string& help) {
  const auto accept = [&options, flag, variable](const std::string& name) {
    if (name.starts_with('-')) {
      throw CLI::ValidationError(flag, "'" + name + "' is not taken for a file name. Write ./" +
                                           name +
                                           " for such a file, or /dev/stdout for standard output");
    }
    try {
      report::require_writable(name);
    } catch (const std::runtime_error& error) {
      throw CLI::ValidationError(flag, error.what());
    }
    const std::string pattern = report::absolute_pattern(name);
    for (const auto& [other, value] : options.variables) {
      if (same_file(value, pattern) && !value.starts_with("/dev/")) {
        throw CLI::ValidationError(flag, "'" + name + "' is already another report's file");
      }
    }
    options.variables[variable] = pattern;
  };
  run.add_option_function<std::string>(flag, accept, help + " [" + variable + "]")
      ->type_name("FILE");
}

}  // namespace

void add_run(CLI::App& app, const Command& command, int& status) {
  auto options = std::make_shared<RunOptions>();
  CLI::App& run = *app.add_subcommand("run", "Run a program under the layer");
  add_variable_option(run, *options, "--callbacks", "CLPULSE_CALLBACKS",
                      "Who delivers callbacks; clpulse by default")
      ->check(CLI::IsMember({"clpulse", "driver"}));
  add_variable_option(run, *options, "--wait", "CLPULSE_WAIT",
                      "Whether blocking calls wait in the driver, the default, or sleep")
      ->check(CLI::IsMember({"driver", "sleep"}));
  add_variable_option(run, *options, "--hang-after", "CLPULSE_HANG_AFTER",
                      "Report commands and waits that are still pending after this long")
      ->type_name("SECONDS")
      ->check([](const std::string& value) {
        return parse_seconds(value, false)
                   ? std::string()
                   : "'" + value + "' is not a positive number of seconds, up to a year";
      });
  add_variable_flag(run, *options, "--check", "CLPULSE_CHECK",
                    "Fail if the program waits for work that it never flushed, blocks in a "
                    "callback, or leaks events");
  add_variable_flag(run, *options, "--summary", "CLPULSE_SUMMARY",
                    "At exit, print where the time went");
  add_report_file(run, *options, "--summary-csv", "CLPULSE_SUMMARY_CSV",
                  "Write the summary's rows as CSV");
  add_report_file(run, *options, "--csv", "CLPULSE_CSV", "Write a row for each command");
  add_report_file(run, *options, "--trace", "CLPULSE_TRACE",
                  "Write a timeline for Perfetto. In each FILE, %p is the process id and %q{VAR} "
                  "a variable");
  const auto accept_loader = [options](const std::string& choice) {
    try {
      options->loader = loader_for(choice);
    } catch (const std::runtime_error& error) {
      throw CLI::ValidationError("--loader", error.what());
    }
  };
  run.add_option_function<std::string>(
         "--loader", accept_loader,
         "Put this OpenCL loader, or the first that supports layers, in front [CLPULSE_LOADER]")
      ->type_name("auto|FILE");
  require_command(run, command);
  run.final_callback([options, &command, &status] { status = run_under_layer(*options, command); });
}

}  // namespace clpulse::cli
