// Commands that no driver ran.
#pragma once

#include "reading.hpp"
#include "report/records.hpp"

namespace clpulse::test {

using report::Nanoseconds;
using report::Phase;

inline constexpr Nanoseconds kMs = 1'000'000;
inline const report::DeviceLabel kDevice{1, "gpu"};

inline report::Command launch_of(std::string_view kernel, Nanoseconds started, Nanoseconds ended) {
  return {.kind = "kernel",
          .kernel = kernel,
          .device = &kDevice,
          .queued = started,
          .submitted = started,
          .started = started,
          .ended = ended,
          .queue = 1,
          .phase = Phase::compute,
          .source = TimeSource::driver};
}

inline report::Command upload_of(std::uint64_t bytes, Nanoseconds started, Nanoseconds ended) {
  report::Command command = launch_of("", started, ended);
  command.kind = "write_buffer";
  command.phase = Phase::upload;
  command.bytes = bytes;
  return command;
}

/// With each run of spaces as one, so that a check does not depend on the columns' widths.
inline std::string squeezed(std::string text) {
  const auto rest = std::ranges::unique(text, [](char a, char b) { return a == ' ' && b == ' '; });
  text.erase(rest.begin(), rest.end());
  return text;
}

inline void expect_parts(const std::string& text, const Words& parts) {
  INFO(text);
  for (const std::string& part : parts) {
    CAPTURE(part);
    CHECK(contains(squeezed(text), part));
  }
}

}  // namespace clpulse::test
