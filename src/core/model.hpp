// The model of queues and commands, and how the core is set up.
//
// Lock order, for the whole project: a queue's enqueue_lock; the locks of workarounds, from the
// top of the stack down; any one lock of an observer or the library; the model's, which is also
// the engine's; and last the reports' journal or pool of rows.
// None of the program's code runs under any of them (critical_section.hpp).
#pragma once

#include <CL/cl_icd.h>

#include <map>
#include <unordered_map>

#include "common/info.hpp"
#include "core/command_table.hpp"
#include "core/driver.hpp"
#include "core/observer.hpp"
#include "core/queue.hpp"
#include "core/queue_cache.hpp"
#include "poller/engine.hpp"

namespace clpulse::core {

/// What the layer, or the library when it is alone, gives the core. It never changes.
struct Setup {
  /// The calls beneath the core, safe to make from any thread.
  cl_icd_dispatch calls{};
  /// Stacks the workarounds for a driver that is met for the first time.
  std::unique_ptr<Driver> (*make_driver)(cl_context context) = nullptr;
  std::vector<Observer*> observers;
  /// False for the library alone, which sees only its own calls.
  bool sees_every_call = false;
  bool driver_delivers_callbacks = false;
  Duration callback_patience = std::chrono::seconds(1);
};

/// Once, before anything else. It makes no OpenCL call and starts no thread.
void set_up(Setup setup);

/// Never destroyed, since exit leaves other threads running.
inline const Setup* the_setup = nullptr;
inline const Setup& setup() { return *the_setup; }
inline const cl_icd_dispatch& cl() { return the_setup->calls; }
inline std::span<Observer* const> observers() { return the_setup->observers; }

struct Tables {
  CommandTable commands;
  std::unordered_map<cl_command_queue, Queue*> queues;
  unsigned queues_made = 0;
  /// The platform is part of the key because a released sub-device's handle can be used again.
  std::map<std::pair<cl_device_id, cl_platform_id>, Device> devices;
  std::map<const void*, DriverRecord> drivers;
  std::vector<std::vector<Follower>> spare_followers;
  std::size_t listeners = 0;  ///< That have yet to be told.
};

/// The child of a fork starts with a new one: the parent's work is the parent's.
class Model {
 public:
  poller::Engine engine{{.patience = setup().callback_patience}};
  QueueCache queue_cache;
  Tables& tables(Locked& /*state*/) { return tables_; }

 private:
  Tables tables_;
};

inline poller::Engine& engine() { return os::per_process<Model>().engine; }
inline Tables& tables(Locked& state) { return os::per_process<Model>().tables(state); }

}  // namespace clpulse::core
