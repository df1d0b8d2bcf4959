#include <filesystem>
#include <memory>

#include "cli/checked_run.hpp"
#include "cli/layer_options.hpp"
#include "cli/subcommands.hpp"
#include "report/file_name.hpp"

namespace clpulse::cli {
namespace {

struct CheckOptions {
  LayerOptions layer;
  CheckedRun run{.is_brief = false};
  check::Kinds only;
  check::Kinds skipped;
};

// It may be given more than once. What `accept` throws is an error of usage.
CLI::Option* add_repeatable(CLI::App& subcommand, const std::string& flag, const std::string& help,
                            const std::function<void(const std::string&)>& accept) {
  const auto accept_or_explain = [flag, accept](const std::string& value) {
    try {
      if (value.empty()) throw std::invalid_argument("the value is empty");
      accept(value);
    } catch (const std::exception& error) {
      throw CLI::ValidationError(flag, error.what());
    }
  };
  return subcommand.add_option_function<std::string>(flag, accept_or_explain, help)
      ->trigger_on_parse();
}

int check_program(CheckOptions& options, const Command& command) {
  constexpr auto kHang = static_cast<std::size_t>(check::Kind::hang);
  const bool has_limit = options.layer.variables.contains("CLPULSE_HANG_AFTER") ||
                         std::getenv("CLPULSE_HANG_AFTER") != nullptr;
  if (options.only[kHang] && !has_limit)
    throw CLI::ValidationError("--only", "hang needs --hang-after");
  const check::Kinds kinds =
      (options.only.any() ? options.only.set(kHang) : options.only.set()) & ~options.skipped;
  if ((has_limit ? kinds : check::Kinds(kinds).reset(kHang)).none())
    throw CLI::ValidationError("--skip", "no kind is left to check");
  options.run.kinds = check::names_of(kinds);
  put_layer_in_environment(options.layer);
  return run_checked(options.run, command);
}

}  // namespace

void add_check(CLI::App& app, const Command& command, int& status) {
  auto options = std::make_shared<CheckOptions>();
  CLI::App& subcommand =
      *app.add_subcommand("check", "Find a program's races and other mistakes with events");
  add_repeatable(subcommand, "--only",
                 "Look for these alone, of " + check::names_of(check::Kinds().set()),
                 [options](const std::string& list) { options->only |= check::kinds_named(list); })
      ->type_name("KIND,...");
  add_repeatable(subcommand, "--skip", "Do not look for these", [options](const std::string& list) {
    options->skipped |= check::kinds_named(list);
  })->type_name("KIND,...");
  subcommand.add_flag("--strict", options->run.strict,
                      "Also report races that are only possible, any object never released, and "
                      "calls that returned an error");
  add_repeatable(subcommand, "--suppress", "Ignore the findings that match a line of this file",
                 [options](const std::string& path) {
                   std::ranges::move(read_suppressions(path),
                                     std::back_inserter(options->run.suppressions));
                 })
      ->type_name("FILE");
  add_repeatable(subcommand, "--json", "Write the findings as JSON too",
                 [options](const std::string& name) {
                   options->run.json_file =
                       report::expand_file_name(writable_pattern(name), getpid());
                 })
      ->type_name("FILE");
  add_hang_after(subcommand, options->layer,
                 "Report a lack of progress for this long, and end the program");
  add_loader(subcommand, options->layer);
  require_command(subcommand, command);
  subcommand.final_callback(
      [options, &command, &status] { status = check_program(*options, command); });
}

}  // namespace clpulse::cli
