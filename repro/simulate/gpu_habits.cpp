// Three GPU drivers, as their source reads. None of this was observed on a GPU.

#include "simulate/gpu_model.hpp"

namespace clpulse::simulate {

// NEO, from intel/compute-runtime, on an Arc card.
void intel_gpu(Table& table) {
  gpu::install(table,
               {.identity = {"Intel(R) OpenCL Graphics", "Intel(R) Corporation", "OpenCL 3.0 ",
                             "Intel(R) Arc(TM) Graphics (model)", "26.31",
                             CL_QUEUE_PROFILING_ENABLE | CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE},
                .needs_flush = true,
                .looking_flushes = true,
                .waits_spin = true,
                .looks_wait_for_queue = true,
                .last_release_waits = true,
                .events_hold_queue = true,
                .migrations_end_at_first_look = true,
                .has_copy_queues = true,
                .wait_for_events_blocks = true});
}

// From ROCm/clr.
void amd_gpu(Table& table) {
  gpu::install(table,
               {.identity = {"AMD Accelerated Parallel Processing", "Advanced Micro Devices, Inc.",
                             "OpenCL 2.1 AMD-APP", "gfx1100 (model)", "3649.0"},
                .looking_flushes = true,
                .completes_in_batches = true,
                .last_release_waits = true,
                .callbacks_form_a_stack = true,
                .markers_borrow_stamps = true});
}

// Rusticl, from Mesa 26.
void mesa(Table& table) {
  gpu::install(table,
               {.identity = {"rusticl", "Mesa/X.org", "OpenCL 3.0 ", "radeonsi (model)", "26.1.0"},
                .needs_flush = true,
                .completes_in_batches = true,
                .profiling_locks_events = true,
                .failure_spoils_queue = true});
}

}  // namespace clpulse::simulate
