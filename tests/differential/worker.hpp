// The part of the test that calls OpenCL. It runs in a process of its own.
#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "differential/features.hpp"
#include "differential/program.hpp"

namespace clpulse::differential {

#ifdef CLPULSE_SANITIZED
inline constexpr int kSlowdown = 4;
#else
inline constexpr int kSlowdown = 1;
#endif

/// In the order of `Expect`.
inline constexpr std::array kExpectNames{"promises", "promises-after-flush", "driver-callbacks",
                                         "specification"};

/// The worker writes these lines among the layer's messages, which ties a message to its seed.
inline constexpr std::string_view kSeedLine = "differential: seed ";
inline constexpr std::string_view kDroppedLine =
    "differential: without its dependency on the first, the second races:";
inline constexpr std::string_view kEndLine = "differential: exiting";

struct Job {
  std::uint64_t first_seed = 1;
  std::uint64_t count = 1;
  Expect expect = Expect::promises;
  /// The steps to keep; all of them if there is no list.
  std::optional<std::vector<std::size_t>> steps;
  Features left_out;  ///< To look past a known fault, or to shrink.
  std::uint64_t repeat = 1;
  std::chrono::seconds limit{10 * kSlowdown};  ///< For one program.
  bool drops_dependency = false;               ///< One that is needed, if the program has any.
  bool print = false;                          ///< Prints the programs, and does not run them.
};

/// The command line that makes a process do the job itself.
std::vector<std::string> worker_command(const Job& job);

/// Returns only if all went well.
void work(const Job& job);

}  // namespace clpulse::differential
