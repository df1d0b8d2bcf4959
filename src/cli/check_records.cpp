#include "cli/check_records.hpp"

#include <nlohmann/json.hpp>
#include <sstream>

namespace clpulse::cli {
namespace {

check::Finding finding_from(const nlohmann::json& fields) {
  check::Finding finding{.kind = check::kind_named(fields.at("kind").get<std::string>()),
                         .topic = fields.at("topic"),
                         .message = fields.at("message"),
                         .plural = fields.at("plural"),
                         .details = fields.at("details"),
                         .fix = fields.at("fix")};
  if (const auto bytes = fields.find("bytes"); bytes != fields.end())
    finding.bytes = {bytes->at(0), bytes->at(1), bytes->at(2)};
  for (const nlohmann::json& party : fields.at("parties")) {
    finding.parties.push_back(
        {party.at(0), party.at(1), party.at(2), party.at(3), party.at(4), party.at(5)});
    for (const nlohmann::json& frame : party.at(6))
      finding.parties.back().stack.push_back({frame.at(0), frame.at(1)});
  }
  return finding;
}

}  // namespace

CheckRecords read_check_records(const std::string& text) {
  CheckRecords records;
  std::map<std::pair<std::string, std::uint64_t>, std::size_t> places;
  std::map<std::string, nlohmann::json> tallies;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    const auto record = nlohmann::json::parse(line, nullptr, false);
    if (!record.is_object()) continue;
    const std::string process = record.at("process");
    if (!record.contains("id")) {
      if (!tallies.contains(process) || !tallies[process].at("last")) tallies[process] = record;
      continue;
    }
    const std::pair<std::string, std::uint64_t> id(process, record.at("id"));
    if (record.contains("finding")) {
      places[id] = records.findings.size();
      records.findings.push_back(finding_from(record.at("finding")));
    }
    if (places.contains(id)) records.findings[places[id]].count = record.at("count");
  }
  for (const auto& [id, place] : places)
    records.findings[place].count_is_final =
        tallies.contains(id.first) && tallies[id.first].at("last");
  for (const auto& [process, tally] : tallies) {
    records.commands += tally.at("commands").get<std::uint64_t>();
    records.is_complete = records.is_complete && tally.at("last");
    for (const auto& [name, count] : tally.at("unchecked").items())
      records.unchecked[name] += count.get<std::uint64_t>();
  }
  std::erase_if(records.findings, [](const check::Finding& finding) { return finding.count == 0; });
  return records;
}

}  // namespace clpulse::cli
