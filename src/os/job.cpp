#include "os/job.hpp"

#include <sys/utsname.h>

#include <charconv>

#include "os/variables.hpp"

namespace clpulse::os {

// Slurm comes last, because under mpirun its variable numbers the helper on each node.
std::optional<int> job_rank() {
  for (const char* name : {"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "SLURM_PROCID"}) {
    const std::string text = text_variable(name);
    int rank = -1;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), rank);
    if (rank >= 0 && *end == '\0') return rank;
  }
  return std::nullopt;
}

std::string host_name() {
  utsname names{};
  uname(&names);
  return names.nodename;
}

}  // namespace clpulse::os
