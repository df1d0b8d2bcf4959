#include "report/waiting_habits.hpp"

#include <algorithm>

namespace clpulse::report {

void WaitingHabits::add(const Command& command, const ProcessLabel* process) {
  constexpr std::size_t kMostQueues = 4096;
  if (by_queue_.size() > kMostQueues) by_queue_.clear();
  Previous& previous = by_queue_[{process, command.queue}];
  const bool is_launch = command.phase == Phase::compute;
  if (is_launch) ++launches;
  if (is_launch && previous.is_launch && command.waited != 0) {
    const Nanoseconds gap = command.started - previous.ended - command.compile_wait;
    const Nanoseconds host_work = command.ready.enqueued - command.waited;
    const Nanoseconds unavoidable =
        std::max<Nanoseconds>(host_work - (previous.ended - previous.started), 0);
    ++awaited_launches;
    awaited_cost += std::max<Nanoseconds>(gap - unavoidable, 0);
  }
  if (command.blocking && (command.phase == Phase::upload || command.phase == Phase::download)) {
    ++blocking_transfers;
    blocking_time += command.duration();
  }
  previous = {is_launch, command.started, command.ended};
}

}  // namespace clpulse::report
