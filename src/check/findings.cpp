#include "check/findings.hpp"

#include <bit>
#include <deque>
#include <map>
#include <tuple>

#include "common/guarded.hpp"
#include "os/message.hpp"
#include "os/process.hpp"
#include "os/report_file.hpp"
#include "os/thread.hpp"
#include "report/text.hpp"

namespace clpulse::check {
namespace {

using report::put_all;
using report::Quoted;

constexpr FindingId kNoFinding = SIZE_MAX;

// In the order of Unchecked. The command has the words for them.
constexpr std::array<std::string_view, 8> kUncheckedNames{
    "unobserved_launches", "unknown_memory",     "fine_grained_memory", "opaque_commands",
    "unwrapped_functions", "forgotten_commands", "sampled_sources",     "unverified_sources"};

struct Tallies {
  std::array<std::atomic<std::uint64_t>, kUncheckedNames.size()> unchecked{};
  std::atomic<std::uint64_t> commands = 0;
};

struct Findings {
  using Name = std::tuple<const Site*, std::string_view, std::string>;
  struct Entry {
    Finding finding;
    bool delivered = false;
  };
  std::map<std::tuple<Kind, std::string_view, Name, Name>, FindingId> ids;
  std::deque<Entry> entries;
  /// Process ids are used again, and differ between containers.
  const std::string process =
      fmt::format("{}-{}", os::thread_id(), steady_now().time_since_epoch().count());
};

auto findings() { return os::per_process<Guarded<Findings>>().lock(); }

Findings::Name name_of(const Actor* actor) {
  return actor != nullptr ? Findings::Name{actor->site, actor->name, actor->kernel}
                          : Findings::Name{};
}

template <typename Item>
void put_array(report::Text& text, const std::vector<Item>& items, auto put_item) {
  put_all(text, "[");
  for (const Item& item : items) {
    if (&item != &items.front()) put_all(text, ",");
    put_item(item);
  }
  put_all(text, "]");
}

void put_finding(report::Text& text, const Finding& finding) {
  put_all(text, R"({"kind":)", Quoted{check::name_of(finding.kind)}, R"(,"topic":)",
          Quoted{finding.topic}, R"(,"message":)", Quoted{finding.message}, R"(,"plural":)",
          Quoted{finding.plural}, R"(,"fix":)", Quoted{finding.fix}, R"(,"details":)");
  put_array(text, finding.details, [&](const std::string& line) { put_all(text, Quoted{line}); });
  if (const auto& bytes = finding.bytes)
    put_all(text, R"(,"bytes":[)", Quoted{bytes->memory}, ",", bytes->begin, ",", bytes->end, "]");
  put_all(text, R"(,"parties":)");
  put_array(text, finding.parties, [&](const Party& party) {
    put_all(text, "[", Quoted{party.name}, ",", Quoted{party.kernel}, ",", party.queue, ",",
            Quoted{party.role}, ",", party.argument, ",", Quoted{party.argument_name}, ",");
    put_array(text, party.stack, [&](const Frame& frame) {
      put_all(text, "[", Quoted{frame.module}, ",", frame.address, "]");
    });
    put_all(text, "]");
  });
  put_all(text, "}");
}

// One line of JSON, which cli/check_records.cpp reads.
bool send(const Findings& all, FunctionRef<void(report::Text&)> put_fields) {
  if (options().findings_file.empty()) return false;
  report::Text text;
  put_all(text, R"({"process":)", Quoted{all.process});
  put_fields(text);
  put_all(text, "}\n");
  return report_file::append(options().findings_file, report::view_of(text));
}

bool send_count(const Findings& all, FindingId id, bool with_finding = false) {
  return send(all, [&](report::Text& text) {
    const Finding& finding = all.entries[id].finding;
    put_all(text, R"(,"id":)", id, R"(,"count":)", finding.count);
    if (!with_finding) return;
    put_all(text, R"(,"finding":)");
    put_finding(text, finding);
  });
}

void send_tallies(const Findings& all, bool last) {
  send(all, [&](report::Text& text) {
    const auto& tallies = os::per_process<Tallies>();
    put_all(text, R"(,"last":)", last ? "true" : "false", R"(,"commands":)",
            tallies.commands.load(), R"(,"unchecked":{)");
    for (std::size_t i = 0; i < kUncheckedNames.size(); ++i)
      put_all(text, i != 0 ? "," : "", Quoted{kUncheckedNames.at(i)}, ":",
              tallies.unchecked.at(i).load());
    put_all(text, "}");
  });
}

}  // namespace

Party Actor::party(std::string role) const {
  return {.name = std::string(name),
          .kernel = kernel,
          .queue = queue,
          .role = std::move(role),
          .stack = site != nullptr ? site->stack : std::vector<Frame>()};
}

FindingId add_finding(const Occurrence& occurrence, FunctionRef<void(Finding&)> describe) {
  if (!options().finds(occurrence.kind)) return kNoFinding;
  const auto all = findings();
  const std::tuple key(occurrence.kind, occurrence.topic, name_of(&occurrence.first),
                       name_of(occurrence.second));
  if (const auto known = all->ids.find(key); known != all->ids.end()) {
    Findings::Entry& entry = all->entries[known->second];
    entry.finding.count += occurrence.count;
    if (entry.delivered && std::has_single_bit(entry.finding.count))
      send_count(*all, known->second);
    return known->second;
  }
  Finding finding{
      .kind = occurrence.kind, .topic = std::string(occurrence.topic), .count = occurrence.count};
  describe(finding);
  const FindingId id = all->entries.size();
  Findings::Entry& entry = all->entries.emplace_back(Findings::Entry{std::move(finding)});
  all->ids.emplace(key, id);
  entry.delivered = send_count(*all, id, true);
  if (!entry.delivered && occurrence.kind == Kind::hang) say(report_of(entry.finding));
  return id;
}

void withdraw_finding(FindingId finding) {
  if (finding == kNoFinding) return;
  const auto all = findings();
  --all->entries[finding].finding.count;
  if (all->entries[finding].delivered) send_count(*all, finding);
}

void count_unchecked(Unchecked what, std::uint64_t count) {
  os::per_process<Tallies>()
      .unchecked.at(static_cast<std::size_t>(what))
      .fetch_add(count, std::memory_order_relaxed);
}

void count_command() {
  // Now and then, so that something is known of a process that dies.
  const std::uint64_t count =
      os::per_process<Tallies>().commands.fetch_add(1, std::memory_order_relaxed) + 1;
  if (std::has_single_bit(count)) send_tallies(*findings(), false);
}

bool close_findings() {
  const auto all = findings();
  bool printed = false;
  for (FindingId id = 0; id < all->entries.size(); ++id) {
    const auto& [finding, delivered] = all->entries[id];
    if (delivered && finding.count > 1) send_count(*all, id);
    if (delivered || finding.count == 0) continue;
    if (finding.kind != Kind::hang) say(report_of(finding));
    printed = true;
  }
  send_tallies(*all, true);
  return printed && options().enforces;
}

}  // namespace clpulse::check
