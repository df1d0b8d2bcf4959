#include "report/recorder.hpp"

#include <algorithm>

#include "common/names.hpp"
#include "core/enqueue.hpp"
#include "core/lifecycle.hpp"
#include "core/model.hpp"
#include "report/host_calls.hpp"
#include "report/launches.hpp"
#include "report/transfers.hpp"
#include "report/writer_thread.hpp"

namespace clpulse::report {
namespace {

// A command's row, but for its times.
struct Row : core::Note {
  Command command;
  Arrows arrows;
  bool blocked = false;
};

Sizes sizes_of(cl_uint dimensions, const std::size_t* given) {
  if (given == nullptr || dimensions == 0 || dimensions > std::tuple_size_v<Sizes>) return {};
  return {given[0], dimensions > 1 ? given[1] : 0, dimensions > 2 ? given[2] : 0};
}

void describe(Command& command, core::Queue* queue, const EnqueueCall& call, cl_int error) {
  const Operands operands = call.operands();
  const Transfer transfer = transfer_of(call.type, operands, error == CL_SUCCESS);
  command.kind = command_name(call.type);
  command.global = sizes_of(operands.dimensions, operands.global_size);
  command.local = sizes_of(operands.dimensions, operands.local_size);
  command.bytes = transfer.bytes;
  command.phase = transfer.phase;
  if (queue != nullptr) {
    command.device = &label_of(*queue->device).label;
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
    open_reports(options_);
  }

  void enqueuing(core::Enqueue& /*request*/) override { wait_if_behind(); }

  void enqueued(core::Command& command, core::Enqueue& request) override {
    const EnqueueCall& call = request.call;
    const std::span<const core::CommandRef> wait_list = request.wait_list;
    Row& row = add_row(command, call.asked.event != nullptr);
    describe(row.command, &command.queue(), call, CL_SUCCESS);
    row.command.queued = nanoseconds(command.details()->enqueued);
    row.command.status = CL_QUEUED;
    row.blocked = command.queue().blockers.any();
    for (const core::CommandRef& listed : tracing() ? wait_list : wait_list.first(0)) {
      const Row* other = row_of(*listed);
      if (other != nullptr && other->arrows.own != nullptr)
        row.arrows.waits_for.push_back(other->arrows.own);
    }
  }

  void rejected(core::Queue* queue, const EnqueueCall& call, cl_int error) override {
    Command command{.queued = nanoseconds(steady_now()), .status = error};
    describe(command, queue, call, error);
    post(command);
  }

  void ended(core::Command& ended, const core::Ending& ending) override {
    Row& row = *row_of(ended);
    Command command = row.command;
    command.status = ending.status;
    if (ending.times) {
      const auto on_host = [&](cl_ulong time) {
        return static_cast<Nanoseconds>(time) - ending.clock_offset;
      };
      command.queued = on_host(ending.times->queued);
      command.submitted = on_host(ending.times->submitted);
      command.started = on_host(ending.times->started);
      command.ended = on_host(ending.times->ended);
      command.source = ending.times->source;
      std::atomic<Nanoseconds>& device_busy = label_of(*ended.queue().device).busy_until;
      const Nanoseconds busy_until = device_busy.load(std::memory_order_relaxed);
      if (command.first_launch) {
        command.compile_wait = compile_wait_of(command, *ended.details(), row.blocked, busy_until);
      }
      device_busy.store(std::max(busy_until, command.ended), std::memory_order_relaxed);
    }
    post(command, {row.arrows.own, std::move(row.arrows.waits_for)});
    if (command.first_launch) core::renew_exit_handler();
  }

  void user_event_created(core::Command& event) override {
    if (tracing()) add_row(event, true);
  }

  // The arrows to the commands that waited for a user event start at this call.
  void user_event_set(core::Command& event, Instant began) override {
    if (const Row* row = row_of(event); row != nullptr && tracing()) {
      post_span(Activity::user_event, "clSetUserEventStatus", began, {row->arrows.own});
    }
  }

  void waited(const core::Wait& wait) override {
    if (tracing()) post_span(Activity::wait, wait.name, wait.began);
  }

  void around_callback(core::Command& /*command*/, const core::Callback& /*callback*/,
                       FunctionRef<void()> run) override {
    const Instant started = steady_now();
    run();
    post_span(Activity::callback, "callback", started);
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
          });
    }
    state.unlock();
    for (const Command& command : unfinished) post(command);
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
    if (can_be_waited_for && tracing()) row.arrows.own = std::make_shared<Anchor>();
    return row;
  }

  const Options options_;
};

}  // namespace

core::Observer* make_recorder() {
  Options options = Options::from_environment();
  return options.any() ? new Recorder(std::move(options)) : nullptr;
}

}  // namespace clpulse::report
