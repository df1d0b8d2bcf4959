#include <unistd.h>

#include <filesystem>
#include <memory>

#include "cli/blocked_signals.hpp"
#include "cli/checked_run.hpp"
#include "cli/launch.hpp"
#include "cli/layer_options.hpp"
#include "cli/report_channel.hpp"
#include "cli/subcommands.hpp"
#include "cli/supervisor.hpp"
#include "cli/watcher.hpp"
#include "os/message.hpp"
#include "os/report_file.hpp"
#include "os/variables.hpp"
#include "report/options.hpp"

namespace clpulse::cli {
namespace {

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
  return exec_command(command);
}

int run_reported(const Command& command) {
  Ending ending;
  {
    ReportChannel channel;
    channel.publish();
    ending = supervise(command, channel, {});
    if (ending.started && !channel.read().layer_loaded) say(never_loaded_warning());
  }
  return pass_on(ending);
}

int run_under_layer(const LayerOptions& options, const Command& command) {
  put_layer_in_environment(options);
  // An enclosing command that checks will print the findings.
  const bool inherits_check = text_variable(check::kCheckVariable) == "1" &&
                              text_variable(report_file::kFindingsVariable).empty();
  if (options.variables.contains(check::kCheckVariable) || inherits_check)
    return run_checked({}, command);
  if (report::reports_requested()) return run_reported(command);
  return getpid() == 1 ? exec_as_process_one(command) : exec_with_watcher(command);
}

CLI::Option* add_variable_flag(CLI::App& run, LayerOptions& options, const std::string& flag,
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

void add_report_file(CLI::App& run, LayerOptions& options, const std::string& flag,
                     const std::string& variable, const std::string& help) {
  const auto accept = [&options, flag, variable](const std::string& name) {
    std::string pattern;
    try {
      pattern = writable_pattern(name);
    } catch (const std::runtime_error& error) {
      throw CLI::ValidationError(flag, error.what());
    }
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
  auto options = std::make_shared<LayerOptions>();
  CLI::App& run = *app.add_subcommand(
      "run", "Run an unchanged program with callbacks that fire, and say where its time goes");
  add_variable_option(run, *options, "--callbacks", "CLPULSE_CALLBACKS",
                      "Who calls the program's callbacks. The default is clpulse")
      ->check(CLI::IsMember({"clpulse", "driver"}));
  add_variable_option(run, *options, "--wait", "CLPULSE_WAIT",
                      "With sleep, a blocking call saves the core that a driver may spin on")
      ->check(CLI::IsMember({"driver", "sleep"}));
  add_hang_after(run, *options, "Report a lack of progress for this long");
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
  add_loader(run, *options);
  require_command(run, command);
  run.final_callback([options, &command, &status] { status = run_under_layer(*options, command); });
}

}  // namespace clpulse::cli
