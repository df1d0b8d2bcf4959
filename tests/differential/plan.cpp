// The steps are considered in their order, which would be a valid run on one thread. On several,
// a step waits for just the earlier steps that it needs, and the rest race. Two rules keep that
// sound:
//
// - Commands that touch one array are ordered, by whatever already orders them or else by an event.
// - A command that depends on a user event is not enqueued until every step has returned that comes
//   before both it and the setting of that event. So no step is ever stuck behind a later one.

#include "differential/plan.hpp"

#include <algorithm>

namespace clpulse::differential {
namespace {

bool touches_array(Operation operation) {
  return is_command(operation) && operation != Operation::record_order &&
         operation != Operation::marker && operation != Operation::barrier;
}

bool is_buffer(Storage storage) {
  return storage == Storage::buffer || storage == Storage::sub_buffer;
}

StepSet all_before(std::size_t step) { return ~StepSet() >> (kMaxSteps - step); }

class Planner {
 public:
  Planner(const Program& program, const Features& features, Expect expect)
      : features_(features),
        flushes_(program.flushes || expect != Expect::promises),
        plan_{.expect = expect,
              .checks_failed_status = has(Feature::failed_status),
              .threads = has(Feature::threads) ? program.threads : 1,
              .queues = program.queues,
              .arrays = program.arrays},
        queues_(program.queues.size()),
        open_uses_(program.arrays.size()),
        of_thread_(plan_.threads) {
    for (QueueKind& queue : plan_.queues) {
      queue.out_of_order = queue.out_of_order && has(Feature::out_of_order) &&
                           (plan_.threads == 1 || has(Feature::out_of_order_with_threads));
      queue.from_extension = queue.from_extension && has(Feature::queue_extension);
    }
    for (Storage& storage : plan_.arrays) {
      if (storage == Storage::usm && !has(Feature::usm)) storage = Storage::buffer;
      if (storage == Storage::svm && !has(Feature::svm)) storage = Storage::buffer;
      if (storage == Storage::sub_buffer && !has(Feature::sub_buffers)) storage = Storage::buffer;
      plan_.final_data.emplace_back(initial_data(plan_.final_data.size()));
    }
  }

  void add(const Step& wanted) {
    now_ = plan_.steps.size();
    step_ = {wanted};
    step_.thread %= plan_.threads;
    facts_[now_] = {};
    follow(of_thread_[step_.thread] | exclusive_);
    std::ranges::sort(step_.events);
    step_.events.erase(std::ranges::unique(step_.events).begin(), step_.events.end());
    std::erase_if(step_.events, [&](std::size_t event) { return !usable_[event]; });
    for (const std::size_t event : step_.events) follow_event(event);

    if (!try_step()) {
      plan_.steps.emplace_back();
      return;
    }
    for (const std::size_t event : step_.events) {
      plan_.steps[event].has_event = true;
      facts_[event].users.set(now_);
    }
    if (!flushes_) step_.flushes.clear();
    std::erase_if(step_.flushes, [&](std::size_t queue) { return queues_[queue].released_by; });
    planned_.set(now_);
    of_thread_[step_.thread].set(now_);
    plan_.steps.push_back(step_);
  }

  Plan finish() {
    for (const std::size_t event : members(unset_))
      add({.operation = Operation::set_user_event, .events = {event}});
    return std::move(plan_);
  }

 private:
  struct Facts {
    StepSet ended_at_return;  // Events that the host knows to have ended once the step returns.
    StepSet
        seen_at_return;  // More of them, from polls and special reads. Data does not rely on these.
    StepSet ended_at_start;  // Events that have certainly ended when the command starts.
    StepSet may_wait_for;    // Events that a driver may make it wait for.
    StepSet users;           // Steps that use its event.
    std::size_t set_by = 0;  // Of a user event.
  };

  struct QueueFacts {
    StepSet commands;
    StepSet may_wait_for;  // A driver may run any queue in order.
    std::optional<std::size_t> released_by;
    bool used_by_callbacks = false;
  };

