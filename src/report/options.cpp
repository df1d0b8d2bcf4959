#include "report/options.hpp"

#include <fmt/format.h>

#include "os/message.hpp"
#include "report/file_name.hpp"

namespace clpulse::report {
namespace {

std::string pattern_variable(const char* name) try {
  const std::string pattern = text_variable(name);
  return pattern.empty() ? pattern : absolute_pattern(pattern);
} catch (const std::runtime_error& error) {
  say(fmt::format("ignoring {}: {}", name, error.what()));
  return {};
}

}  // namespace

Options Options::from_environment() {
  return {.summary = switch_variable("CLPULSE_SUMMARY"),
          .summary_csv = pattern_variable("CLPULSE_SUMMARY_CSV"),
          .csv = pattern_variable("CLPULSE_CSV"),
          .trace = pattern_variable("CLPULSE_TRACE"),
          .mailbox = text_variable(kMailboxVariable)};
}

}  // namespace clpulse::report
