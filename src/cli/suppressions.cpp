#include "cli/suppressions.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <iomanip>
#include <sstream>

namespace clpulse::cli {
namespace {

constexpr std::array<std::string_view, 6> kFieldNames{"command",  "kernel", "argument",
                                                      "function", "module", "caller"};

std::string module_of(const check::Frame& frame) {
  return std::filesystem::path(frame.module).filename();
}

std::vector<std::string> values_of(const check::Party& party, std::string_view field) {
  if (field == "command") return {party.name};
  if (field == "kernel") return {party.kernel};
  if (field == "argument")
    return {party.argument_name, party.argument >= 0 ? std::to_string(party.argument) : ""};
  std::vector<std::string> values;
  for (const check::Frame& frame : party.stack) {
    if (field != "module") values.push_back(frame.function);
    if (field != "function") values.push_back(module_of(frame));
    if (field != "caller") break;
  }
  return values;
}

// Brackets and backslashes are ordinary, since C++ names hold the first.
bool fits(const std::string& pattern, const std::string& value) {
  std::string escaped;
  for (const char letter : pattern)
    escaped.append(std::strchr("[]?\\", letter) != nullptr ? "\\" : "").push_back(letter);
  return !value.empty() && fnmatch(escaped.c_str(), value.c_str(), 0) == 0;
}

// Throws std::invalid_argument.
std::pair<std::string, std::string> read_field(std::istream& words) {
  std::string name;
  while (std::isalpha(words.peek()) != 0) name += static_cast<char>(std::tolower(words.get()));
  if ((words >> std::ws).get() != '=')
    throw std::invalid_argument("expected FIELD=PATTERN after the kind, as in kernel=blur");
  if (std::ranges::find(kFieldNames, name) == kFieldNames.end()) {
    throw std::invalid_argument(
        "'" + name +
        "' is not a field. The fields are command, kernel, argument, function, module and caller");
  }
  std::string pattern;
  const bool is_quoted = (words >> std::ws).peek() == '"';
  words >> std::quoted(pattern);
  if (is_quoted && words.fail())
    throw std::invalid_argument("the quotation mark after " + name + "= is not closed");
  if (pattern.empty() || (!is_quoted && pattern.starts_with('#')))
    throw std::invalid_argument(name + "= has no pattern");
  return {name, pattern};
}

std::optional<Suppression> read_line(const std::string& line) {
  if (line.find('\0') != std::string::npos)
    throw std::invalid_argument("this is not UTF-8 text; it may be UTF-16");
  std::istringstream words(line);
  const auto at_end = [&] { return (words >> std::ws).peek() == EOF || words.peek() == '#'; };
  if (at_end()) return std::nullopt;
  std::string kind;
  words >> kind;
  if (kind.ends_with(':')) kind.pop_back();
  Suppression suppression{.kind = check::kind_named(kind)};
  while (!at_end()) suppression.fields.push_back(read_field(words));
  return suppression;
}

}  // namespace

bool Suppression::matches(const check::Finding& finding) const {
  const auto is_matched = [&](const auto& field) {
    return std::ranges::any_of(finding.parties, [&](const check::Party& party) {
      return std::ranges::any_of(values_of(party, field.first), [&](const std::string& value) {
        return fits(field.second, value);
      });
    });
  };
  return finding.kind == kind && std::ranges::all_of(fields, is_matched);
}

std::vector<Suppression> read_suppressions(const std::string& path) {
  std::ifstream file(path);
  if (!file) throw std::runtime_error("cannot read '" + path + "': " + std::strerror(errno));
  if (std::filesystem::is_directory(path)) throw std::runtime_error("'" + path + "' is a folder");
  std::vector<Suppression> suppressions;
  std::size_t number = 0;
  for (std::string text; std::getline(file, text);) {
    if (number == 0 && text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
    if (text.empty()) ++number;
    std::istringstream lines(text);
    for (std::string line; std::getline(lines, line, '\r');) {
      const std::string place = path + ":" + std::to_string(++number);
      try {
        if (std::optional<Suppression> suppression = read_line(line))
          suppressions.emplace_back(std::move(*suppression)).place = place;
      } catch (const std::invalid_argument& error) {
        throw std::runtime_error(place + ": " + error.what());
      }
    }
  }
  return suppressions;
}

std::string suppression_for(const check::Finding& finding) {
  std::vector<std::pair<std::string, std::string>> fields;
  const auto add = [&](const char* name, const std::string& value) {
    if (!value.empty() &&
        std::ranges::count(fields, std::pair<std::string, std::string>(name, value)) == 0)
      fields.emplace_back(name, value);
  };
  for (const check::Party& party : finding.parties) {
    party.kernel.empty() ? add("command", party.name) : add("kernel", party.kernel);
    if (party.argument >= 0) add("argument", std::to_string(party.argument));
  }
  for (const check::Party& party : finding.parties) {
    if (party.stack.empty()) continue;
    const check::Frame& site = party.stack.front();
    const std::string module = module_of(site);
    const std::size_t version = module.find(".so.");
    site.function.empty()
        ? add("module", version != std::string::npos ? module.substr(0, version) + ".so*" : module)
        : add("function", site.function);
  }
  std::ostringstream line;
  line << check::name_of(finding.kind);
  for (const auto& [name, value] : fields) {
    line << ' ' << name << '=';
    value.find_first_of(" \t\"#") == std::string::npos ? line << value : line << std::quoted(value);
  }
  return line.str();
}

}  // namespace clpulse::cli
