#include <algorithm>
#include <random>
#include <utility>

#include "differential/program.hpp"

namespace clpulse::differential {
namespace {

class Generator {
 public:
  explicit Generator(std::uint64_t seed) : random_(seed) {}

  Program run() {
    program_.threads = 1 + below(4);
    program_.flushes = percent(70);
    program_.queues.resize(1 + below(4));
    for (QueueKind& queue : program_.queues) queue = {percent(35), percent(40), percent(25)};
    program_.arrays.resize(2 + below(5));
    for (Storage& storage : program_.arrays) storage = static_cast<Storage>(below(4));
    // A failure leaves the rest of its queue's results open, so it mostly gets a queue of its own.
    ordinary_queues_ = program_.queues.size();
    if (percent(35)) program_.queues.push_back({percent(35), percent(40), false});
    private_queues_ = percent(30);
    choose_operations();

    // The plan needs room to set the user events that are left.
    const std::size_t length = 10 + below(kMaxSteps - 30);
    while (program_.steps.size() < length) add(operations_[below(operations_.size())]);
    return std::move(program_);
  }

 private:
  // The standard distributions differ between libraries, and a seed must mean one program.
  std::size_t below(std::size_t limit) { return random_() % limit; }
  bool percent(std::size_t chance) { return below(100) < chance; }

  // Each program lacks some operations, which makes it dense in the others.
  void choose_operations() {
    using enum Operation;
    const std::pair<Operation, std::size_t> weights[] = {{kernel, 10},
                                                         {command_buffer, 2},
                                                         {record_order, 8},
                                                         {fill, 1},
                                                         {copy, 3},
                                                         {write, 2},
                                                         {read, 6},
                                                         {map, 2},
                                                         {marker, 4},
                                                         {barrier, 4},
                                                         {create_user_event, 3},
                                                         {set_callback, 12},
                                                         {release_event, 4},
                                                         {release_queue, 1},
                                                         {flush, 2},
                                                         {finish, 2},
                                                         {wait, 3},
                                                         {poll, 1},
                                                         {release_during_read, 1}};
    for (const auto& [operation, weight] : weights) {
      if (operation == kernel || percent(75))
        operations_.insert(operations_.end(), weight, operation);
    }
  }

  std::size_t recent_event() {
    return events_[events_.size() - 1 - below(std::min<std::size_t>(events_.size(), 6))];
  }

  Step random_step(Operation operation) {
    Step step{.operation = operation, .thread = below(program_.threads)};
    step.queue = (private_queues_ ? step.thread : below(ordinary_queues_)) % ordinary_queues_;
    step.array = below(program_.arrays.size());
    step.source = below(program_.arrays.size());
    step.value = static_cast<cl_uint>(percent(15) ? 5000 + below(40000) : 1 + below(kQuickKernel));
    step.blocking = percent(35);
    step.has_event = percent(50);
    step.opencl_1_1 = percent(20);
    return step;
  }

  std::size_t append(const Step& step) {
    const std::size_t number = program_.steps.size();
    if (is_command(step.operation) || step.operation == Operation::create_user_event)
      events_.push_back(number);
    program_.steps.push_back(step);
    return number;
  }

  void add_callback(std::size_t event) {
    Step step = random_step(Operation::set_callback);
    if (percent(60)) step.thread = program_.steps[event].thread;
    step.events = {event};
    step.status = percent(70) ? CL_COMPLETE : percent(50) ? CL_RUNNING : CL_SUBMITTED;
    if (step.status == CL_COMPLETE) step.action = static_cast<Action>(below(4));
    append(step);
  }

  void add_user_event() {
    if (unset_.size() == 3) return;
    Step create = random_step(Operation::create_user_event);
    const bool fails = program_.queues.size() > ordinary_queues_ && percent(60);
    if (fails) create.status = -1 - static_cast<cl_int>(below(100));
    const std::size_t user_event = append(create);
    unset_.push_back(user_event);
    if (percent(30)) add_callback(user_event);

    const std::size_t queue = fails && percent(75) ? ordinary_queues_ : create.queue;
    std::size_t awaited = user_event;
    for (std::size_t left = 1 + below(3); left != 0; --left) {
      constexpr std::array kWaiters{Operation::kernel, Operation::record_order, Operation::read,
                                    Operation::marker, Operation::barrier};
      Step step = random_step(kWaiters[below(kWaiters.size())]);
      step.queue = queue;
      if (awaited == user_event || percent(50)) step.events = {awaited};
      awaited = append(step);
      if (percent(50)) add_callback(awaited);
    }
  }

  void set_a_user_event() {
    std::swap(unset_[below(unset_.size())], unset_.back());
    Step step = random_step(Operation::set_user_event);
    step.events = {unset_.back()};
    unset_.pop_back();
    append(step);
  }

  void add(Operation operation) {
    using enum Operation;
    if (!unset_.empty() && percent(20)) return set_a_user_event();
    if (operation == create_user_event) return add_user_event();
    const bool needs_event = operation == set_callback || operation == release_event ||
                             operation == wait || operation == poll;
    if (needs_event && events_.empty()) return;
    if (operation == set_callback) return add_callback(recent_event());

    Step step = random_step(operation);
    if (needs_event) step.events = {recent_event()};
    if (is_command(operation) || operation == wait) {
      while (!events_.empty() && percent(30)) step.events.push_back(recent_event());
    }
    if (operation == finish || operation == release_queue)
      step.queue = below(program_.queues.size());
    const std::size_t number = append(step);
    if (is_command(operation) && percent(25)) add_callback(number);
  }

  std::mt19937_64 random_;
  Program program_;
  std::size_t ordinary_queues_ = 0;
  bool private_queues_ = false;
  std::vector<Operation> operations_;
  std::vector<std::size_t> events_;
  std::vector<std::size_t> unset_;
};

}  // namespace

Program generate(std::uint64_t seed) { return Generator(seed).run(); }

}  // namespace clpulse::differential
