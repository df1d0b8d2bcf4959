// Command lines for the built programs, and checks of how they end.
#pragma once

#include <string>
#include <vector>

#include "support/catch.hpp"
#include "support/process.hpp"

namespace clpulse::test {

using Words = std::vector<std::string>;

inline const std::string kClpulse = CLPULSE_BUILD_DIR "/bin/clpulse";
inline const std::string kLayer = CLPULSE_BUILD_DIR "/lib/libclpulse_layer.so";

#ifdef CLPULSE_SANITIZED
inline constexpr bool kSanitized = true;
#else
inline constexpr bool kSanitized = false;
#endif

inline Words operator+(Words first, const Words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

/// Nothing for "pocl".
inline Words simulated(const std::string& driver) {
  return driver == "pocl" ? Words{} : Words{kClpulse, "simulate", driver, "--"};
}

inline Words layered(const Words& options = {}) {
  return Words{kClpulse, "run"} + options + Words{"--"};
}

/// Open MPI on this machine's loopback.
inline Words on_ranks(int count) {
  return {"mpirun.openmpi",
          "--allow-run-as-root",
          "--oversubscribe",
          "--mca",
          "oob_tcp_if_include",
          "lo",
          "--mca",
          "plm_rsh_agent",
          "false",
          "-n",
          std::to_string(count)};
}

/// Passes the command's standard error through a pipe, and ends only when that has no writer left.
/// `run` warns after the program's end, so a test of that warning must wait for it in this way.
inline Words until_stderr_closes(const Words& command) {
  return Words{"bash", "-o", "pipefail", "-c", R"({ "$@" 2>&1 >&3 3>&- | cat >&2; } 3>&1)",
               "bash"} +
         command;
}

inline std::size_t occurrences(const std::string& text, const std::string& part) {
  std::size_t count = 0;
  for (std::size_t at = text.find(part); at != std::string::npos; at = text.find(part, at + 1))
    ++count;
  return count;
}

/// Runs the command, and checks its status and that each of `said` is in its output.
inline Captured expect_run(const Words& command, int status, const Words& said = {},
                           const Words& environment = {}) {
  Captured outcome = run(command, environment, std::chrono::seconds(200));
  CAPTURE(command, outcome.out, outcome.err, outcome.timed_out);
  CHECK(outcome.status == status);
  for (const std::string& part : said) {
    CAPTURE(part);
    CHECK(contains(outcome.out + outcome.err, part));
  }
  return outcome;
}

/// The same, for a command that succeeds without a word from clpulse.
inline void expect_silence(const Words& command, const Words& environment = {}) {
  CAPTURE(command);
  const std::string said = expect_run(command, 0, {}, environment).err;
  CAPTURE(said);
  CHECK(said.empty());
}

}  // namespace clpulse::test
