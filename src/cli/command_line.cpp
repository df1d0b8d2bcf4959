#include "cli/command_line.hpp"

#include <algorithm>

namespace clpulse::cli {
namespace {

constexpr const char* kCommandFooter = "The program and its arguments come last: [--] COMMAND...";

bool is_option(const std::string& word) { return word.size() > 1 && word.front() == '-'; }

}  // namespace

void require_command(CLI::App& subcommand, const Command& command) {
  subcommand.footer(kCommandFooter);
  subcommand.parse_complete_callback([&command] {
    if (command.empty()) throw CLI::RequiredError("A command to run");
  });
}

bool takes_command(const CLI::App& subcommand) { return subcommand.get_footer() == kCommandFooter; }

std::size_t count_own_words(const CLI::App& app, const std::vector<std::string>& words) {
  const std::size_t separator = std::ranges::find(words, "--") - words.begin();
  std::size_t next = 1;
  while (next < separator && is_option(words[next])) ++next;
  if (next >= separator) return separator;

  const auto named = app.get_subcommands(
      [&](const CLI::App* subcommand) { return subcommand->check_name(words[next]); });
  if (named.empty() || !takes_command(*named.front())) return separator;
  const CLI::App& subcommand = *named.front();

  std::size_t arguments_left =
      subcommand.get_options([](const CLI::Option* option) { return option->get_positional(); })
          .size();
  for (++next; next < separator; ++next) {
    if (is_option(words[next])) {
      // An unknown option is left for the parser to refuse.
      const CLI::Option* option = subcommand.get_option_no_throw(words[next]);
      if (option != nullptr) next += option->get_items_expected_min();
    } else if (arguments_left-- == 0) {
      return next;
    }
  }
  return separator;
}

}  // namespace clpulse::cli
