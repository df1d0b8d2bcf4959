// The loader's entry points. They make no OpenCL call and start no thread: the loader is still
// initializing, and would deadlock.

#include "check/checks.hpp"
#include "core/model.hpp"
#include "layer/hooks.hpp"
#include "os/layer_entry.hpp"
#include "os/message.hpp"
#include "os/report_file.hpp"
#include "os/variables.hpp"
#include "report/ranges.hpp"
#include "report/recorder.hpp"
#include "workarounds/wrapped_calls.hpp"

namespace clpulse::layer {
namespace {

std::atomic<bool> initialized = false;
bool sleeps_in_waits = false;

// The options of `clpulse run` reach the layer as variables.
cl_int initialize(const LayerInit& init, const void* loader_function) try {
  if (!init.valid()) return CL_INVALID_VALUE;
  if (initialized.exchange(true)) {
    say("this process has a second OpenCL loader; calls through it bypass the layer");
    return CL_INVALID_OPERATION;
  }
  keep_loaded(loader_function);
  prepare_unwinder();
  stay_in_environment(&initialized);

  sleeps_in_waits = choice_variable("CLPULSE_WAIT", {"driver", "sleep"}) == "sleep";
  core::Setup setup{
      .calls = workarounds::with_wrapped_calls(init.next_table()),
      .make_driver =
          [](cl_context context) { return workarounds::make_stack(context, sleeps_in_waits); },
      .sees_every_call = true,
      .driver_delivers_callbacks =
          choice_variable("CLPULSE_CALLBACKS", {"clpulse", "driver"}) == "driver"};
  // The reports close first, because a failed check may end the process.
  core::Observer* recorder = report::make_recorder();
  for (core::Observer* observer : {recorder, check::make_checks()}) {
    if (observer != nullptr) setup.observers.push_back(observer);
  }
  core::set_up(std::move(setup));

  static cl_icd_dispatch table = core::cl();
  hook_core_calls(table);
  hook_destructors(table);
  hook_extensions(table);
  hook_queue_creation(table, recorder != nullptr);
  for (core::Observer* observer : core::observers()) observer->start(table);
  report_file::tell(report_file::kLoaded);
  return init.answer(table);
} catch (const std::bad_alloc&) {
  return CL_OUT_OF_HOST_MEMORY;
}

// Runs after the program's exit handlers and static destructors, which may still release events.
[[gnu::destructor]] void close_observers() try {
  if (core::the_setup == nullptr) return;
  for (core::Observer* observer : core::observers()) observer->close();
} catch (const std::bad_alloc&) {
  say("out of memory at exit: the reports are incomplete");
}

}  // namespace
}  // namespace clpulse::layer

CLPULSE_LAYER_ENTRY_POINTS("clpulse", clpulse::layer::initialize,
                           clpulse::core::engine().stop(false, false))

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" [[gnu::visibility("default")]] const clpulse_range_service* clpulseRanges1() {
  clpulse::os::count_forks();
  return &clpulse::report::range_service();
}
