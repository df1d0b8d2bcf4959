#include <exception>
#include <string>
#include <vector>

#include "cli/command_line.hpp"
#include "cli/subcommands.hpp"
#include "os/message.hpp"

namespace clpulse::cli {
namespace {

constexpr int kUsageError = 2;

int dispatch(int argc, char** argv) {
  Command command;
  CLI::App app(
      "Makes OpenCL events work on every driver, and finds a program's event bugs and slow spots.",
      "clpulse");
  app.require_subcommand(0, 1);
  int status = 0;
  add_run(app, command, status);
  add_check(app, command, status);
  add_report(app, status);
  add_compare(app, status);
  add_simulate(app, command, status);
  add_doctor(app, status);
  add_tune(app, command, status);
  add_cache(app, status);
  app.set_version_flag("--version", "clpulse " CLPULSE_VERSION_TEXT);
  for (CLI::App* subcommand : app.get_subcommands({})) {
    subcommand->set_version_flag("--version", "clpulse " CLPULSE_VERSION_TEXT);
  }

  const std::vector<std::string> words(argv, argv + argc);
  const auto own_words = static_cast<int>(count_own_words(app, words));
  command.assign(words.begin() + own_words, words.end());
  if (!command.empty() && command.front() == "--") command.erase(command.begin());
  app.parse_complete_callback([&] {
    for (const CLI::App* chosen : app.get_subcommands()) {
      if (!command.empty() && !takes_command(*chosen)) throw CLI::ExtrasError(command);
    }
  });
  try {
    refuse_unknown_subcommand(app, {words.begin() + 1, words.begin() + own_words});
    app.parse(own_words, argv);
    if (app.get_subcommands().empty()) throw CLI::RequiredError("A subcommand");
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    say(std::string(error.what()) + ". See --help.");
    return kUsageError;
  }
  return status;
}

}  // namespace
}  // namespace clpulse::cli

int main(int argc, char** argv) try {
  return clpulse::cli::dispatch(argc, argv);
} catch (const std::exception& error) {
  clpulse::say(error.what());
  return 1;
}