  bool has(Feature feature) const { return features_.contains(feature); }
  QueueFacts& queue() { return queues_[step_.queue]; }
  bool in_order() const { return !plan_.queues[step_.queue].out_of_order; }
  bool would_block_for_ever(const StepSet& awaited) const { return (awaited & unset_).any(); }

  StepSet listed() const {
    StepSet events;
    for (const std::size_t event : step_.events) events.set(event);
    return events;
  }

  void follow(const StepSet& steps) {
    for (const std::size_t earlier : members(steps & planned_ & ~step_.after)) {
      step_.after |= plan_.steps[earlier].after;
      step_.after.set(earlier);
      facts_[now_].ended_at_return |= facts_[earlier].ended_at_return;
      facts_[now_].seen_at_return |= facts_[earlier].seen_at_return;
    }
  }

  void follow_event(std::size_t event) {
    follow(StepSet().set(event));
    if (user_events_[event]) return;
    if (const auto release = queues_[plan_.steps[event].queue].released_by)
      follow(StepSet().set(*release));
  }

  void flush_queues_of_events() {
    for (const std::size_t event : members(listed() & ~user_events_))
      step_.flushes.insert(plan_.steps[event].queue);
  }

  // A command that fails need not wait for its other dependencies, so its end implies nothing.
  StepSet with_predecessors(const StepSet& events) const {
    StepSet all = events;
    for (const std::size_t event : members(events & ~may_fail_))
      all |= facts_[event].ended_at_start;
    return all;
  }

  StepSet with_possible_dependencies(const StepSet& events) const {
    StepSet all = events;
    for (const std::size_t event : members(events)) all |= facts_[event].may_wait_for;
    return all;
  }

  bool waits_for_whole_queue() const {
    return step_.events.empty() &&
           (step_.operation == Operation::marker || step_.operation == Operation::barrier);
  }

  StepSet ended_at_start() {
    StepSet ahead = queue().commands & step_.after & ~overtaken_;
    if (!in_order() && !waits_for_whole_queue()) ahead &= barriers_;
    return with_predecessors(ahead | listed()) | facts_[now_].ended_at_return;
  }

  bool try_step() {
    using enum Operation;
    if (is_command(step_.operation)) return try_command();
    switch (step_.operation) {
      case create_user_event:
        return try_create_user_event();
      case set_user_event:
        return try_set_user_event();
      case set_callback:
        return try_set_callback();
      case release_event:
        return !step_.events.empty() && try_release_event();
      case release_queue:
        return try_release_queue();
      case flush:
        return !queue().released_by;
      case finish:
        return try_finish();
      case wait:
      case poll:
        return try_wait();
      case release_during_read:
        return try_release_during_read();
      default:
        return false;
    }
  }

  // Replaces what this device or this kind of memory cannot do with something that it can.
  void adapt_command() {
    using enum Operation;
    Operation& operation = step_.operation;
    const Storage storage = plan_.arrays[step_.array];
    const Storage source = plan_.arrays[step_.source];
    const bool can_copy = step_.source != step_.array &&
                          (source == storage || (is_buffer(source) && is_buffer(storage)));
    const bool can_record = has(Feature::command_buffers) && is_buffer(storage) && in_order();
    if ((operation == copy && !can_copy) || (operation == command_buffer && !can_record) ||
        (operation == map && storage == Storage::usm) || (operation == record_order && !in_order()))
      operation = kernel;
    if (operation == fill && !has(Feature::opencl_1_2)) operation = write;
    if (!has(Feature::slow_kernels)) step_.value = 1 + step_.value % kQuickKernel;
    if (operation != read && operation != write && operation != map) step_.blocking = false;
    step_.opencl_1_1 = step_.opencl_1_1 && has(Feature::opencl_1_1_markers);
    if (operation != marker && operation != barrier) {
      step_.opencl_1_1 = false;
    } else if (step_.opencl_1_1 || !has(Feature::opencl_1_2)) {
      step_.opencl_1_1 = true;
      step_.events.clear();
      step_.has_event = operation == marker;
    }
    if (!has(Feature::waiting_for_user_events))
      std::erase_if(step_.events, [&](std::size_t event) { return user_events_[event]; });
  }

