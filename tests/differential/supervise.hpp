// Runs workers, since a failure may be a crash or a hang, and shrinks the programs that fail.
#pragma once

#include "differential/worker.hpp"

namespace clpulse::differential {

using Command = std::vector<std::string>;

/// Runs the job under `launcher`, such as `clpulse run --`, which may be empty. Prints a failure,
/// after at most about `shrink_time` spent on making it smaller, and returns whether there was
/// none.
bool supervise(const Command& launcher, const Job& job, std::chrono::seconds shrink_time);

/// The same under each option of `clpulse run`, and under `clpulse check`. `simulated` names a
/// simulated driver, or is empty.
bool supervise_every_option(const std::string& clpulse, const std::string& simulated, Job job,
                            std::chrono::seconds shrink_time);

/// Runs each program alone, less one needed dependency, under `launcher`: `clpulse check --`.
/// Prints the races that were missed, and returns whether at least `percent` were found.
bool supervise_races(const Command& launcher, const Job& job, std::uint64_t percent);

}  // namespace clpulse::differential
