// This process's place in a job that mpirun or Slurm started.
#pragma once

#include <optional>
#include <string>

namespace clpulse::os {

/// Counts from 0. Nothing outside such a job.
std::optional<int> job_rank();
std::string host_name();

}  // namespace clpulse::os
