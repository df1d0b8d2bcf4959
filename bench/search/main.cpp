// clpulse-bench-search: replays the tuner's search, and a random one, on recorded times.

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <map>
#include <numeric>
#include <random>
#include <sstream>
#include <system_error>

#include "os/message.hpp"
#include "recording.hpp"
#include "tune/search.hpp"

namespace clpulse::bench {
namespace {

constexpr std::string_view usage =
    "usage: clpulse-bench-search FILE [--budget N] [--seeds K] [--parts P]\n"
    "  FILE        CSV: a column for each parameter, and time_ms with a time or \"failed\"\n"
    "  --budget N  tries in each search, failures included (default 200)\n"
    "  --seeds K   searches, of which the median is reported (default 11)\n"
    "  --parts P   ranks that each search a part of the space, with N tries each (default 1)\n"
    "A score is the best time in the file divided by the best time found.";

struct Arguments {
  std::string file;
  std::size_t budget = 200;
  std::size_t seeds = 11;
  std::size_t parts = 1;
};

std::size_t parse_count(std::string_view option, std::string_view text) {
  std::size_t value = 0;
  const auto [rest, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc{} || rest != text.end() || value == 0) {
    throw std::runtime_error(
        fmt::format("{} needs a whole number from 1 up, not \"{}\"", option, text));
  }
  return value;
}

// By hand, since CLI11 would take longer to compile than the whole search.
Arguments parse_arguments(const std::vector<std::string_view>& words) {
  Arguments arguments;
  const std::map<std::string_view, std::size_t*> counts{{"--budget", &arguments.budget},
                                                        {"--seeds", &arguments.seeds},
                                                        {"--parts", &arguments.parts}};
  for (std::size_t i = 0; i < words.size(); ++i) {
    const std::string_view option = words[i].substr(0, words[i].find('='));
    if (counts.contains(option)) {
      std::string_view value;
      if (option != words[i]) {
        value = words[i].substr(option.size() + 1);
      } else if (i + 1 < words.size()) {
        value = words[++i];
      }
      *counts.at(option) = parse_count(option, value);
    } else if (arguments.file.empty() && !option.starts_with('-')) {
      arguments.file = words[i];
    } else {
      throw std::runtime_error(fmt::format("unexpected argument \"{}\"\n{}", words[i], usage));
    }
  }
  if (arguments.file.empty()) throw std::runtime_error(fmt::format("no FILE given\n{}", usage));
  return arguments;
}

Recording load(const std::string& path) try {
  if (std::filesystem::is_directory(path)) throw std::runtime_error("it is a folder");
  const std::ifstream file(path, std::ios::binary);
  if (!file) throw std::system_error(errno, std::generic_category());
  std::ostringstream text;
  text << file.rdbuf();
  return read_recording(text.view());
} catch (const std::runtime_error& error) {
  throw std::runtime_error(fmt::format("cannot read {}: {}", path, error.what()));
}

double score_of(const Recording& recording, std::size_t point) {
  const std::optional<double>& time = recording.times[point];
  return time ? recording.best_time / *time : 0;
}

double guided_score(const Recording& recording, const Arguments& arguments, std::uint64_t seed) {
  double score = 0;
  for (std::size_t index = 0; index < arguments.parts; ++index) {
    const tune::Grid part = recording.grid.part(index, arguments.parts);
    tune::Search search(part, {.tries = arguments.budget}, seed + index * arguments.seeds);
    while (const auto proposed = search.next()) {
      const std::size_t point = recording.grid.point_of(part, *proposed);
      search.report(*proposed, recording.times[point]);
      score = std::max(score, score_of(recording, point));
    }
  }
  return score;
}

double random_score(const Recording& recording, std::size_t tries, std::uint64_t seed) {
  std::vector<std::size_t> points(recording.grid.size());
  std::iota(points.begin(), points.end(), 0);
  std::mt19937_64 random(seed);
  double score = 0;
  for (std::size_t i = 0; i < tries; ++i) {
    std::swap(points[i], points[i + random() % (points.size() - i)]);
    score = std::max(score, score_of(recording, points[i]));
  }
  return score;
}

/// Prints the spread of some scores, and returns their median.
double print_scores(std::string_view search, std::vector<double> scores) {
  std::ranges::sort(scores);
  const std::size_t count = scores.size();
  const double median = (scores[(count - 1) / 2] + scores[count / 2]) / 2;
  const double mean = std::reduce(scores.begin(), scores.end()) / static_cast<double>(count);
  fmt::print("{:<8}{:>8.3f}{:>8.3f}{:>8.3f}{:>8.3f}\n", search, scores.front(), median, mean,
             scores.back());
  return median;
}

void replay(const Arguments& arguments) {
  const Recording recording = load(arguments.file);
  const std::size_t size = recording.grid.size();
  if (arguments.parts > size) throw std::runtime_error("--parts is more than the configurations");
  const std::size_t tries = std::min(std::min(arguments.budget, size) * arguments.parts, size);
  fmt::print("{} configurations of {} parameters, {} failed, best {} ms; {} tries, {} seeds\n",
             recording.grid.size(), recording.grid.axes().size(),
             std::count(recording.times.begin(), recording.times.end(), std::nullopt),
             recording.best_time, tries, arguments.seeds);

  std::vector<double> guided;
  std::vector<double> random;
  std::chrono::duration<double, std::milli> searching{};
  for (std::size_t seed = 0; seed < arguments.seeds; ++seed) {
    random.push_back(random_score(recording, tries, seed));
    const auto start = std::chrono::steady_clock::now();
    guided.push_back(guided_score(recording, arguments, seed));
    searching += std::chrono::steady_clock::now() - start;
  }
  fmt::print("{:<8}{:>8}{:>8}{:>8}{:>8}\n", "search", "worst", "median", "mean", "best");
  print_scores("random", random);
  const double median = print_scores("clpulse", guided);
  fmt::print("search time {:.2f} ms a try\n",
             searching.count() / static_cast<double>(tries * arguments.seeds));
  fmt::print("median score {:.4f}\n", median);
}

}  // namespace
}  // namespace clpulse::bench

int main(int argc, char** argv) try {
  using namespace clpulse::bench;
  const std::vector<std::string_view> words(argv + 1, argv + argc);
  if (std::ranges::count(words, "--help") + std::ranges::count(words, "-h") > 0) {
    fmt::print("{}\n", usage);
  } else {
    replay(parse_arguments(words));
  }
  return 0;
} catch (const std::exception& error) {
  clpulse::say(error.what());
  return 2;
}
