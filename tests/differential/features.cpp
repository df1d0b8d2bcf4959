#include "differential/features.hpp"

#include <vector>

namespace clpulse::differential {

Features usable_features(Features offered, const std::string& driver, Expect expect) {
  using enum Feature;
  struct Exclusion {
    const char* driver;  // Part of its description.
    Expect from;         // It applies to this, and to all that check less.
    std::vector<Feature> features;
  };
  constexpr Expect kAlways = Expect::promises;
  constexpr Expect kDriverDelivers = Expect::driver_callbacks;
  constexpr Expect kBare = Expect::specification;

  // A fault of clpulse's never belongs here.
  const Exclusion exclusions[] = {
      // clSetUserEventStatus deadlocks when a command waits for the event.
      {"device basic-", kAlways, {waiting_for_user_events}},
      // An out-of-order queue keeps only its newest barrier, even if that has a wait list.
      {"Portable Computing Language", kAlways, {order_across_barriers}},
      // When a command fails just as another of its dependencies ends, it can crash or run it.
      {"Portable Computing Language", kAlways, {failure_beside_other_dependency}},
      // It crashes when two dependencies of one command fail, and runs a command whose dependency
      // was itself aborted.
      {"platform Intel(R) OpenCL", kAlways, {two_failing_dependencies, indirect_failure}},
      // After a failure on an out-of-order queue, a wait can hang and the queue's release crash.
      {"platform Intel(R) OpenCL", kAlways, {out_of_order_failures}},
      // Two threads that block at once can deadlock it, if one is on an out-of-order queue.
      {"platform Intel(R) OpenCL", kAlways, {out_of_order_with_threads}},
      // An aborted command's status can read CL_COMPLETE. Its callbacks are still checked.
      {"platform Intel(R) OpenCL", kAlways, {failed_status}},
      // PoCL-Remote gives wrong results for sub-buffers.
      {" REMOTE,", kAlways, {sub_buffers}},
      // Later commands overtake one that waits for a user event.
      {"beignet", kAlways, {order_behind_user_events}},
      // The simulator runs on POCL 3, and hides its name.
      {"simulated beignet", kAlways, {failure_beside_other_dependency}},
      // Extension calls go past the simulator, which would meet events and queues unknown to it.
      {"simulated beignet", kAlways, {usm, command_buffers, queue_extension}},
      {"simulated on-demand", kAlways, {usm, command_buffers, queue_extension}},
      {"simulated needs-flush", kAlways, {usm, command_buffers, queue_extension}},
      {"(model)", kAlways, {usm, command_buffers, queue_extension}},
      // It is an interpreter, so each would take seconds.
      {"Oclgrind", kAlways, {slow_kernels}},

      // Callbacks of failed events never come, or get CL_COMPLETE.
      {"Portable Computing Language", kDriverDelivers, {callbacks_on_failure}},
      {"rusticl", kDriverDelivers, {callbacks_on_failure}},
      {"Clover", kDriverDelivers, {callbacks_on_failure}},
      // One that is registered after the failure gets CL_COMPLETE.
      {"simulated amd-gpu", kDriverDelivers, {callbacks_on_failure}},
      // A user event is never running, and no driver tried makes up for that.
      {"", kDriverDelivers, {user_event_callbacks_before_completion}},
      // Callbacks get the current status, and not the one that they are for.
      {"rusticl", kDriverDelivers, {callbacks_before_completion}},
      {"Clover", kDriverDelivers, {callbacks_before_completion}},
      {"beignet", kDriverDelivers, {callbacks_before_completion}},
      {"simulated on-demand", kDriverDelivers, {callbacks_before_completion}},
      // A callback that is registered after the command's end never comes.
      {"Oclgrind", kDriverDelivers, {callbacks}},

      // A command behind a failed event never ends, or runs. Failed events are used after free.
      {"Portable Computing Language", kBare, {failures}},
      {"Clover", kBare, {failures}},
      // Not safe with a second thread.
      {"device basic-", kBare, {threads}},
      {"device cpu-minimal-", kBare, {threads}},
      {"Clover", kBare, {threads}},
      {"Oclgrind", kBare, {threads}},
      // A blocking call on an out-of-order queue goes past a barrier.
      {"Oclgrind", kBare, {out_of_order}},
      // A flush spins on an unset user event, and events do not keep their queue.
      {"Oclgrind", kBare, {waiting_for_user_events, early_queue_release}},
  };

  for (auto i = static_cast<std::size_t>(threads); i < kFeatureNames.size(); ++i)
    offered.insert(static_cast<Feature>(i));
  for (const Exclusion& exclusion : exclusions) {
    if (expect < exclusion.from || driver.find(exclusion.driver) == std::string::npos) continue;
    for (const Feature feature : exclusion.features) offered.erase(feature);
  }
  return offered;
}

}  // namespace clpulse::differential
