#include "cli/check_report.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdio>
#include <nlohmann/json.hpp>
#include <set>

#include "cli/symbols.hpp"
#include "os/message.hpp"
#include "report/text.hpp"

namespace clpulse::cli {
namespace {

struct UncheckedWords {
  std::string_view key;
  std::string_view before;
  std::string_view one;
  std::string_view many;
};

constexpr std::array<UncheckedWords, 8> kUncheckedWords{{
    {"unobserved_launches", "the writes of ", "launch", "launches"},
    {"fine_grained_memory", "fine-grained memory in ", "launch", "launches"},
    {"unknown_memory", "", "use of unknown memory", "uses of unknown memory"},
    {"opaque_commands", "", "command with unknown effects", "commands with unknown effects"},
    {"unwrapped_functions", "", "look-up of an unknown enqueue function",
     "look-ups of unknown enqueue functions"},
    {"forgotten_commands", "", "command past a limit", "commands past a limit"},
    {"sampled_sources", "most of the source of ", "transfer", "transfers"},
    {"unverified_sources", "the source of ", "transfer", "transfers"},
}};

std::string counted(std::uint64_t count, std::string_view one, std::string_view many) {
  return fmt::format("{} {}", count, count == 1 ? one : many);
}

// The same for a pair of sites in either order.
std::multiset<std::string> identity_of(const check::Finding& finding) {
  std::multiset<std::string> parts{
      fmt::format("{} {}", check::name_of(finding.kind), finding.topic)};
  for (const check::Party& party : finding.parties) {
    const check::Frame site = party.stack.empty() ? check::Frame() : party.stack.front();
    parts.insert(fmt::format(
        "{} {} {}:{}", party.name, party.kernel, site.line != 0 ? site.file : site.module,
        site.line != 0 ? static_cast<std::uint64_t>(site.line) : site.address));
  }
  return parts;
}

nlohmann::ordered_json text_or_null(const std::string& text) {
  return text.empty() ? nlohmann::ordered_json() : nlohmann::ordered_json(text);
}

nlohmann::ordered_json json_of(const check::Party& party) {
  using Json = nlohmann::ordered_json;
  Json stack = Json::array();
  for (const check::Frame& frame : party.stack) {
    stack.push_back({{"function", text_or_null(frame.function)},
                     {"file", text_or_null(frame.file)},
                     {"line", frame.line != 0 ? Json(frame.line) : Json()},
                     {"module", frame.module},
                     {"address", frame.address}});
  }
  return {{"command", party.name},
          {"kernel", text_or_null(party.kernel)},
          {"queue", party.queue != 0 ? Json(party.queue) : Json()},
          {"role", party.role},
          {"argument", party.argument >= 0 ? Json(party.argument) : Json()},
          {"argument_name", text_or_null(party.argument_name)},
          {"stack", stack}};
}

nlohmann::ordered_json json_of(const check::Finding& finding) {
  using Json = nlohmann::ordered_json;
  Json commands = Json::array();
  for (const check::Party& party : finding.parties) commands.push_back(json_of(party));
  const auto& bytes = finding.bytes;
  return {
      {"kind", check::name_of(finding.kind)},
      {"message", check::headline_of(finding)},
      {"count", finding.count},
      {"memory", bytes ? Json{{"name", bytes->memory}, {"begin", bytes->begin}, {"end", bytes->end}}
                       : Json()},
      {"details", finding.details},
      {"commands", commands},
      {"fix", text_or_null(finding.fix)},
      {"suppression", suppression_for(finding)}};
}

}  // namespace

CheckReport::CheckReport(CheckRecords records, std::vector<Suppression> suppressions)
    : records_(std::move(records)) {
  Symbols symbols;
  std::set<std::string> used;
  std::map<std::pair<std::multiset<std::string>, bool>, std::size_t> places;
  for (check::Finding& finding : records_.findings) {
    for (check::Party& party : finding.parties) party.stack = symbols.resolve(party.stack);
    bool is_suppressed = false;
    for (const Suppression& suppression : suppressions) {
      if (!suppression.matches(finding)) continue;
      is_suppressed = true;
      used.insert(suppression.place);
    }
    const auto [known, is_new] =
        places.try_emplace({identity_of(finding), is_suppressed}, entries_.size());
    if (is_new) {
      entries_.push_back({finding, is_suppressed});
      continue;
    }
    check::Finding& first = entries_[known->second].finding;
    first.count += finding.count;
    first.count_is_final = first.count_is_final && finding.count_is_final;
  }
  for (Suppression& suppression : suppressions) {
    if (!used.contains(suppression.place))
      unused_suppressions_.push_back(std::move(suppression.place));
  }
}

bool CheckReport::has_findings() const {
  return !std::ranges::all_of(entries_, &Entry::is_suppressed);
}

void CheckReport::print_findings(bool with_suppressions) const {
  for (const auto& [finding, is_suppressed] : entries_) {
    if (is_suppressed) continue;
    say(check::report_of(finding) +
        (with_suppressions ? "\n  suppress with: " + report::printable(suppression_for(finding))
                           : ""));
  }
}

void CheckReport::print_summary() const {
  for (const std::string& place : unused_suppressions_)
    std::fputs(fmt::format("clpulse check: the suppression at {} matched nothing\n",
                           report::printable(place))
                   .c_str(),
               stderr);
  const auto suppressed =
      static_cast<std::uint64_t>(std::ranges::count_if(entries_, &Entry::is_suppressed));
  std::string unchecked;
  const auto add = [&](const std::string& part) {
    unchecked += (unchecked.empty() ? "" : ", ") + part;
  };
  for (const UncheckedWords& words : kUncheckedWords) {
    const auto found = records_.unchecked.find(std::string(words.key));
    if (found != records_.unchecked.end() && found->second != 0)
      add(std::string(words.before) + counted(found->second, words.one, words.many));
  }
  if (!records_.is_complete) add("what is only known at exit");
  std::fputs(fmt::format("clpulse check: {}{} in {}{}. Unchecked: {}.\n",
                         entries_.size() == suppressed
                             ? "no findings"
                             : counted(entries_.size() - suppressed, "finding", "findings"),
                         suppressed != 0 ? fmt::format(" and {} suppressed", suppressed) : "",
                         records_.is_complete ? "" : "at least ",
                         counted(records_.commands, "command", "commands"),
                         unchecked.empty() ? "nothing" : unchecked)
                 .c_str(),
             stderr);
}

std::string CheckReport::json() const {
  using Json = nlohmann::ordered_json;
  Json all{{"version", 1}, {"findings", Json::array()}, {"suppressed", Json::array()}};
  for (const auto& [finding, is_suppressed] : entries_)
    all[is_suppressed ? "suppressed" : "findings"].push_back(json_of(finding));
  all["unused_suppressions"] = unused_suppressions_;
  all["commands"] = records_.commands;
  all["complete"] = records_.is_complete;
  for (const UncheckedWords& words : kUncheckedWords) {
    const auto found = records_.unchecked.find(std::string(words.key));
    all["unchecked"][std::string(words.key)] =
        found != records_.unchecked.end() ? found->second : 0;
  }
  return all.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace clpulse::cli
