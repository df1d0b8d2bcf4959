#include "cache/includes.hpp"

#include <array>
#include <filesystem>
#include <fstream>
#include <map>
#include <utility>

#include "cache/key.hpp"

namespace clpulse::runtime {
namespace {

constexpr std::string_view blanks = " \t\v\f";

bool mentions(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

// Compilers allow blanks between the backslash and the line end.
std::string join_continued_lines(std::string_view text) {
  std::string joined;
  joined.reserve(text.size());
  for (std::size_t at = 0; at < text.size(); ++at) {
    const std::size_t next = text[at] == '\\' ? text.find_first_not_of(blanks, at + 1) : text.npos;
    if (next != text.npos && text[next] == '\n') {
      at = next;
    } else {
      joined += text[at];
    }
  }
  return joined;
}

// Reads as much of C as it takes to tell directives from comments and literals.
class DirectiveScanner {
 public:
  explicit DirectiveScanner(std::string_view text) : rest_(text) {}

  // Moves past the name of the next directive, and returns it.
  std::optional<std::string_view> next_directive() {
    for (skip_blanks(); !rest_.empty(); skip_blanks()) {
      const bool first_on_line = std::exchange(at_line_start_, false);
      if (first_on_line && (take("#") || take("%:"))) {
        skip_blanks();
        return advance(rest_.find_first_not_of("abcdefghijklmnopqrstuvwxyz_"));
      }
      const char letter = advance(1).front();
      at_line_start_ = letter == '\n';
      if (letter == '"' || letter == '\'') skip_literal(letter);
    }
    return std::nullopt;
  }

  std::optional<std::string_view> header_name() {
    skip_blanks();
    const bool quoted = take("\"");
    if (!quoted && !take("<")) return std::nullopt;
    const std::string_view name = advance(rest_.find_first_of(quoted ? "\"\n" : ">\n"));
    return take(quoted ? "\"" : ">") ? std::optional(name) : std::nullopt;
  }

 private:
  std::string_view advance(std::size_t count) {
    const std::string_view passed = rest_.substr(0, count);
    rest_.remove_prefix(passed.size());
    return passed;
  }

  bool take(std::string_view token) {
    return rest_.starts_with(token) && !advance(token.size()).empty();
  }

  void skip_blanks() {
    while (true) {
      advance(rest_.find_first_not_of(blanks));
      if (take("//")) advance(rest_.find('\n'));
      if (!take("/*")) return;
      advance(rest_.find("*/"));
      take("*/");
    }
  }

  // One that is not closed, as in "#error can't", ends with its line.
  void skip_literal(char quote) {
    while (!rest_.empty() && rest_.front() != '\n') {
      const char letter = advance(1).front();
      if (letter == quote) return;
      if (letter == '\\' && !rest_.starts_with('\n')) advance(1);
    }
  }

  std::string_view rest_;
  bool at_line_start_ = true;
};

std::vector<std::string> split_options(std::string_view options) {
  std::vector<std::string> words(1);
  bool quoted = false;
  for (const char letter : options) {
    if (letter == '"') {
      quoted = !quoted;
    } else if (quoted || !mentions(" \t\r\n", {&letter, 1})) {
      words.back() += letter;
    } else if (!words.back().empty()) {
      words.emplace_back();
    }
  }
  return words;
}

// Empty if the options bring in files by some other way than -I.
std::optional<std::vector<std::filesystem::path>> search_folders(std::string_view options) {
  if (mentions(options, "__has_include")) return std::nullopt;
  std::vector<std::filesystem::path> folders{"."};
  const std::vector<std::string> words = split_options(options);
  for (auto word = words.begin(); word != words.end(); ++word) {
    for (const char* prefix : {"-i", "--i", "@", "-Wp,", "-Xclang"}) {
      if (word->starts_with(prefix)) return std::nullopt;
    }
    if (!word->starts_with("-I")) continue;
    const std::string folder = *word == "-I" && word + 1 != words.end() ? *++word : word->substr(2);
    // Drivers disagree on what these quote.
    if (folder.starts_with('\'') || mentions(folder, "\\")) return std::nullopt;
    folders.emplace_back(folder);
  }
  return folders;
}

class HeaderWalk {
 public:
  explicit HeaderWalk(std::vector<std::filesystem::path> folders) : folders_(std::move(folders)) {}

  std::optional<std::string> fingerprint(std::string_view source) {
    unscanned_.push_back({".", std::string(source)});
    while (!unscanned_.empty()) {
      const File file = std::move(unscanned_.back());
      unscanned_.pop_back();
      const auto names = included_names(file.text);
      if (!names) return std::nullopt;
      for (const std::string& name : *names) {
        bool found = note(file.folder / name);
        for (const auto& folder : folders_) found = note(folder / name) || found;
        if (!found || unreadable_) return std::nullopt;
      }
    }
    return digests_.empty() ? "" : places_.key();
  }

 private:
  struct File {
    std::filesystem::path folder;
    std::string text;
  };

  // Adds what is at `path`, or that nothing is, to the fingerprint.
  bool note(const std::filesystem::path& path) {
    std::error_code error;
    const auto status = std::filesystem::status(path, error);
    if (!exists(status) || is_directory(status)) {
      places_.add("");
      return false;
    }
    // The file's own link stays: its includes are sought beside the link.
    const auto folder = std::filesystem::canonical(path.parent_path(), error);
    const auto [entry, is_new] = digests_.try_emplace(folder / path.filename());
    if (is_new) {
      std::ifstream stream;
      if (is_regular_file(status)) stream.open(path, std::ios::binary);
      std::string text;
      for (std::array<char, 16384> block{}; stream.is_open() && stream.good();) {
        text.append(block.data(), stream.read(block.data(), block.size()).gcount());
      }
      unreadable_ = unreadable_ || error || !stream.eof();
      unscanned_.push_back({folder, clean_source(text)});
      entry->second = store::digest(unscanned_.back().text);
    }
    places_.add(entry->second);
    return true;
  }

  std::vector<std::filesystem::path> folders_;
  std::vector<File> unscanned_;
  std::map<std::filesystem::path, std::string> digests_;
  store::KeyBuilder places_;
  bool unreadable_ = false;
};

}  // namespace

std::string clean_source(std::string_view text) {
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  while (text.ends_with('\0')) text.remove_suffix(1);
  std::string clean;
  clean.reserve(text.size());
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] != '\r') {
      clean += text[at];
    } else if (!text.substr(at + 1).starts_with('\n')) {
      clean += '\n';
    }
  }
  return clean;
}

std::optional<std::vector<std::string>> included_names(std::string_view text) {
  const std::string joined = join_continued_lines(text);
  // The trigraphs can spell a directive, or move the end of a line or a literal.
  for (const char* opaque : {"__has_include", "?\?=", "?\?/", "?\?'"}) {
    if (mentions(joined, opaque)) return std::nullopt;
  }
  std::vector<std::string> names;
  DirectiveScanner scanner(joined);
  while (const auto directive = scanner.next_directive()) {
    if (directive == "embed") return std::nullopt;
    if (directive != "include" && directive != "include_next" && directive != "import") continue;
    const auto name = scanner.header_name();
    if (!name) return std::nullopt;
    names.emplace_back(*name);
  }
  return names;
}

std::optional<std::string> fingerprint_headers(std::string_view source, std::string_view options) {
  auto folders = search_folders(options);
  if (!folders) return std::nullopt;
  return HeaderWalk(std::move(*folders)).fingerprint(source);
}

}  // namespace clpulse::runtime
