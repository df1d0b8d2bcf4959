#include "layer/verdict.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <map>

#include "common/report_file.hpp"
#include "layer/check.hpp"
#include "layer/reports/reports.hpp"
#include "os/message.hpp"

namespace clpulse::layer {
namespace {

using Tally = std::map<std::string, std::size_t>;

struct Findings : Guarded<Tally> {};

int programs_status = 0;

bool report_findings() {
  const Tally findings = *per_process<Findings>().lock();
  for (const auto& [text, count] : findings) {
    say(count == 1 ? "check: " + text : fmt::format("check: {} ({} times)", text, count));
  }
  return !findings.empty();
}

bool report_leaks() {
  Tally leaks;
  Records().for_each_referenced([&](const Record& record) { ++leaks[record.description()]; });
  for (const auto& [description, count] : leaks) {
    say(fmt::format("leak: {} event{} of {} never released", count, count == 1 ? "" : "s",
                    description));
  }
  return !leaks.empty();
}

// Runs after the program's exit handlers and static destructors, which may still release events.
[[gnu::destructor]] void give_verdict() try {
  close_reports();
  if (the_layer == nullptr || !(settings().check || settings().hang_after)) return;
  if (settings().check) find_missing_flushes();
  const bool found = report_findings();
  const bool leaked = report_leaks();
  if (!settings().check || !(found || leaked)) return;
  if (settings().report(report_file::kCheckFailed) || programs_status != 0) return;
  std::fflush(nullptr);  // With no `clpulse run` to give the status, this process must.
  _exit(EXIT_FAILURE);
} catch (const std::bad_alloc&) {
  say("out of memory at exit: no report");
}

}  // namespace

void prepare_verdict() {
  if (settings().check) on_exit([](int status, void*) { programs_status = status; }, nullptr);
}

void add_finding(const std::string& text) { ++(*per_process<Findings>().lock())[text]; }

void end_hung_program() {
  close_reports();
  report_findings();
  say("check: ending the hung program");
  settings().report(report_file::kCheckFailed);
  _exit(EXIT_FAILURE);
}

}  // namespace clpulse::layer
