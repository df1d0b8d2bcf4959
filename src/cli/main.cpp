#include <algorithm>
#include <exception>
#include <string_view>

#include "cli/subcommands.hpp"
#include "os/message.hpp"

namespace clpulse::cli {
namespace {

constexpr int kUsageError = 2;

int dispatch(int argc, char** argv) {
  char** const end = argv + argc;
  char** const separator = std::find(argv, end, std::string_view("--"));
  const Command command(separator == end ? end : separator + 1, end);

  CLI::App app("OpenCL events that work on every driver.", "clpulse");
  app.require_subcommand(0, 1);
  int status = 0;
  add_run(app, command, status);
  add_simulate(app, command, status);
  add_doctor(app, status);
  add_cache(app, status);
  app.set_version_flag("--version", "clpulse " CLPULSE_VERSION);
  for (CLI::App* subcommand : app.get_subcommands({})) {
    subcommand->set_version_flag("--version", "clpulse " CLPULSE_VERSION);
  }
  const auto takes_command = [&] {
    return app.got_subcommand("run") || app.got_subcommand("simulate");
  };
  app.parse_complete_callback([&] {
    if (!command.empty() && !app.get_subcommands().empty() && !takes_command())
      throw CLI::ExtrasError(command);
  });
  try {
    app.parse(static_cast<int>(separator - argv), argv);
    if (app.get_subcommands().empty()) throw CLI::RequiredError("A subcommand");
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    const bool stray = dynamic_cast<const CLI::ExtrasError*>(&error) != nullptr &&
                       separator == end && takes_command();
    say(std::string(error.what()) + (stray ? ". A command to run goes after --" : "") +
        ". See --help.");
    return kUsageError;
  }
  return status;
}

}  // namespace

void require_command(CLI::App& subcommand, const Command& command) {
  subcommand.footer("The program and its arguments come last: -- COMMAND...");
  subcommand.parse_complete_callback([&command] {
    if (command.empty()) throw CLI::RequiredError("A command to run, after --,");
  });
}

}  // namespace clpulse::cli

int main(int argc, char** argv) try {
  return clpulse::cli::dispatch(argc, argv);
} catch (const std::exception& error) {
  clpulse::say(error.what());
  return 1;
}
