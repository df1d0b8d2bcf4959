#include "cli/command_line.hpp"

#include <algorithm>
#include <numeric>

namespace clpulse::cli {
namespace {

// The parser never sees the command, so it would leave that out of the usage line.
struct FormatterWithCommand : CLI::Formatter {
  std::string make_usage(const CLI::App* app, std::string name) const override {
    std::string usage = Formatter::make_usage(app, std::move(name));
    return usage.insert(usage.find_last_not_of('\n') + 1, " [--] COMMAND...");
  }
};

bool is_option(const std::string& word) { return word.size() > 1 && word.front() == '-'; }

// How many letters must be added, dropped or changed.
std::size_t edit_distance(const std::string& from, const std::string& to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t i = 1; i < row.size(); ++i) {
      const std::size_t changed = diagonal + (letter == to[i - 1] ? 0 : 1);
      diagonal = std::exchange(row[i], std::min({changed, row[i] + 1, row[i - 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

void refuse_unknown_subcommand(const CLI::App& app, std::span<const std::string> words) {
  const std::vector<const CLI::App*> known = app.get_subcommands({});
  if (known.empty() || words.empty() || is_option(words.front())) return;
  const std::string word = CLI::detail::to_lower(words.front());
  const CLI::App* nearest = *std::ranges::min_element(
      known, {}, [&](const CLI::App* each) { return edit_distance(word, each->get_name()); });
  if (nearest->check_name(words.front()))
    return refuse_unknown_subcommand(*nearest, words.subspan(1));
  throw CLI::ValidationError("unknown subcommand '" + words.front() + "'; the nearest is '" +
                             nearest->get_name() + "'");
}

void require_command(CLI::App& subcommand, const Command& command) {
  subcommand.formatter(std::make_shared<FormatterWithCommand>());
  subcommand.parse_complete_callback([&command] {
    if (command.empty()) throw CLI::RequiredError("A command to run");
  });
}

bool takes_command(const CLI::App& subcommand) {
  return dynamic_cast<const FormatterWithCommand*>(subcommand.get_formatter().get()) != nullptr;
}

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
