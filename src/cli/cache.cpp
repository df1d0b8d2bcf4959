#include <fmt/format.h>

#include <algorithm>
#include <memory>
#include <string>
#include <vector>

#include "cache/store.hpp"
#include "cache/tuning_file.hpp"
#include "cli/subcommands.hpp"
#include "report/table.hpp"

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

void clear_cache(bool keeps_winners) {
  const store::Store cache;
  cache.clear(keeps_winners ? store::Store::Spared::winners : store::Store::Spared::nothing);
  fmt::print("{} is empty{}\n", cache.file().string(),
             keeps_winners ? " but for the tuner's winners" : "");
}

void export_cache(const std::string& file) {
  const std::size_t count = store::export_tunings(store::Store(), file);
  fmt::print(file.starts_with("/dev/") ? stderr : stdout, "wrote {} to {}\n",
             report::counted(count, "tuning"), file);
}

void import_cache(const std::vector<std::string>& names) {
  const std::vector<std::filesystem::path> files(names.begin(), names.end());
  const auto [read, added] = store::import_tunings(store::Store(), files);
  fmt::print("imported {} of {}{}\n", added, report::counted(read, "tuning"),
             added < read ? "; for the rest the store keeps its own results" : "");
}

}  // namespace

void add_cache(CLI::App& app, int& /*status*/) {
  CLI::App& cache = *app.add_subcommand("cache", "Show, empty or ship the cached results");
  cache.require_subcommand(0, 1);
  cache.final_callback([&cache] {
    if (cache.get_subcommands().empty()) throw CLI::RequiredError("list, clear, export or import");
  });
  cache.add_subcommand("list", "Show the cached programs and the tuner's winners")
      ->final_callback(list_cache);

  CLI::App& clear = *cache.add_subcommand("clear", "Remove every entry");
  const CLI::Option* keep =
      clear.add_flag("--keep-winners")->description("Keep the tuner's winners");
  clear.final_callback([keep] { clear_cache(keep->count() > 0); });

  CLI::App& exporting = *cache.add_subcommand("export", "Write the tuner's results to a JSON file");
  const CLI::Option* file = exporting.add_option("FILE", "The file to write")->required();
  exporting.final_callback([file] { export_cache(file->as<std::string>()); });

  CLI::App& importing =
      *cache.add_subcommand("import", "Add exported results. Those already cached stay");
  auto files = std::make_shared<std::vector<std::string>>();
  importing.add_option("FILE", *files, "Files from `clpulse cache export`")->required();
  importing.final_callback([files] { import_cache(*files); });
}

}  // namespace clpulse::cli
