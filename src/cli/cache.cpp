#include <fmt/format.h>

#include <algorithm>
#include <memory>
#include <string>
#include <vector>

#include "cache/store.hpp"
#include "cli/subcommands.hpp"

namespace clpulse::cli {
namespace {

using CacheTable = std::vector<std::vector<std::string>>;

void print_cache_table(CacheTable rows) {
  std::vector<std::size_t> widths(rows.front().size());
  for (auto& row : rows) {
    for (std::size_t column = 0; column < row.size(); ++column) {
      // Names come from programs, and must not break the table or steer the terminal.
      std::ranges::replace_if(
          row[column], [](unsigned char letter) { return letter < ' ' || letter == 0x7f; }, '?');
      widths[column] = std::max(widths[column], row[column].size());
    }
  }
  fmt::print("\n");
  for (const auto& row : rows) {
    for (std::size_t column = 0; column + 1 < row.size(); ++column) {
      fmt::print("{:{}}  ", row[column], widths[column]);
    }
    fmt::print("{}\n", row.back());
  }
}

void list_cache() {
  const store::Store cache;
  const store::Contents contents = cache.contents();
  fmt::print("{}\nprograms: {}, profiles: {}, tuning winners: {}, tuning trials: {}\n",
             cache.file().string(), contents.programs.size(), contents.profiles,
             contents.winners.size(), contents.trials);

  CacheTable programs{{"Program", "Bytes", "Device"}};
  for (const auto& program : contents.programs) {
    programs.push_back({program.name, std::to_string(program.size), program.device});
  }
  if (programs.size() > 1) print_cache_table(std::move(programs));

  CacheTable winners{{"Tuned", "Shape", "Winner", "Time", "Device"}};
  for (const auto& winner : contents.winners) {
    winners.push_back({winner.name, winner.shape, winner.configuration,
                       fmt::format("{:.4f} ms", winner.time_ns / 1e6), winner.device});
  }
  if (winners.size() > 1) print_cache_table(std::move(winners));
}

void clear_cache() {
  const store::Store cache;
  cache.clear();
  fmt::print("{} is empty\n", cache.file().string());
}

}  // namespace

void add_cache(CLI::App& app, int& /*status*/) {
  CLI::App* cache =
      app.add_subcommand("cache", "Show or empty the cache of programs, profiles and tunings");
  auto action = std::make_shared<std::string>();
  cache
      ->add_option(
          "action", *action,
          "list shows the cached programs and the tuner's winners; clear removes every entry")
      ->required()
      ->check(CLI::IsMember({"list", "clear"}));
  cache->final_callback([action] { *action == "list" ? list_cache() : clear_cache(); });
}

}  // namespace clpulse::cli
