#include "check/checks.hpp"

#include <cstdio>
#include <cstdlib>
#include <stdexcept>

#include "check/argument_info.hpp"
#include "check/calls.hpp"
#include "check/failures.hpp"
#include "check/flushes.hpp"
#include "check/handle_queries.hpp"
#include "check/kernel_calls.hpp"
#include "check/memory_calls.hpp"
#include "check/races.hpp"
#include "common/names.hpp"
#include "core/model.hpp"
#include "os/message.hpp"
#include "os/report_file.hpp"
#include "os/variables.hpp"

namespace clpulse::check {
namespace {

int status_at_exit = 0;
decltype(cl_icd_dispatch::clBuildProgram) next_build = nullptr;
// Whether this thread is in a callback from clSetEventCallback.
thread_local bool in_callback = false;

void note_blocking_call(std::string_view name) {
  if (!in_callback || !options().finds(Kind::blocking)) return;
  const Actor call = ProgramCall::actor();
  add_finding({Kind::blocking, "call", call}, [&](Finding& finding) {
    finding.message = (name == "blocking transfer" ? "a " : "") + std::string(name) +
                      " blocked inside a callback";
    finding.parties = {call.party("blocks")};
    finding.fix = "go on from another callback, or hand the work to a thread of the program's";
  });
}

cl_int CL_API_CALL build_outside_callback(cl_program program, cl_uint count,
                                          const cl_device_id* devices, const char* flags,
                                          void(CL_CALLBACK* notify)(cl_program, void*),
                                          void* data) try {
  if (notify == nullptr) note_blocking_call("clBuildProgram");
  return next_build(program, count, devices, flags, notify, data);
} catch (const std::bad_alloc&) {
  return CL_OUT_OF_HOST_MEMORY;
}

void report_unreleased_events() {
  std::vector<Actor> makers;
  core::Locked state = core::lock();
  core::tables(state).commands.for_each([&](const core::Command& command) {
    const core::Details* details = command.details();
    const bool has_note =
        details != nullptr && (details->announced || details->type == CL_COMMAND_USER);
    if (has_note && !command.adopted && details->program_references != 0)
      makers.push_back(actor_of(command));
  });
  state.unlock();
  for (const Actor& maker : makers) {
    add_finding({Kind::leak, "event", maker}, [&](Finding& finding) {
      finding.message = "1 event of " + maker.what() + " never released";
      finding.plural = "events of " + maker.what() + " never released";
      finding.parties = {maker.party("made it")};
      finding.fix = "call clReleaseEvent, or ask for no event";
    });
  }
}

struct EnqueueNote : core::Note {
  std::unique_ptr<CommandNote> command = std::make_unique<CommandNote>();
  std::optional<CheckedEnqueue> memory;
};

struct WaitNote : core::Note {
  std::vector<OperationPtr> operations;
};

// Spans a callback, which may end its thread.
class RunningCallback {
 public:
  RunningCallback(const core::Command& command, const core::Callback& callback)
      : command_(command), was_in_callback_(std::exchange(in_callback, callback.from_opencl)) {
    if (options().tracks_handles()) note_callback(command.event, true);
    if (options().finds(Kind::flush)) note_delivery(command, true);
    try {
      if (options().finds(Kind::hang)) activity_.begin(Activity::Type::callback, actor_of(command));
    } catch (const std::bad_alloc&) {
      return;
    }
  }
  RunningCallback(const RunningCallback&) = delete;
  RunningCallback& operator=(const RunningCallback&) = delete;
  ~RunningCallback() {
    if (options().finds(Kind::flush)) note_delivery(command_, false);
    if (options().tracks_handles()) note_callback(command_.event, false);
    in_callback = was_in_callback_;
  }

 private:
  const core::Command& command_;
  const bool was_in_callback_;
  Activity activity_;
};

class Checks final : public core::Observer {
 public:
  explicit Checks(Options chosen) : options_(std::move(chosen)) { the_options = &options_; }

  void start(cl_icd_dispatch& table) override {
    options_.slot = slot;
    if (options_.enforces) on_exit([](int status, void*) { status_at_exit = status; }, nullptr);
    next_build = std::exchange(table.clBuildProgram, build_outside_callback);
    if (options_.tracks_memory()) {
      ask_for_argument_info(table);
      hook_memory_calls(table);
    }
    if (options_.tracks_handles()) {
      hook_kernel_calls(table);
      hook_handle_queries(table);
    }
    wrap_calls(table);
  }

  void enqueuing(core::Enqueue& request) override {
    request.notes.at(slot) = std::make_unique<EnqueueNote>();
    EnqueueNote& note = note_in(request);
    Actor& actor = note.command->actor;
    actor = {command_name(request.call.type), {}, request.queue.number, ProgramCall::actor().site};
    if (request.call.kernel != nullptr)
      actor.kernel =
          text_of(core::cl().clGetKernelInfo, request.call.kernel, CL_KERNEL_FUNCTION_NAME);
    note.command->was_blocked = request.blocked();
    count_command();
    note_other_activity();
    if (!options_.tracks_memory()) return;
    note.command->operation = note.memory.emplace(request, actor).operation();
    note.memory->prepare();
  }

  void enqueued(core::Command& command, core::Enqueue& request) override {
    EnqueueNote& note = note_in(request);
    note.command->was_blocked = note.command->was_blocked || command.queue().blockers.any();
    command.details()->notes.at(slot) = std::move(note.command);
    if (note.memory) note.memory->note_enqueued(command);
    if (options_.finds(Kind::flush)) note_enqueue(command, request.wait_list);
    if (options_.finds(Kind::hang)) wake_watchdog();
  }

