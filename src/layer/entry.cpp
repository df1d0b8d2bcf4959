// The loader's entry points. They make no OpenCL call and start no thread: the loader is still
// initializing, and would deadlock.

#include <pthread.h>

#include "common/report_file.hpp"
#include "layer/confinement.hpp"
#include "layer/flush.hpp"
#include "layer/layer.hpp"
#include "layer/plain_queue.hpp"
#include "layer/reports/reports.hpp"
#include "layer/verdict.hpp"
#include "os/layer_entry.hpp"
#include "os/message.hpp"

namespace clpulse::layer {
namespace {

Driver with_full_flush(Driver table) {
  table.clFlush = boundary<flush_for_progress>;
  return table;
}

cl_int initialize(const LayerInit& init, const void* loader_function) try {
  static std::atomic<bool> initialized = false;
  if (!init.valid()) return CL_INVALID_VALUE;
  if (initialized.exchange(true)) {
    say("this process has a second OpenCL loader; calls through it bypass the layer");
    return CL_INVALID_OPERATION;
  }
  keep_loaded(loader_function);
  prepare_unwinder();
  the_layer = new Layer(init.next_table());
  pthread_atfork(nullptr, nullptr, [] {
    ++generation;
    outdate_plain_queues();
  });
  stay_in_environment(&the_layer);

  static Driver table = the_layer->safe;
  for (const auto hook :
       {hook_builds, hook_callbacks, hook_contexts, hook_destructors, hook_enqueues, hook_events,
        hook_profiling, hook_queues, hook_service, hook_waits}) {
    hook(table);
  }
  hook_reports(table);
  prepare_verdict();
  settings().report(report_file::kLoaded);
  return init.answer(table);
} catch (const std::bad_alloc&) {
  return CL_OUT_OF_HOST_MEMORY;
}

}  // namespace

Layer::Layer(const Driver& next_table)
    : settings(Settings::from_environment()),
      next(next_table),
      safe(with_confinement(next)),
      for_engine(with_full_flush(safe)),
      lifecycle(for_engine) {}

}  // namespace clpulse::layer

CLPULSE_LAYER_ENTRY_POINTS("clpulse", clpulse::layer::initialize,
                           clpulse::layer::engine().stop(false))
