#include "report/followers.hpp"

#include "common/names.hpp"
#include "core/boundary.hpp"
#include "core/series.hpp"
#include "report/call_times.hpp"
#include "report/command_times.hpp"
#include "report/journal_writer.hpp"
#include "report/launches.hpp"
#include "report/queue_history.hpp"
#include "report/ranges.hpp"

namespace clpulse::report {
namespace {

decltype(cl_icd_dispatch::clEnqueueNDRangeKernel) launch_with_record = nullptr;

cl_int launch(cl_command_queue handle, cl_kernel kernel, cl_uint dimensions, const size_t* offset,
              const size_t* global, const size_t* local, cl_uint wait_count,
              const cl_event* wait_list, cl_event* event) {
  core::Follower follower;
  const core::Queue* joined = nullptr;
  const auto describe_launch = [&](const core::Queue& queue) {
    joined = &queue;
    follower.global = sizes_of(dimensions, global);
    follower.local = sizes_of(dimensions, local);
    follower.kernel = name_if_repeated(kernel, &label_of(*queue.device).label, follower.local);
    std::tie(follower.range, follower.range_number) = current_range();
    return !follower.kernel.empty() && !is_far_behind();
  };
  cl_int error = CL_SUCCESS;
  const auto submit = [&] {
    follower.enqueued = steady_now();
    error = core::cl().clEnqueueNDRangeKernel(handle, kernel, dimensions, offset, global, local, 0,
                                              nullptr, &follower.event);
    count_call_since(follower.enqueued, "clEnqueueNDRangeKernel",
                     call_number<"clEnqueueNDRangeKernel">);
    if (error == CL_SUCCESS) {
      count_enqueue();
      return true;
    }
    Command rejected = command_of(*joined, follower);
    rejected.status = error;
    rejected.ready = {};
    post(rejected);
    return false;
  };
  if (event == nullptr && wait_count == 0 && wait_list == nullptr &&
      core::join_series(handle, follower, describe_launch, submit)) {
    return error;
  }
  return launch_with_record(handle, kernel, dimensions, offset, global, local, wait_count,
                            wait_list, event);
}

bool is_alike(const core::Follower& a, const core::Follower& b) {
  return same(a.kernel, b.kernel) && same(a.global, b.global) && same(a.local, b.local) &&
         a.range_number == b.range_number;
}

}  // namespace

void hook_launches(cl_icd_dispatch& table) {
  launch_with_record = std::exchange(table.clEnqueueNDRangeKernel, core::boundary<launch>);
}

Command command_of(const core::Queue& queue, const core::Follower& launch) {
  return {.kind = command_name(CL_COMMAND_NDRANGE_KERNEL),
          .kernel = launch.kernel,
          .range = launch.range,
          .device = &label_of(*queue.device).label,
          .global = launch.global,
          .local = launch.local,
          .queued = nanoseconds(launch.enqueued),
          .ready = {.enqueued = nanoseconds(launch.enqueued)},
          .range_number = launch.range_number,
          .queue = queue.number,
          .status = CL_QUEUED,
          .phase = Phase::compute};
}

void post_followers(const core::Queue& queue, std::size_t slot,
                    std::span<const core::Follower> launches,
                    std::span<const core::Ending> endings) noexcept try {
  std::array<CommandTimes, core::kMostEndedTogether> times;
  {
    const QueueHistory::Access history(queue, slot);
    for (std::size_t i = 0; i < launches.size(); ++i) {
      Readiness ready = history->inherited;
      ready.enqueued = nanoseconds(launches[i].enqueued);
      ready.flushed = history->take_flush_of(launches[i].position, true);
      times[i] = on_hosts_clock(endings[i], ready);
      drop_idle_causes(times[i].ready, times[i].started);
    }
  }
  for (std::size_t first = 0, end = 1; first < launches.size(); first = end++) {
    const TimeSource source = endings[first].times->source;
    while (end < launches.size() && is_alike(launches[end], launches[first]) &&
           endings[end].times->source == source) {
      ++end;
    }
    Command command = command_of(queue, launches[first]);
    command.status = CL_COMPLETE;
    command.source = source;
    times[first].copy_to(command);
    post(command, {}, std::span(times).subspan(first + 1, end - first - 1));
    note_busy(*queue.device, times[end - 1].ended);
  }
} catch (const std::bad_alloc&) {
  warn_of_lost_row();
}

}  // namespace clpulse::report
