#include <algorithm>
#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <optional>
#include <random>

#include "cli/launch.hpp"
#include "cli/parts.hpp"
#include "cli/subcommands.hpp"
#include "os/variables.hpp"
#include "simulate/modes.hpp"

namespace clpulse::cli {
namespace {

int run_on_simulation(std::string modes, std::optional<std::uint32_t> seed,
                      const Command& command) {
  if (seed && modes != "reorder") throw CLI::ValidationError("--seed", "only reorder has a seed");
  if (modes == "reorder") {
    const std::string chosen = std::to_string(seed.value_or(std::random_device()()));
    setenv(simulate::kSeedVariable, chosen.c_str(), 1);
    std::fprintf(stderr, "clpulse simulate reorder --seed %s\n", chosen.c_str());
  }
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
  CLI::App& subcommand = *app.add_subcommand(
      "simulate", "Run a program as if on another driver, to see what its faults would do");
  std::vector<std::string> names;
  std::string help = "Drivers:";
  for (const simulate::Mode& mode : simulate::kModes) {
    names.emplace_back(mode.name);
    help.append("\n  ").append(mode.name).append(": ").append(mode.summary);
  }
  subcommand.footer(help + "\n\nThe installed driver, such as POCL, still runs the kernels.");
  subcommand.add_option("DRIVER", *chosen, "One of those below")
      ->required()
      ->check(CLI::IsMember(names).description(""));
  auto seed = std::make_shared<std::optional<std::uint32_t>>();
  const auto accept_seed = [seed](const std::string& digits) {
    const auto [end, error] =
        std::from_chars(digits.data(), digits.data() + digits.size(), seed->emplace());
    if (error != std::errc() || end != digits.data() + digits.size())
      throw CLI::ValidationError("--seed",
                                 "'" + digits + "' is not a whole number from 0 to 4294967295");
  };
  subcommand
      .add_option_function<std::string>("--seed", accept_seed,
                                        "For reorder: repeat an earlier run's order")
      ->type_name("N");
  require_command(subcommand, command);
  subcommand.final_callback(
      [chosen, seed, &command, &status] { status = run_on_simulation(*chosen, *seed, command); });
}

}  // namespace clpulse::cli
