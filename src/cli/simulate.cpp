#include <algorithm>
#include <cstdlib>
#include <memory>

#include "cli/launch.hpp"
#include "cli/parts.hpp"
#include "cli/subcommands.hpp"
#include "os/variables.hpp"
#include "simulate/modes.hpp"

namespace clpulse::cli {
namespace {

int run_on_simulation(std::string modes, const Command& command) {
  const std::string simulator = find_part("clpulse/libclpulse_simulate.so");
  std::vector<std::string> layers = list_variable("OPENCL_LAYERS");
  if (std::ranges::find(layers, simulator) != layers.end()) {
    modes = text_variable(simulate::kVariable) + "," + modes;
  } else {
    // A driver belongs beneath our layer, whichever of the two commands came first.
    layers.insert(std::ranges::find_if(layers, is_our_layer), simulator);
  }
  setenv("OPENCL_LAYERS", joined(layers).c_str(), 1);
  setenv(simulate::kVariable, modes.c_str(), 1);
  return exec_command(command);
}

}  // namespace

void add_simulate(CLI::App& app, const Command& command, int& status) {
  auto chosen = std::make_shared<std::string>();
  CLI::App& subcommand =
      *app.add_subcommand("simulate", "Run a program on a simulated faulty driver, over POCL");
  std::vector<std::string> names;
  std::string help = "The faults to simulate:";
  for (const simulate::Mode& mode : simulate::kModes) {
    names.emplace_back(mode.name);
    help.append("\n  ").append(mode.name).append(": ").append(mode.summary);
  }
  subcommand.add_option("driver", *chosen, help)
      ->required()
      ->check(CLI::IsMember(names).description(""));
  require_command(subcommand, command);
  subcommand.final_callback(
      [chosen, &command, &status] { status = run_on_simulation(*chosen, command); });
}

}  // namespace clpulse::cli
