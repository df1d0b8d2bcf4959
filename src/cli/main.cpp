#include <exception>

#include "cli/subcommands.hpp"
#include "common/message.hpp"

int main(int argc, char** argv) try {
  CLI::App app("OpenCL events that work on every driver.", "clpulse");
  app.set_version_flag("--version", "clpulse " CLPULSE_VERSION);
  app.require_subcommand(1);
  int status = 0;
  clpulse::cli::add_cache(app, status);
  CLI11_PARSE(app, argc, argv);
  return status;
} catch (const std::exception& error) {
  clpulse::say(error.what());
  return 1;
}
