#include "differential/history.hpp"

#include <algorithm>
#include <iostream>

#include "differential/failure.hpp"

namespace clpulse::differential {
namespace {

bool precedes(const Interval& first, const Interval& second) {
  return first.end != 0 && first.end < second.begin;
}

struct Checker {
  const Plan& plan;
  const History& history;

  bool called_before(std::size_t first, std::size_t second) const {
    return precedes(history.calls[first], history.calls[second]);
  }

  bool ahead_on_in_order_queue(std::size_t first, std::size_t second) const {
    const PlannedStep& a = plan.steps[first];
    const PlannedStep& b = plan.steps[second];
    if (!is_command(a.operation) || !is_command(b.operation) || a.queue != b.queue ||
        plan.queues[a.queue].out_of_order || a.may_be_overtaken || b.outcome != Outcome::completes)
      return false;
    return called_before(first, second) ||
           (history.places[first] != 0 && history.places[first] < history.places[second]);
  }

  bool must_be_delivered_before(std::size_t first, std::size_t second) const {
    const PlannedStep& a = plan.steps[first];
    const PlannedStep& b = plan.steps[second];
    if (!called_before(first, second)) return false;
    if (a.events[0] == b.events[0]) return a.status >= b.status;
    return a.status == CL_COMPLETE && b.status == CL_COMPLETE &&
           ahead_on_in_order_queue(a.events[0], b.events[0]);
  }

  bool waits_for(std::size_t waiter, std::size_t event) const {
    const PlannedStep& step = plan.steps[waiter];
    if (step.operation == Operation::wait) return std::ranges::count(step.events, event) != 0;
    if (step.operation == Operation::finish) {
      return is_command(plan.steps[event].operation) && plan.steps[event].queue == step.queue &&
             called_before(event, waiter);
    }
    return is_command(step.operation) && step.blocking && ahead_on_in_order_queue(event, waiter);
  }

  // Whether the specification makes `later` follow `earlier` directly, given the order of the
  // calls.
  bool follows(std::size_t later, std::size_t earlier) const {
    using enum Operation;
    const PlannedStep& a = plan.steps[earlier];
    const PlannedStep& b = plan.steps[later];
    if (!called_before(earlier, later)) return false;
    const bool host_waited = a.operation == wait || a.operation == poll || a.operation == finish ||
                             (a.operation == read && a.blocking);
    if (host_waited && a.thread == b.thread) return true;
    if (!is_command(a.operation)) return false;
    if (std::ranges::count(b.events, earlier) != 0)
      return is_command(b.operation) || b.operation == wait || b.operation == poll;
    if (a.queue != b.queue || (!is_command(b.operation) && b.operation != finish)) return false;
    const bool follows_queue =
        b.operation == finish ||
        ((b.operation == marker || b.operation == barrier) && b.events.empty());
    return !plan.queues[a.queue].out_of_order || a.operation == barrier || follows_queue;
  }

  // The plan cannot know this, because threads may reach a shared queue in either order.
  bool was_ordered(std::size_t step, std::size_t event) const {
    std::vector<std::size_t> behind{event};
    for (std::size_t i = 0; i < behind.size(); ++i) {
      for (std::size_t other = 0; other < plan.steps.size(); ++other) {
        if (std::ranges::count(behind, other) == 0 && follows(other, behind[i]))
          behind.push_back(other);
      }
    }
    return std::ranges::count(behind, step) != 0;
  }

  [[noreturn]] void report(const char* what, std::size_t first, std::size_t second) const {
    fail(std::string(what) + ":\n  " + describe(plan, first) + "\n  " + describe(plan, second));
  }

  void check_pair(std::size_t first, std::size_t second) const {
    if (history.places[second] != 0 && history.places[second] < history.places[first] &&
        ahead_on_in_order_queue(first, second))
      report("an in-order queue ran the second of these first", first, second);

    const Interval& callback = history.callbacks[first];
    if (plan.expect > Expect::promises_after_flush || callback.end == 0) return;
    if (history.callbacks[second].end != 0 && must_be_delivered_before(first, second) &&
        !precedes(callback, history.callbacks[second]))
      report("promise 4: the second callback began before the first had returned", first, second);
    if (called_before(first, second) && waits_for(second, plan.steps[first].events[0]) &&
        history.calls[second].end < callback.end)
      report("promise 8: the wait returned before the callback had", first, second);
  }
};

}  // namespace

void check_history(const Plan& plan, const History& history) {
  const Checker checker{plan, history};
  for (std::size_t first = 0; first < plan.steps.size(); ++first) {
    for (std::size_t second = 0; second < plan.steps.size(); ++second)
      checker.check_pair(first, second);
  }
  if (plan.dropped && checker.was_ordered(plan.dropped->first, plan.dropped->second))
    std::cerr << kOrderedAnywayLine << '\n';
}

}  // namespace clpulse::differential
