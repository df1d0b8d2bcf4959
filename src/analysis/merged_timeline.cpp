#include "analysis/merged_timeline.hpp"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

namespace clpulse::analysis {
namespace {

using Json = nlohmann::json;

// Above any id that Linux gives a process, and below the tracks' own.
constexpr int kFirstSpareId = 4'500'000;
// A later one would overflow in nanoseconds.
constexpr std::int64_t kLatestBootMs = 4'000'000'000'000;

}  // namespace

MergedTimeline::Placement MergedTimeline::place(int id, const std::string& host,
                                                std::int64_t boot_time_ms) {
  if (!ids_.insert(id).second) {
    id = std::max(kFirstSpareId, *ids_.rbegin() + 1);
    ids_.insert(id);
  }
  if (boot_time_ms <= 0 || boot_time_ms > kLatestBootMs) return {id};
  // The processes of one host share a clock exactly, so they keep the first one's estimate.
  std::int64_t& known = boot_times_.try_emplace(host, boot_time_ms).first->second;
  if (std::abs(known - boot_time_ms) > 1000) known = boot_time_ms;
  if (first_boot_time_ == 0) first_boot_time_ = known;
  return {id, (known - first_boot_time_) * 1'000'000};
}

void MergedTimeline::add(report::Command command, const report::ProcessLabel& process) {
  auto found = processes_.find(&process);
  if (found == processes_.end()) {
    const Placement placed = place(process.id, process.host, process.boot_time_ms);
    report::ProcessLabel moved = process;
    if (moved.boot_time_ms != 0) moved.boot_time_ms = first_boot_time_;
    found = processes_.emplace(&process, Process{{file_, moved, placed.id}, placed.shift}).first;
  }
  Process& own = found->second;
  for (report::Nanoseconds* time : {&command.queued, &command.started, &command.ended})
    *time += own.shift;
  own.timeline.add(command, {});
}

void MergedTimeline::add_trace(std::istream& trace) try {
  std::map<int, Placement> placements;
  bool in_events = false;
  // Each event is dropped once it is written, so memory stays flat.
  const auto on_parsed = [&](int depth, Json::parse_event_t part, Json& event) {
    if (depth == 1 && part == Json::parse_event_t::key) in_events = event == "traceEvents";
    if (!in_events || depth != 2 || part != Json::parse_event_t::object_end) return true;
    const int id = event.at("pid");
    if (event.at("name") == "process_name" && event.at("ph") == "M") {
      Json& labels = event.at("args");
      const auto boot_time = labels.value<std::int64_t>("boot_time_ms", 0);
      placements[id] = place(id, labels.value("host", ""), boot_time);
      // So that the merged file can be merged again.
      if (boot_time != 0) labels["boot_time_ms"] = first_boot_time_;
    }
    const auto placed = placements.find(id);
    if (placed == placements.end())
      throw std::runtime_error("it is not a timeline of clpulse's: a process has no name");
    event["pid"] = placed->second.id;
    if (event.contains("ts") && placed->second.shift != 0)
      event["ts"] = event["ts"].get<double>() + static_cast<double>(placed->second.shift) / 1e3;
    if (event.contains("id") && placed->second.id != id)
      event["id"] = fmt::format("{}-{}", event["id"].get<std::string>(), placed->second.id);
    file_.add(",\n" + event.dump());
    return false;
  };
  if (!Json::parse(trace, on_parsed).contains("traceEvents"))
    throw std::runtime_error("it is JSON, but not a timeline");
} catch (const Json::exception& error) {
  const std::string_view message = error.what();  // It begins with a number in brackets.
  throw std::runtime_error(std::string(message.substr(message.find("] ") + 2)));
}

bool MergedTimeline::close() {
  for (auto& [label, process] : processes_) process.timeline.finish();
  file_.close();
  return !file_.failed();
}

}  // namespace clpulse::analysis