  void enqueue_returned(core::Enqueue& request, cl_int error) override try {
    if (error == CL_SUCCESS && request.call.asked.event != nullptr && options_.tracks_handles()) {
      request.command ? note_created(one_handle(request.command->event)) : stop_blaming_handles();
    }
    if (auto& memory = note_in(request).memory) memory->finish(error);
  } catch (const std::bad_alloc&) {
    count_unchecked(Unchecked::forgotten_command);
  }

  void ended(core::Command& command, const core::Ending& ending) override try {
    note_progress();
    if (const OperationPtr& operation = note_of(command)->operation) {
      if (ending.status < 0) operation->is_void = true;
      operation->ended = true;
    }
    if (ending.status < 0) note_failure(command, ending.status, ending.dependency_failed);
  } catch (const std::bad_alloc&) {
    return;
  }

  void user_event_created(core::Command& event) override {
    auto note = std::make_unique<CommandNote>();
    note->actor = {command_name(CL_COMMAND_USER), {}, 0, ProgramCall::actor().site};
    const core::Locked state = core::lock();
    event.details()->notes.at(slot) = std::move(note);
  }

  void setting_user_event(core::Command& /*event*/, cl_int status) override {
    if (status >= 0) return;
    note_failing_user_event();
    if (options_.tracks_memory()) note_early_return();
  }

  void user_event_set(core::Command& /*event*/, Instant /*began*/) override {
    note_progress();
    if (options_.tracks_memory()) judge_unblocked();
  }

  void flushed(core::Queue& queue) override {
    if (options_.finds(Kind::flush)) note_flush(queue);
  }

  void waiting(const core::Wait& wait) override {
    note_blocking_call(wait.name);
    if (options_.tracks_memory() && wait.name == "clFinish") {
      auto note = std::make_unique<WaitNote>();
      note->operations = newest_operations(*wait.whole_queue);
      wait.notes.at(slot) = std::move(note);
    }
    if (options_.finds(Kind::flush)) note_wait(wait);
    if (ProgramCall* call = ProgramCall::current()) call->activity.set_wait(&wait);
  }

  // A blocking transfer's own command is retired after its verdict, with all that it waited for.
  void waited(const core::Wait& wait) override {
    if (ProgramCall* call = ProgramCall::current()) call->activity.set_wait(nullptr);
    if (!options_.tracks_memory()) return;
    if (const auto* note = static_cast<const WaitNote*>(wait.notes.at(slot).get()))
      retire_operations(note->operations, Delay::allowed);
    if (wait.name != "clWaitForEvents") return;
    const auto has_failed = [](const core::CommandRef& command) {
      const core::Locked state = core::lock();
      return command->status < 0;
    };
    if (wait.commands.size() > 1 && std::ranges::any_of(wait.commands, has_failed))
      note_early_return();
    for (const core::CommandRef& command : wait.commands) retire_command(*command, Delay::allowed);
  }

  cl_int polled(core::Command& command, cl_int status) override {
    if (status >= CL_COMPLETE && options_.finds(Kind::flush) && hides_status(command))
      status = CL_QUEUED;
    if (status <= CL_COMPLETE && options_.tracks_memory()) retire_command(command, Delay::allowed);
    note_poll(command, status);
    return status;
  }

  void end_revealed(core::Command& command) override {
    if (options_.tracks_memory()) retire_command(command, Delay::none);
  }

  void held_by_library(core::Command& command) override {
    if (options_.tracks_handles()) stop_counting(command.event);
  }

  bool takes_callback(core::Command& command, const core::Callback& callback) override {
    return options_.finds(Kind::flush) && hold_until_flushed(command, callback);
  }

  void around_callback(core::Command& command, const core::Callback& callback,
                       FunctionRef<void()> run) override {
    if (callback.trigger == CL_COMPLETE && options_.tracks_memory())
      retire_command(command, Delay::allowed);
    const RunningCallback running(command, callback);
    run();
  }

  void close() override {
    if (options_.finds(Kind::flush)) find_missing_flushes();
    if (options_.finds(Kind::leak)) report_unreleased_events();
    if (options_.finds(Kind::leak) && options_.strict) report_unreleased_objects();
    if (!close_findings() || report_file::tell(report_file::kCheckFailed) || status_at_exit != 0)
      return;
    std::fflush(nullptr);  // With no command to give the status, this process must.
    std::_Exit(EXIT_FAILURE);
  }

 private:
  EnqueueNote& note_in(core::Enqueue& request) const {
    return static_cast<EnqueueNote&>(*request.notes.at(slot));
  }

  Options options_;
};

Kinds kinds_from_variable() try {
  const std::string list = text_variable(kKindsVariable);
  return kinds_named(list.empty() ? kKindsOfRun : list);
} catch (const std::invalid_argument& error) {
  say(std::string("ignoring ") + kKindsVariable + ": " + error.what());
  return kinds_named(kKindsOfRun);
}

}  // namespace

core::Observer* make_checks() {
  Options chosen{.enforces = switch_variable(kCheckVariable),
                 .hang_after = seconds_variable("CLPULSE_HANG_AFTER", false)};
  if (!chosen.enforces && !chosen.hang_after) return nullptr;
  chosen.kinds = chosen.enforces ? kinds_from_variable() : kinds_named("hang,leak");
  if (!chosen.hang_after) chosen.kinds.reset(static_cast<std::size_t>(Kind::hang));
  if (!chosen.finds(Kind::hang)) chosen.hang_after.reset();
  if (chosen.enforces) {
    chosen.strict = switch_variable(kStrictVariable);
    chosen.findings_file = text_variable(report_file::kFindingsVariable);
  }
  return new Checks(std::move(chosen));
}

}  // namespace clpulse::check
