#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "layer/device.hpp"
#include "poller/timestamps.hpp"

namespace clpulse::layer {

struct Record;

/// What the layer knows of a command queue. For one that the program made through the layer, this
/// object takes over the program's last reference, so the handle is valid for as long as it lives.
struct Queue {
  Queue(cl_command_queue queue, Device& its_device, cl_command_queue_properties properties);
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;
  ~Queue();

  cl_command_queue const handle;
  Device& device;
  /// Counts from 1, in order of creation, for reports. Zero if the layer did not see it made.
  unsigned number = 0;
  bool owns_reference = false;
  std::atomic<bool> in_order;
  std::atomic<bool> profiling;
  /// Only the reports asked for profiling: the program cannot read timestamps.
  std::atomic<bool> hides_profiling = false;

  const poller::Quirks& quirks() const { return device.quirks; }
  bool seen_created() const { return number != 0; }

  /// The newest command's place, and the newest place that the program has flushed.
  std::atomic<Ticket> newest;
  std::atomic<Ticket> flushed;
  std::atomic<bool> has_upstream = false;
  std::atomic<bool> has_gate = false;
  /// The FailureGuard's era in which it had a command that a user event could fail.
  std::atomic<unsigned> guarded_in = 0;
  /// The guard has held one of its commands: ever, and since it was last finished.
  std::atomic<bool> ever_guarded = false;
  std::atomic<bool> lately_guarded = false;

  struct Links {
    /// Other queues that its commands wait on, not flushed since.
    std::vector<std::weak_ptr<Queue>> upstream;
    /// With has_gate: commands from `gated_from` on wait for a user event, as of `gate_epoch`.
    Ticket gated_from{};
    Ticket gate_epoch{};
    cl_event gate = nullptr;
    /// On a profiling queue, the newest command that is not a marker. Holds a reference.
    cl_event last_work = nullptr;
    /// The recorded command that the next one must wait for: the newest, or the newest barrier.
    std::weak_ptr<Record> fence;
  };
  Guarded<Links> links;

  /// The commands that the engine last saw end.
  struct Timeline {
    Instant batch_began;
    Instant batch_seen;
    cl_ulong ended = 0;
    std::optional<poller::Times> raw;
  };
  Guarded<Timeline> timeline;
};

/// Null if the program did not make the queue through the layer, or has released it.
std::shared_ptr<Queue> known_queue(cl_command_queue handle);

/// Whether the queue is known, and the program holds just one reference to it.
bool is_last_reference(cl_command_queue handle);

/// For a queue that is not known, asks the driver and remembers nothing. Null for a bad handle.
std::shared_ptr<Queue> queue_for(cl_command_queue handle);

}  // namespace clpulse::layer
