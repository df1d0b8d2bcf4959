#include "check/finding.hpp"

#include <fmt/format.h>

#include <span>

#include "report/text.hpp"

namespace clpulse::check {
namespace {

constexpr std::size_t kFramesShown = 3;

std::string text_of(const Frame& frame) {
  const std::string place =
      frame.line != 0 ? fmt::format("{}:{}", frame.file, frame.line)
                      : fmt::format("{}+{:#x}", frame.module.substr(frame.module.rfind('/') + 1),
                                    frame.address);
  return frame.function.empty() ? place : fmt::format("{} ({})", frame.function, place);
}

std::string text_of(const Party& party) {
  std::string text = description_of(party.name, party.kernel, party.queue);
  if (!party.role.empty()) text += " " + party.role;
  if (party.argument >= 0) text += fmt::format(", as argument {}", party.argument);
  if (!party.argument_name.empty()) text += " '" + party.argument_name + "'";
  return text;
}

}  // namespace

std::string description_of(std::string_view name, std::string_view kernel) {
  return kernel.empty() ? std::string(name) : fmt::format("{} '{}'", name, kernel);
}

std::string description_of(std::string_view name, std::string_view kernel, unsigned queue) {
  const std::string text = description_of(name, kernel);
  return queue == 0 ? text : fmt::format("{} on queue {}", text, queue);
}

std::string headline_of(const Finding& finding) {
  if (finding.count == 1) return finding.message;
  const std::string count =
      (finding.count_is_final ? "" : "at least ") + std::to_string(finding.count);
  return finding.plural.empty() ? finding.message + " (" + count + " times)"
                                : count + " " + finding.plural;
}

std::string report_of(const Finding& finding) {
  std::string text =
      std::string(name_of(finding.kind)) + ": " + report::printable(headline_of(finding));
  const auto add_line = [&](const std::string& line) { text += "\n  " + report::printable(line); };
  if (const auto& bytes = finding.bytes)
    add_line(
        fmt::format("memory: bytes {} to {} of {}", bytes->begin, bytes->end - 1, bytes->memory));
  for (const std::string& detail : finding.details) add_line(detail);
  for (const Party& party : finding.parties) {
    add_line(text_of(party));
    const char* lead = "  at ";
    for (const Frame& frame :
         std::span(party.stack).first(std::min(party.stack.size(), kFramesShown))) {
      add_line(lead + text_of(frame));
      lead = "  from ";
    }
  }
  if (!finding.fix.empty()) add_line("fix: " + finding.fix);
  return text;
}

}  // namespace clpulse::check