  std::vector<std::size_t> arrays_used() const {
    if (step_.operation == Operation::copy) return {step_.array, step_.source};
    if (touches_array(step_.operation)) return {step_.array};
    return {};
  }

  bool order_after(std::size_t use) {
    follow_event(use);
    if (ended_at_start()[use] || listed()[use]) return true;
    step_.events.push_back(use);
    return usable_[use];
  }

  bool failure_is_allowed(const StepSet& may_wait_for) {
    const Operation operation = step_.operation;
    if (operation == Operation::map || operation == Operation::command_buffer ||
        operation == Operation::record_order || queue().used_by_callbacks)
      return false;
    if (!in_order() && !has(Feature::out_of_order_failures)) return false;
    const StepSet failing = may_wait_for & may_fail_;
    if (!has(Feature::enqueue_after_failure) && (failing & user_events_ & ~unset_).any())
      return false;
    const StepSet may_end = may_wait_for & ~never_run_ & ~facts_[now_].ended_at_return;
    if (!has(Feature::failure_beside_other_dependency) && may_end.any()) return false;
    const StepSet ahead = queue().commands & may_fail_;
    const std::size_t failing_dependencies =
        (listed() & may_fail_).count() + (in_order() ? std::size_t{ahead.any()} : ahead.count());
    return has(Feature::two_failing_dependencies) || failing_dependencies < 2;
  }

  void note_failure() {
    const StepSet causes = listed() & never_run_;
    const bool certain = (causes & user_events_).any() ||
                         (has(Feature::indirect_failure) && (causes & must_fail_).any());
    step_.outcome = certain ? Outcome::fails : Outcome::either;
    may_fail_.set(now_);
    must_fail_[now_] = certain;
    const bool behind_unset = in_order() && has(Feature::order_behind_user_events) &&
                              (queue().may_wait_for & unset_ & may_fail_).any();
    never_run_[now_] = causes.any() || behind_unset;
  }

  // Nothing on the queue may race with it, or it might replace a barrier that is still relied on.
  void replace_earlier_barriers() {
    follow(queue().commands & (step_.events.empty() ? barriers_ : ~StepSet()));
    if (!step_.events.empty()) barriers_ &= ~queue().commands;
  }

  void compute_data() {
    using enum Operation;
    std::optional<Words>& data = plan_.final_data[step_.array];
    const Operation operation = step_.operation;
    if (may_fail_[now_]) {
      for (const std::size_t array : arrays_used()) {
        plan_.final_data[array].reset();
        unordered_arrays_.insert(array);
      }
      return;
    }
    if (operation == read || operation == map) step_.data = data;
    if (data && (operation == kernel || operation == command_buffer || operation == map))
      data = mixed(*data, step_.value);
    // Behind a failed command, the one before it may still be running.
    if (unordered_arrays_.contains(step_.array)) return;
    if (operation == fill) data.emplace().fill(step_.value);
    if (operation == write) data = words_from(step_.value);
    if (operation == copy) data = plan_.final_data[step_.source];
  }

  bool writes(const Step& step, std::size_t array) const {
    return step.array == array && step.operation != Operation::read;
  }

  void find_needed_dependencies() {
    for (const std::size_t array : arrays_used()) {
      if (open_uses_[array].none()) continue;
      const std::size_t last = members(open_uses_[array]).back();
      if (!listed()[last] || may_fail_[last] ||
          !(writes(step_, array) || writes(plan_.steps[last], array)))
        continue;
      const std::vector<std::size_t> all = step_.events;
      std::erase(step_.events, last);
      if (!(ended_at_start() | facts_[now_].seen_at_return)[last])
        plan_.needed_dependencies.emplace_back(now_, last);
      step_.events = all;
    }
  }

