#include "os/job.hpp"

#include <sys/utsname.h>

#include <array>
#include <charconv>
#include <stdexcept>

#include "os/variables.hpp"

namespace clpulse::os {
namespace {

struct Launcher {
  const char* rank;
  const char* size;
};
// Slurm comes last, because under mpirun its variable numbers the helper on each node. Its size is
// that of the step: a batch script has a rank and SLURM_NTASKS too, but is one process.
constexpr auto kLaunchers =
    std::to_array<Launcher>({{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
                             {"PMIX_RANK", "SLURM_STEP_NUM_TASKS"},
                             {"PMI_RANK", "PMI_SIZE"},
                             {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"}});

std::optional<int> count_variable(const char* name) {
  const std::string text = text_variable(name);
  int count = -1;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  return count >= 0 && *end == '\0' ? std::optional(count) : std::nullopt;
}

Place place_among_ranks() {
  for (const Launcher& launcher : kLaunchers) {
    const std::optional<int> rank = count_variable(launcher.rank);
    const std::optional<int> size = count_variable(launcher.size);
    if (rank && size > rank) return {*rank, size.value_or(1)};
  }
  if (job_rank() > 0) throw std::runtime_error("the number of ranks is not in the environment");
  return {};
}

Place place_in_array() {
  const std::optional<int> task = count_variable("SLURM_ARRAY_TASK_ID");
  if (!task) return {};
  const int count = count_variable("SLURM_ARRAY_TASK_COUNT").value_or(0);
  const int first = count_variable("SLURM_ARRAY_TASK_MIN").value_or(0);
  const int step = std::max(count_variable("SLURM_ARRAY_TASK_STEP").value_or(1), 1);
  const int last = count_variable("SLURM_ARRAY_TASK_MAX").value_or(first + (count - 1) * step);
  if (*task < first || *task > last || (last - first) / step + 1 != count)
    throw std::runtime_error("the tasks of the Slurm array are not numbered in even steps");
  return {(*task - first) / step, count};
}

}  // namespace

std::optional<int> job_rank() {
  for (const Launcher& launcher : kLaunchers) {
    if (const std::optional<int> rank = count_variable(launcher.rank)) return rank;
  }
  return std::nullopt;
}

Place place_in_job() {
  const Place rank = place_among_ranks();
  const Place task = place_in_array();
  return {task.index * rank.count + rank.index, task.count * rank.count};
}

std::string host_name() {
  utsname names{};
  uname(&names);
  return names.nodename;
}

}  // namespace clpulse::os
