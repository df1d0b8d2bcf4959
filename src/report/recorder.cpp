#include "report/recorder.hpp"

#include <algorithm>
#include <bit>

#include "common/names.hpp"
#include "core/enqueue.hpp"
#include "core/lifecycle.hpp"
#include "core/model.hpp"
#include "report/builds.hpp"
#include "report/call_times.hpp"
#include "report/command_times.hpp"
#include "report/followers.hpp"
#include "report/host_calls.hpp"
#include "report/journal_writer.hpp"
#include "report/launches.hpp"
#include "report/queue_history.hpp"
#include "report/ranges.hpp"
#include "report/transfers.hpp"

namespace clpulse::report {
namespace {

// A command's row, but for its times.
struct Row final : core::Note {
  Command command;
  bool has_arrows = false;
  bool blocked = false;
  // For the commands that wait for it.
  std::atomic<Nanoseconds> unblocked = 0;
  std::atomic<Nanoseconds> ended = 0;

  std::uint64_t arrow_id() const { return has_arrows ? std::bit_cast<std::uintptr_t>(this) : 0; }

  ~Row() override {
    if (has_arrows) post_release(arrow_id());
  }

  // One thread makes rows and another frees them, which is malloc's worst case.
  struct Pool : Guarded<poller::Slabs> {};
  static void* operator new(std::size_t bytes) {
    return os::per_process<Pool>().lock()->allocate(bytes);
  }
  static void operator delete(void* row) {
    os::per_process<Pool>().lock()->deallocate(row, sizeof(Row));
  }
};
static_assert(sizeof(Row) <= poller::Slabs::kLargest);

void describe(Command& command, core::Queue* queue, const EnqueueCall& call, cl_int error) {
  const Operands operands = call.operands();
  const Transfer transfer = transfer_of(call.type, operands, error == CL_SUCCESS);
  command.kind = command_name(call.type);
  command.global = sizes_of(operands.dimensions, operands.global_size);
  command.local = sizes_of(operands.dimensions, operands.local_size);
  command.bytes = transfer.bytes;
  command.phase = transfer.phase;
  command.blocking = call.asked.blocking != CL_FALSE;
  std::tie(command.range, command.range_number) = current_range();
  if (queue != nullptr) {
    const LabelledDevice& device = label_of(*queue->device);
    command.device = &device.label;
    command.zero_copy =
        transfer.bytes != 0 && device.shares_host_memory && may_copy_nothing(call.type);
    command.queue = queue->number;
  }
  if (error != CL_INVALID_KERNEL) identify_launch(command, call.kernel, error == CL_SUCCESS);
}

// A driver compiles a kernel for its first launch either inside the enqueue call, or between taking
// the command and starting it. Time in which other work held it up does not count.
Nanoseconds compile_wait_of(const Command& command, const core::Details& details, bool blocked,
                            Nanoseconds busy_until) {
  const Nanoseconds call_end = std::min(nanoseconds(details.returned), command.started);
  Nanoseconds wait = call_end - nanoseconds(details.enqueued);
  if (!blocked && command.source < TimeSource::host) {
    wait += std::max<Nanoseconds>(
        command.started - std::max({command.submitted, busy_until, call_end}), 0);
  }
  return wait >= kLeastCompileWait ? wait : 0;
}

class Recorder final : public core::Observer {
 public:
  explicit Recorder(Options options) : options_(std::move(options)) {}

  void start(cl_icd_dispatch& table) override {
    hook_host_calls(table);
    hook_builds(table);
    if (options_.summary) time_calls(table);
    hook_launches(table);
    open_reports(options_);
  }

  void enqueuing(core::Enqueue& /*request*/) override { wait_if_behind(); }

  void enqueued(core::Command& command, core::Enqueue& request) override {
    const EnqueueCall& call = request.call;
    Row& row = add_row(command, call.asked.event != nullptr);
    describe(row.command, &command.queue(), call, CL_SUCCESS);
    row.command.queued = row.command.ready.enqueued = nanoseconds(command.details()->enqueued);
    row.command.status = CL_QUEUED;
    row.blocked = command.queue().blockers.any();
    if (!is_marker(call.type))
      row.command.waited = std::exchange(history_of(command.queue())->waited, 0);
    count_enqueue();
  }

  void rejected(core::Queue* queue, const EnqueueCall& call, cl_int error) override {
    Command command{.queued = nanoseconds(steady_now()), .status = error};
    describe(command, queue, call, error);
    post(command);
  }

  void ended(core::Command& ended, const core::Ending& ending) override try {
    Row& row = *row_of(ended);
    Command command = row.command;
    command.status = ending.status;
    if (ending.times) {
      on_hosts_clock(ending, command.ready).copy_to(command);
      command.source = ending.times->source;
      const Nanoseconds busy_until = note_busy(*ended.queue().device, command.ended);
      if (command.first_launch) {
        command.compile_wait = compile_wait_of(command, *ended.details(), row.blocked, busy_until);
      }
      explain_start(command, ended, ending.dependencies);
      row.unblocked.store(command.ready.unblocked, std::memory_order_relaxed);
      row.ended.store(command.ended, std::memory_order_relaxed);
    }
    std::vector<std::uint64_t> waits_for;
    for (const core::CommandRef& listed : ending.dependencies) {
      const Row* other = row_of(*listed);
      if (other != nullptr && other->has_arrows) waits_for.push_back(other->arrow_id());
    }
    post(command, {row.arrow_id(), waits_for});
    if (command.first_launch) core::renew_exit_handler();
  } catch (const std::bad_alloc&) {
    warn_of_lost_row();
  }

