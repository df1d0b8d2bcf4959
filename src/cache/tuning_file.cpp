#include "cache/tuning_file.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <nlohmann/json.hpp>
#include <tuple>

namespace clpulse::store {
namespace {

using Json = nlohmann::ordered_json;

constexpr const char* format_name = "clpulse tunings";
constexpr std::int64_t format_version = 1;
constexpr double ns_per_ms = 1e6;

[[noreturn]] void refuse_field(const char* name, std::string_view wanted) {
  throw std::runtime_error(fmt::format("\"{}\" must be {}", name, wanted));
}

// Null if it is missing.
const Json& field(const Json& object, const char* name) {
  static const Json missing;
  const auto found = object.find(name);
  return found == object.end() ? missing : *found;
}

std::string text_field(const Json& object, const char* name) {
  if (!field(object, name).is_string()) refuse_field(name, "a string");
  return field(object, name).get<std::string>();
}

std::string configuration_field(const Json& object) {
  std::string text = text_field(object, "configuration");
  if (text.empty()) refuse_field("configuration", "a name or the parameters' values");
  return text;
}

Key key_field(const Json& object, const char* name, bool may_be_empty) {
  Key key = text_field(object, name);
  const bool is_key = key.size() == 32 && key.find_first_not_of("0123456789abcdef") == Key::npos;
  if (!is_key && !(may_be_empty && key.empty())) refuse_field(name, "32 hexadecimal digits");
  return key;
}

std::int64_t count_field(const Json& object, const char* name, std::int64_t least) {
  const Json& value = field(object, name);
  if (!value.is_number_integer() || value.get<std::int64_t>() < least)
    refuse_field(name, fmt::format("a whole number from {} up", least));
  return value.get<std::int64_t>();
}

double time_field(const Json& object) {
  const Json& value = field(object, "time_ms");
  if (!value.is_number() || value.get<double>() < 0 || value.get<double>() > 1e12)
    refuse_field("time_ms", "a number from 0 to 1e12");
  return value.get<double>() * ns_per_ms;
}

const Json& list_field(const Json& object, const char* name) {
  if (!field(object, name).is_array()) refuse_field(name, "a list");
  return field(object, name);
}

Tuning tuning_from(const Json& entry) {
  Tuning tuning{.subject = {key_field(entry, "key", false), count_field(entry, "compute_units", 0),
                            key_field(entry, "code", true), text_field(entry, "name"),
                            text_field(entry, "shape"), text_field(entry, "device"),
                            text_field(entry, "driver")},
                .checks = text_field(entry, "checks")};
  if (const Json& winner = field(entry, "winner"); !winner.is_null()) {
    const Subject& subject = tuning.subject;
    tuning.winner = {subject.name, subject.shape, subject.device, configuration_field(winner),
                     time_field(winner)};
    return tuning;
  }
  if (!entry.contains("trials")) throw std::runtime_error(R"(it has no "winner" and no "trials")");
  for (const Json& trial : list_field(entry, "trials")) {
    Trial& read = tuning.trials.emplace_back(Trial{configuration_field(trial)});
    if (trial.contains("failure")) {
      read.failure = text_field(trial, "failure");
    } else {
      read.time_ns = time_field(trial);
    }
  }
  for (const Json& part : list_field(entry, "parts")) {
    const std::int64_t number = count_field(part, "number", 1);
    tuning.parts.push_back({{number, count_field(part, "of", number)}, text_field(part, "leader")});
  }
  return tuning;
}

Json json_from(const Tuning& tuning) {
  const Subject& subject = tuning.subject;
  Json entry = Json::object();
  entry["name"] = subject.name;
  entry["shape"] = subject.shape;
  entry["device"] = subject.device;
  entry["driver"] = subject.driver;
  entry["compute_units"] = subject.compute_units;
  if (tuning.winner) {
    entry["winner"]["configuration"] = tuning.winner->configuration;
    entry["winner"]["time_ms"] = tuning.winner->time_ns / ns_per_ms;
  }
  entry["checks"] = tuning.checks;
  entry["code"] = subject.code;
  entry["key"] = subject.key;
  if (tuning.winner) return entry;
  entry["parts"] = Json::array();
  for (const auto& [part, leader] : tuning.parts) {
    Json& written = entry["parts"].emplace_back();
    written["number"] = part.number;
    written["of"] = part.count;
    written["leader"] = leader;
  }
  entry["trials"] = Json::array();
  for (const auto& [configuration, time_ns, failure] : tuning.trials) {
    if (failure.starts_with(Trial::kUnderWay)) continue;
    Json& written = entry["trials"].emplace_back();
    written["configuration"] = configuration;
    if (time_ns) {
      written["time_ms"] = *time_ns / ns_per_ms;
    } else {
      written["failure"] = failure;
    }
  }
  return entry;
}

Json parse_file(const std::filesystem::path& file) try {
  if (std::filesystem::is_directory(file)) throw std::runtime_error("it is a folder");
  std::ifstream stream(file, std::ios::binary);
  if (!stream) throw std::runtime_error(std::strerror(errno));
  if (stream.peek() == EOF) throw std::runtime_error("it is empty");
  if (stream.peek() >= 0xfe) throw std::runtime_error("it is UTF-16; save it as UTF-8");
  return Json::parse(stream);
} catch (const Json::exception& error) {
  const std::string_view cause = error.what();  // It begins with the exception's name in brackets.
  throw std::runtime_error(
      fmt::format("it is damaged, or is not JSON: {}", cause.substr(cause.find(']') + 2, 200)));
}

void write_whole(const std::filesystem::path& file, const std::string& text) {
  namespace fs = std::filesystem;
  const bool in_place =
      file.string().starts_with("/dev/") || (fs::exists(file) && !fs::is_regular_file(file));
  const fs::path target = in_place ? file : fs::weakly_canonical(file);
  const fs::path draft = in_place ? file : fs::path(target) += fmt::format(".{}.part", gettid());
  std::ofstream stream(draft, in_place ? std::ios::app : std::ios::trunc);
  stream << text;
  if (stream) stream.close();
  if (stream && (in_place || std::rename(draft.c_str(), target.c_str()) == 0)) return;
  const int error = errno;
  if (!in_place) unlink(draft.c_str());
  throw std::runtime_error(std::strerror(error));
}

}  // namespace

std::vector<Tuning> read_tuning_file(const std::filesystem::path& file) {
  std::string place;
  try {
    const Json root = parse_file(file);
    if (field(root, "format") != format_name)
      throw std::runtime_error("it is not a file that `clpulse cache export` wrote");
    if (const std::int64_t version = count_field(root, "version", 1); version > format_version) {
      throw std::runtime_error(
          fmt::format("it is from a newer clpulse (version {}, and this one knows {})", version,
                      format_version));
    }
    std::vector<Tuning> tunings;
    for (const Json& entry : list_field(root, "tunings")) {
      place = fmt::format("in tuning {}, ", tunings.size() + 1);
      tunings.push_back(tuning_from(entry));
    }
    return tunings;
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(
        fmt::format("cannot read '{}': {}{}", file.string(), place, error.what()));
  }
}

std::size_t export_tunings(const Store& store, const std::filesystem::path& file) {
  std::vector<Tuning> tunings = store.all_tunings();
  // So that a file under version control changes little from one export to the next.
  std::ranges::sort(tunings, {}, [](const Tuning& tuning) {
    const Subject& of = tuning.subject;
    return std::tuple(of.name, of.device, of.shape.size(), of.shape, of.key, of.compute_units);
  });
  Json root = Json::object();
  root["format"] = format_name;
  root["version"] = format_version;
  root["tunings"] = Json::array();
  for (const Tuning& tuning : tunings) root["tunings"].push_back(json_from(tuning));
  try {
    std::error_code missing;
    if (std::filesystem::equivalent(file, store.file(), missing))
      throw std::runtime_error("that is the store itself");
    write_whole(file, root.dump(2, ' ', false, Json::error_handler_t::replace) + '\n');
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(fmt::format("cannot write '{}': {}", file.string(), error.what()));
  }
  return tunings.size();
}

Imported import_tunings(const Store& store, std::span<const std::filesystem::path> files) {
  std::vector<Tuning> tunings;
  for (const std::filesystem::path& file : files) {
    std::ranges::move(read_tuning_file(file), std::back_inserter(tunings));
  }
  return {.read = tunings.size(), .added = store.merge(tunings)};
}

}  // namespace clpulse::store
