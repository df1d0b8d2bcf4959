// This process's place in a job that mpirun or Slurm started.
#pragma once

#include <optional>
#include <string>

namespace clpulse::os {

/// Counts from 0. Nothing outside such a job.
std::optional<int> job_rank();
std::string host_name();

struct Place {
  int index = 0;
  int count = 1;
};
/// Among all the processes of the job, over all tasks of a Slurm array. Throws std::runtime_error
/// if the environment has a rank but does not tell the place.
Place place_in_job();

}  // namespace clpulse::os