  bool try_command() {
    if (queue().released_by) return false;
    adapt_command();
    for (const std::size_t array : arrays_used()) {
      for (const std::size_t use : members(open_uses_[array])) {
        if (!order_after(use)) return false;
      }
    }
    const StepSet may_wait_for = with_possible_dependencies(listed()) | queue().may_wait_for;
    const bool held = would_block_for_ever(may_wait_for);
    const bool may_fail = (may_wait_for & may_fail_).any();
    const bool overtaking = !has(Feature::order_behind_user_events);
    if (held && step_.operation == Operation::map) return false;
    if (held && overtaking && step_.operation == Operation::record_order) return false;
    if (held) step_.blocking = false;
    for (const std::size_t event : members(may_wait_for & user_events_))
      follow(all_before(held || may_fail || overtaking ? now_ : facts_[event].set_by));
    if (may_fail && !failure_is_allowed(may_wait_for)) return false;

    may_fail ? note_failure() : find_needed_dependencies();
    if (step_.operation == Operation::barrier && !in_order() &&
        !has(Feature::order_across_barriers))
      replace_earlier_barriers();
    flush_queues_of_events();
    step_.flushes.erase(step_.queue);
    Facts& facts = facts_[now_];
    facts.ended_at_start = ended_at_start();
    facts.may_wait_for = may_wait_for;
    // A bare driver's blocking write may return as soon as it has copied the data.
    const bool waited =
        step_.operation == Operation::read ||
        (step_.operation == Operation::write && plan_.expect != Expect::specification);
    if (step_.blocking && waited) facts.ended_at_return |= with_predecessors(StepSet().set(now_));
    if (step_.operation == Operation::map) facts.ended_at_return |= facts.ended_at_start;
    overtaken_[now_] = step_.may_be_overtaken = held && overtaking;
    barriers_[now_] = step_.operation == Operation::barrier;
    usable_[now_] = !(barriers_[now_] && step_.opencl_1_1);
    queue().commands.set(now_);
    queue().may_wait_for = StepSet(may_wait_for).set(now_);
    for (const std::size_t array : arrays_used()) {
      if (!may_fail) open_uses_[array].reset();
      open_uses_[array].set(now_);
    }
    compute_data();
    return true;
  }

  bool try_create_user_event() {
    if (now_ + unset_.count() + 2 > kMaxSteps || unset_.count() == 8) return false;
    if (!has(Feature::failures)) step_.status = CL_COMPLETE;
    step_.has_event = true;
    user_events_[now_] = unset_[now_] = usable_[now_] = true;
    may_fail_[now_] = must_fail_[now_] = never_run_[now_] = step_.status < 0;
    if (step_.status < 0) step_.outcome = Outcome::fails;
    return true;
  }

  bool try_set_user_event() {
    if (step_.events.empty()) return false;
    const std::size_t event = step_.events[0];
    step_.status = plan_.steps[event].status;
    // Which commands it finds enqueued decides which of them fail.
    if (step_.status < 0) follow(all_before(now_));
    unset_.reset(event);
    facts_[event].set_by = now_;
    // What has ended by now comes before all that this user event holds.
    std::erase_if(plan_.needed_dependencies, [&](const auto& needed) {
      return facts_[needed.first].may_wait_for[event] &&
             (facts_[now_].ended_at_return | facts_[now_].seen_at_return)[needed.second];
    });
    return true;
  }

  bool try_set_callback() {
    if (step_.events.empty() || !has(Feature::callbacks)) return false;
    const std::size_t event = step_.events[0];
    if (may_fail_[event] && !has(Feature::callbacks_on_failure)) return false;
    if (!has(Feature::callbacks_before_completion) ||
        (user_events_[event] && !has(Feature::user_event_callbacks_before_completion)))
      step_.status = CL_COMPLETE;
    if (step_.status == CL_COMPLETE) has_completion_callback_.set(event);
    if (step_.action == Action::release_event &&
        !(has(Feature::callbacks_that_release) && try_release_event()))
      step_.action = Action::nothing;
    if (step_.action == Action::enqueue) {
      if (!has(Feature::callbacks_that_enqueue) || queue().released_by ||
          (queue().commands & may_fail_).any()) {
        step_.action = Action::nothing;
      } else {
        queue().used_by_callbacks = true;
      }
    }
    flush_queues_of_events();
    return true;
  }

