// What every hook reaches for.
#pragma once

#include <atomic>
#include <new>
#include <tuple>
#include <type_traits>

#include "layer/settings.hpp"
#include "poller/lifecycle.hpp"

namespace clpulse::layer {

using poller::Driver;
using poller::Duration;
using poller::Instant;
using poller::Ticket;

/// Made when the loader initializes the layer, and never destroyed.
struct Layer {
  explicit Layer(const Driver& next_table);

  const Settings settings;
  /// The next layer, or the loader's way into the drivers.
  const Driver next;
  /// The same, safe to call from any thread. All of the layer's own calls use it.
  const Driver safe;
  /// The same again, with a flush that does all that it takes for a command to start.
  const Driver for_engine;
  poller::Lifecycle lifecycle;
};

inline Layer* the_layer = nullptr;

inline const Settings& settings() { return the_layer->settings; }
inline const Driver& driver() { return the_layer->safe; }
inline poller::Lifecycle& lifecycle() { return the_layer->lifecycle; }
inline poller::Engine& engine() { return the_layer->lifecycle.engine(); }

/// Counts forks, in the child.
inline std::atomic<unsigned> generation = 0;

/// This process's one T, made on first use and never destroyed. The child of a fork gets a new one,
/// since the parent's may be locked by a thread that the child lacks.
template <typename T>
T& per_process() {
  struct Slot {
    unsigned made_in = generation.load(std::memory_order_relaxed);
    Slot* parents = nullptr;  // Only so that leak checkers see it.
    T value;
  };
  static std::atomic<Slot*> current = nullptr;
  Slot* slot = current.load(std::memory_order_acquire);
  if (slot != nullptr && slot->made_in == generation.load(std::memory_order_relaxed)) [[likely]] {
    return slot->value;
  }
  auto* fresh = new Slot{.parents = slot};
  if (current.compare_exchange_strong(slot, fresh)) return fresh->value;
  delete fresh;
  return slot->value;
}

/// Sets a call's optional error output.
inline void set_error(cl_int* output, cl_int error) {
  if (output != nullptr) *output = error;
}

/// `boundary<f>` is `f` for a dispatch table: a failed allocation becomes OpenCL's error for it.
/// Nothing else of ours throws, and what the program's own code throws is not ours to catch.
template <auto Function>
struct Boundary;

template <typename Result, typename... Args, Result (*Function)(Args...)>
struct Boundary<Function> {
  static Result CL_API_CALL call(Args... args) {
    try {
      return Function(args...);
    } catch (const std::bad_alloc&) {
      if constexpr (std::is_same_v<Result, cl_int>) {
        return CL_OUT_OF_HOST_MEMORY;
      } else {
        set_error(std::get<sizeof...(Args) - 1>(std::tuple(args...)), CL_OUT_OF_HOST_MEMORY);
        return nullptr;
      }
    }
  }
};

template <auto Function>
inline constexpr auto boundary = &Boundary<Function>::call;

// Each puts one file's hooks into the table.
void hook_builds(Driver& table);
void hook_callbacks(Driver& table);
void hook_contexts(Driver& table);
void hook_destructors(Driver& table);
void hook_enqueues(Driver& table);
void hook_events(Driver& table);
void hook_profiling(Driver& table);
void hook_queues(Driver& table);
void hook_service(Driver& table);
void hook_waits(Driver& table);

}  // namespace clpulse::layer
