// What a client asks of the engine.
#pragma once

#include <CL/cl_icd.h>

#include <cstdint>
#include <optional>

#include "common/info.hpp"

namespace clpulse::poller {

/// The functions through which the engine reaches OpenCL.
using Driver = cl_icd_dispatch;

using Notify = void(CL_CALLBACK*)(cl_event event, cl_int status, void* data);

/// Who is listening. All but `callback` are told only of the end, by the polling thread itself and
/// before any callback of that event, so they must be brief and must never wait for the engine.
enum class Listener : std::uint8_t {
  callback,   ///< A program's callback, under the promises.
  waiter,     ///< A sleeping thread. Flushes the queue. Is told kAbandoned at exit.
  stopwatch,  ///< Wants to know promptly, and flushes nothing.
  recorder,   ///< Can wait some milliseconds, and flushes nothing.
};

/// The status that a waiter gets when the engine stops before its command has ended.
inline constexpr cl_int kAbandoned = CL_QUEUED;

/// A number that only grows, and may wrap.
enum class Ticket : std::uint32_t {};

constexpr bool earlier(Ticket a, Ticket b) {
  const auto distance = static_cast<std::uint32_t>(a) - static_cast<std::uint32_t>(b);
  return static_cast<std::int32_t>(distance) < 0;
}

/// Where a command stands. The queue and its ordering are needed; the rest saves time.
struct Placement {
  cl_command_queue queue = nullptr;  ///< Null for a user event.
  bool in_order = false;
  /// Its position in the queue, if known.
  std::optional<Ticket> order;
  /// Set if it cannot end before a user event is set: Engine::gate_epoch() when that was so.
  std::optional<Ticket> gated_since;
  /// That user event, if it is known to be enough to hold the command.
  cl_event gate = nullptr;
  /// The driver lets later commands overtake a gated one.
  bool leaky_gates = false;
  /// A user event whose change will be passed to Engine::end_gate_change, and needs no polling.
  bool announced = false;
  /// Whether the driver's own callbacks may be used to wake the poller.
  bool hints = true;
};

struct Request {
  cl_event event = nullptr;
  Listener listener = Listener::callback;
  cl_int trigger = CL_COMPLETE;
  Notify notify = nullptr;  ///< May be null, for one who only wants the command driven to its end.
  void* data = nullptr;
};

/// Asks the driver for an event's queue and its ordering. Returns the driver's error for a bad
/// event.
cl_int locate(const Driver& driver, cl_event event, Placement& placement);

/// The event's status. A query that fails counts as a failure with that code.
cl_int status_of(const Driver& driver, cl_event event);

}  // namespace clpulse::poller
