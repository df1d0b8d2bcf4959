// Runs a program with reports, and reads them back.
#pragma once

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <sstream>

#include "support/commands.hpp"

namespace clpulse::test {

using Row = std::map<std::string, std::string>;
using Rows = std::vector<Row>;
using Json = nlohmann::json;

inline const std::string kSubject = CLPULSE_BUILD_DIR "/tests/report_subject";
inline const std::string kExample = CLPULSE_SOURCE_DIR "/examples/block_sizes.py";

inline Words cells_of(const std::string& line) {
  Words cells(1);
  bool quoted = false;
  for (std::size_t i = 0; i < line.size(); ++i) {
    if (line[i] == '"' && (!quoted || line[i + 1] != '"')) {
      quoted = !quoted;
    } else if (line[i] == ',' && !quoted) {
      cells.emplace_back();
    } else {
      cells.back() += line[line[i] == '"' ? ++i : i];
    }
  }
  return cells;
}

/// Throws if a row is not whole.
inline Rows read_csv(const std::string& path) {
  std::istringstream text(read_file(path));
  std::string line;
  std::getline(text, line);
  const Words header = cells_of(line);
  Rows rows;
  while (std::getline(text, line)) {
    const Words cells = cells_of(line);
    if (cells.size() != header.size() || text.eof()) throw std::runtime_error("torn row: " + line);
    Row& row = rows.emplace_back();
    for (std::size_t i = 0; i < cells.size(); ++i) row[header[i]] = cells[i];
  }
  return rows;
}

inline Rows where(Rows rows, const Row& wanted) {
  std::erase_if(rows, [&](const Row& row) { return !std::ranges::includes(row, wanted); });
  return rows;
}

inline Row only(const Rows& rows, const Row& wanted) {
  const Rows found = where(rows, wanted);
  REQUIRE(found.size() == 1);
  return found.front();
}

inline long long number(const Row& row, const std::string& column) {
  return std::stoll(row.at(column));
}

inline long long sum(const Rows& rows, const std::string& column) {
  long long total = 0;
  for (const Row& row : rows) total += number(row, column);
  return total;
}

/// The number that a subject printed after `name`.
inline long long printed(const Captured& result, const std::string& name) {
  return std::stoll(result.out.substr(result.out.find(name + " ")).substr(name.size()));
}

struct TraceEvent {
  std::string type, name, track, id;
  long long started = 0, ended = 0;  ///< Nanoseconds.
};

inline std::vector<TraceEvent> parse_trace(const std::string& text) {
  const Json document = Json::parse(text);
  std::map<int, std::string> tracks;
  std::vector<TraceEvent> events;
  for (const Json& event : document.at("traceEvents")) {
    if (event.at("name") == "thread_name") tracks[event.at("tid")] = event.at("args").at("name");
    if (event.at("ph") == "M") continue;
    const long long started = std::llround(event.at("ts").get<double>() * 1000);
    events.push_back({event.at("ph"), event.at("name"), tracks.at(event.at("tid")),
                      event.value("id", ""), started,
                      started + std::llround(event.value("dur", 0.0) * 1000)});
  }
  return events;
}

inline std::vector<TraceEvent> named(std::vector<TraceEvent> events, const std::string& type,
                                     const std::string& name) {
  std::erase_if(events,
                [&](const auto& event) { return event.type != type || event.name != name; });
  return events;
}

/// A fixture that asks for every report.
struct Reported {
  ScratchFolder folder;
  std::string csv = folder / "rows.csv";
  std::string summary_csv = folder / "summary.csv";
  std::string trace = folder / "trace.json";

  Words with_reports(const Words& command, const Words& options = {}) const {
    return Words{kClpulse,        "run",       "--summary", "--csv", csv,
                 "--summary-csv", summary_csv, "--trace",   trace} +
           options + Words{"--"} + command;
  }
  std::vector<TraceEvent> events() const { return parse_trace(read_file(trace)); }
};

inline Captured succeed(const Words& command, const Words& environment = {}) {
  Captured result = run(command, environment);
  INFO(result.err);
  REQUIRE(result.status == 0);
  return result;
}

}  // namespace clpulse::test
