#include "check/findings.hpp"

#include <fmt/format.h>

#include <cstdio>
#include <cstdlib>
#include <map>

#include "common/names.hpp"
#include "core/model.hpp"
#include "os/message.hpp"
#include "os/report_file.hpp"

namespace clpulse::check {
namespace {

using Tally = std::map<std::string, std::size_t>;

struct Findings : Guarded<Tally> {};

bool report_findings() {
  const Tally findings = *os::per_process<Findings>().lock();
  for (const auto& [text, count] : findings) {
    say(count == 1 ? "check: " + text : fmt::format("check: {} ({} times)", text, count));
  }
  return !findings.empty();
}

bool report_leaks() {
  Tally leaks;
  core::Locked state = core::lock();
  core::tables(state).commands.for_each([&](const core::Command& command) {
    const core::Details* details = command.details();
    if (details != nullptr && !command.adopted && details->program_references != 0) {
      ++leaks[description_of(command)];
    }
  });
  state.unlock();
  for (const auto& [description, count] : leaks) {
    say(fmt::format("leak: {} event{} of {} never released", count, count == 1 ? "" : "s",
                    description));
  }
  return !leaks.empty();
}

}  // namespace

CommandNote* note_of(const core::Command& command) {
  const core::Details* details = command.details();
  return details != nullptr ? static_cast<CommandNote*>(details->notes.at(options.slot).get())
                            : nullptr;
}

std::string description_of(const core::Command& command) {
  const core::Details* details = command.details();
  std::string text(command_name(details != nullptr ? details->type : kExtensionCommand));
  const CommandNote* note = note_of(command);
  return note == nullptr || note->kernel.empty() ? text : text + " '" + note->kernel + "'";
}

void add_finding(const std::string& text) { ++(*os::per_process<Findings>().lock())[text]; }

void give_verdict(int programs_status) {
  const bool found = report_findings();
  const bool leaked = report_leaks();
  if (!options.check || !(found || leaked)) return;
  if (report_file::tell(report_file::kCheckFailed) || programs_status != 0) return;
  std::fflush(nullptr);  // With no `clpulse run` to give the status, this process must.
  std::_Exit(EXIT_FAILURE);
}

void end_hung_program() {
  for (core::Observer* observer : core::observers()) {
    if (observer->slot != options.slot) observer->close();
  }
  report_findings();
  say("check: ending the hung program");
  report_file::tell(report_file::kCheckFailed);
  std::_Exit(EXIT_FAILURE);
}

}  // namespace clpulse::check