  // The program must have some way to see each command end before it frees the memory.
  bool try_release_event() {
    const std::size_t event = step_.events[0];
    if (unset_[event]) return false;
    if (!user_events_[event] && queues_[plan_.steps[event].queue].released_by &&
        !has_completion_callback_[event])
      return false;
    follow(facts_[event].users);
    usable_.reset(event);
    return true;
  }

  bool try_release_queue() {
    // The specification forbids releasing anything but events while a user event holds a command.
    const auto is_held = [&](const QueueFacts& any) {
      return would_block_for_ever(any.may_wait_for);
    };
    if (!has(Feature::early_queue_release) || queue().released_by || queue().used_by_callbacks ||
        std::ranges::any_of(queues_, is_held))
      return false;
    follow(all_before(now_));
    StepSet unseen = queue().commands & ~facts_[now_].ended_at_return;
    StepSet kept;
    for (std::size_t command = now_; command-- != 0;) {
      if (!unseen[command]) continue;
      if (!usable_[command] && !has_completion_callback_[command]) return false;
      kept.set(command);
      unseen &= ~with_predecessors(kept);
    }
    for (const std::size_t command : members(kept)) plan_.steps[command].has_event = true;
    queue().released_by = now_;
    return true;
  }

  bool try_finish() {
    if (queue().released_by || would_block_for_ever(queue().may_wait_for)) return false;
    facts_[now_].ended_at_return |= with_predecessors(queue().commands & step_.after);
    return true;
  }

  bool try_wait() {
    if (step_.events.empty() || would_block_for_ever(with_possible_dependencies(listed())))
      return false;
    // A poll neither flushes nor synchronizes, and no promise says that the layer flushes for one.
    if (step_.operation == Operation::poll && !flushes_) return false;
    if (step_.operation == Operation::poll) flush_queues_of_events();
    Facts& facts = facts_[now_];
    if (step_.operation == Operation::wait) facts.ended_at_return |= with_predecessors(listed());
    facts.seen_at_return |= with_predecessors(StepSet().set(step_.events[0]));
    return true;
  }

  bool try_release_during_read() {
    for (const Feature needed :
         {Feature::release_during_read, Feature::threads, Feature::waiting_for_user_events,
          Feature::callbacks, Feature::callbacks_that_release}) {
      if (!has(needed)) return false;
    }
    if (queue().released_by || (queue().may_wait_for & (unset_ | may_fail_)).any()) return false;
    // It has a user event of its own, which the two rules above do not see.
    follow(all_before(now_));
    facts_[now_].seen_at_return |=
        with_predecessors(queue().commands & (in_order() ? ~StepSet() : barriers_));
    if (!has(Feature::order_behind_user_events)) exclusive_.set(now_);
    return true;
  }

  const Features& features_;
  const bool flushes_;
  Plan plan_;
  std::size_t now_ = 0;
  PlannedStep step_;

  std::array<Facts, kMaxSteps> facts_{};
  std::vector<QueueFacts> queues_;
  // Of each array: the last use that cannot fail, and all since. One that may fail orders no
  // others, because it can end before they do, or be refused.
  std::vector<StepSet> open_uses_;
  std::set<std::size_t> unordered_arrays_;
  std::vector<StepSet> of_thread_;
  StepSet planned_;
  StepSet exclusive_;  // No later step may overlap these.
  StepSet usable_;     // Events that the program can have, and has not released.
  StepSet user_events_;
  StepSet unset_;
  StepSet barriers_;
  StepSet overtaken_;
  StepSet has_completion_callback_;
  StepSet may_fail_;
  StepSet never_run_;  // Of those, the ones that cannot end before the failure.
  StepSet must_fail_;
};

}  // namespace

Plan make_plan(const Program& program, const Features& features, Expect expect) {
  Planner planner(program, features, expect);
  for (const Step& step : program.steps) planner.add(step);
  return planner.finish();
}

}  // namespace clpulse::differential
