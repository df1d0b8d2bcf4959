#include "check/checks.hpp"

#include <cstdlib>

#include "check/findings.hpp"
#include "check/flushes.hpp"
#include "check/watchdog.hpp"
#include "core/model.hpp"
#include "os/variables.hpp"

namespace clpulse::check {
namespace {

int status_at_exit = 0;
decltype(cl_icd_dispatch::clBuildProgram) next_build = nullptr;

void note_blocking_call(std::string_view name) {
  if (in_callback) add_finding(std::string(name) + " blocked inside a callback");
}

cl_int CL_API_CALL build_program(cl_program program, cl_uint count, const cl_device_id* devices,
                                 const char* flags, void(CL_CALLBACK* notify)(cl_program, void*),
                                 void* data) try {
  if (notify == nullptr) note_blocking_call("clBuildProgram");
  return next_build(program, count, devices, flags, notify, data);
} catch (const std::bad_alloc&) {
  return CL_OUT_OF_HOST_MEMORY;
}

class Checks final : public core::Observer {
 public:
  void start(cl_icd_dispatch& table) override {
    options.slot = slot;
    if (!options.check) return;
    on_exit([](int status, void*) { status_at_exit = status; }, nullptr);
    next_build = std::exchange(table.clBuildProgram, build_program);
  }

  void enqueuing(core::Queue& queue) override {
    if (options.check) note_enqueue(queue);
  }

  void enqueued(core::Command& command, const EnqueueCall& call,
                std::span<const core::CommandRef> wait_list) override {
    auto note = std::make_unique<CommandNote>();
    if (call.kernel != nullptr) {
      note->kernel = text_of(core::cl().clGetKernelInfo, call.kernel, CL_KERNEL_FUNCTION_NAME);
    }
    command.details()->notes.at(slot) = std::move(note);
    if (options.check) note_wait_list(command, wait_list);
    if (options.hang_after) wake_watchdog();
  }

  void flushed(core::Queue& queue) override {
    if (options.check) note_flush(queue);
  }

  void waiting(const core::Wait& wait) override {
    if (!options.check) return;
    note_blocking_call(wait.name == "blocking transfer" ? "a blocking transfer" : wait.name);
    note_wait(wait);
  }

  bool takes_callback(core::Command& command, const core::Callback& callback) override {
    return options.check && hold_until_flushed(command, callback);
  }

  void around_callback(core::Command& command, const core::Callback& callback,
                       FunctionRef<void()> run) override {
    const RunningCallback running(command);
    if (options.check) note_delivery(command);
    const bool outer = std::exchange(in_callback, callback.from_opencl);
    run();
    in_callback = outer;
  }

  void close() override {
    if (options.check) find_missing_flushes();
    give_verdict(status_at_exit);
  }
};

}  // namespace

core::Observer* make_checks() {
  options = {switch_variable("CLPULSE_CHECK"), seconds_variable("CLPULSE_HANG_AFTER", false)};
  return options.check || options.hang_after ? new Checks : nullptr;
}

}  // namespace clpulse::check