  void followers_ended(core::Queue& queue, std::span<const core::Follower> launches,
                       std::span<const core::Ending> endings) override {
    post_followers(queue, slot, launches, endings);
  }

  void follower_recorded(core::Command& command, const core::Follower& launch) override {
    add_row(command, false).command = command_of(command.queue(), launch);
  }

  void user_event_created(core::Command& event) override { add_row(event, true); }

  void setting_user_event(core::Command& event, cl_int /*status*/) override {
    if (Row* row = row_of(event)) row->unblocked = nanoseconds(steady_now());
  }

  // The arrows to the commands that waited for a user event start at this call.
  void user_event_set(core::Command& event, Instant began) override {
    if (const Row* row = row_of(event); row != nullptr && tracing())
      post(span_since(began, Activity::user_event, "clSetUserEventStatus"), {row->arrow_id()});
  }

  void flushed(core::Queue& queue) override { history_of(queue)->add_flush(queue.newest); }

  void waited(const core::Wait& wait) override {
    record_ends_if_affordable();
    const HostSpan span = span_since(wait.began, Activity::wait, wait.name);
    count_as_waiting(span.ended - span.started);
    if (tracing()) post(span);
    if (wait.whole_queue != nullptr) note_wait(*wait.whole_queue, span.ended);
    for (const core::CommandRef& command : wait.commands) {
      if (command->position == command->queue().newest) note_wait(command->queue(), span.ended);
    }
  }

  void around_callback(core::Command& /*command*/, const core::Callback& /*callback*/,
                       FunctionRef<void()> run) override {
    const Instant started = steady_now();
    run();
    post(span_since(started, Activity::callback, "callback"));
  }

  // Unfinished commands get rows as they were last seen.
  void close() override {
    std::vector<Command> unfinished;
    core::Locked state = core::lock();
    for (const poller::Track::Entry& entry : state->ledger.active) {
      core::for_each_pending(
          state, static_cast<core::Queue&>(entry.track), [&](core::Command& command) {
            const core::Details* details = command.details();
            if (details == nullptr || !details->announced || details->ended()) return;
            unfinished.emplace_back(row_of(command)->command).status = command.status;
            for (const core::Follower& launch : details->followers)
              unfinished.push_back(command_of(command.queue(), launch));
          });
    }
    state.unlock();
    for (const Command& command : unfinished) post(command);
    end_open_ranges();
    close_reports();
  }

 private:
  bool tracing() const { return !options_.trace.empty(); }

  Row* row_of(const core::Command& command) const {
    const core::Details* details = command.details();
    return details != nullptr ? static_cast<Row*>(details->notes[slot].get()) : nullptr;
  }

  Row& add_row(core::Command& command, bool can_be_waited_for) const {
    command.details()->notes[slot] = std::make_unique<Row>();
    Row& row = *row_of(command);
    row.has_arrows = can_be_waited_for && tracing();
    return row;
  }

  QueueHistory::Access history_of(const core::Queue& queue) const { return {queue, slot}; }

  void explain_start(Command& command, const core::Command& record,
                     std::span<const core::CommandRef> dependencies) const {
    const core::Queue& queue = record.queue();
    const auto history = history_of(queue);
    Readiness& ready = command.ready;
    ready.unblocked = history->inherited.unblocked;
    ready.dependencies_ended = history->inherited.dependencies_ended;
    for (const core::CommandRef& listed : dependencies) {
      const Row* other = row_of(*listed);
      if (other != nullptr) ready.unblocked = std::max(ready.unblocked, other->unblocked.load());
      if (other == nullptr || other->command.device == nullptr || &listed->queue() == &queue)
        continue;
      // If its end has yet to be seen, the driver's submission of this one stands for it.
      const Nanoseconds ended = other->ended;
      ready.dependencies_ended =
          std::max(ready.dependencies_ended, ended != 0 ? ended : command.submitted);
    }
    if (queue.ordered || record.details()->type == CL_COMMAND_BARRIER) history->inherited = ready;
    ready.flushed = history->take_flush_of(record.position, queue.ordered);
    if (command.blocking) ready.flushed = 0;
    drop_idle_causes(ready, command.started);
  }

  // The next launch is to note the wait, and so needs a record.
  void note_wait(const core::Queue& queue, Nanoseconds ended) const {
    history_of(queue)->waited = ended;
    queue.series_last.store(core::Position::none, std::memory_order_relaxed);
  }

  // Ends are otherwise seen a few milliseconds late, and a program that crashes just after a wait
  // would lose its last rows. It takes two switches of thread, so the time for it is rationed.
  void record_ends_if_affordable() {
    constexpr Duration kAllowance = std::chrono::milliseconds(5);
    constexpr int kTimePerCost = 500;
    const Instant began = steady_now();
    const Instant paid_until = std::max(paid_until_.load(std::memory_order_relaxed), began);
    if (paid_until > began + kAllowance * kTimePerCost) return;
    record_ended_commands();
    paid_until_.store(paid_until + (steady_now() - began) * kTimePerCost,
                      std::memory_order_relaxed);
  }

  const Options options_;
  std::atomic<Instant> paid_until_;
};

}  // namespace

core::Observer* make_recorder() {
  Options options = Options::from_environment();
  return options.any() ? new Recorder(std::move(options)) : nullptr;
}

}  // namespace clpulse::report
