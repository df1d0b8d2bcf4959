// What programs may do, and what is checked, on one driver.
#pragma once

#include <array>
#include <set>
#include <string>

namespace clpulse::differential {

/// From the most that can be checked to the least.
enum class Expect {
  promises,
  promises_after_flush,  ///< For `check`, which blames a program that leaves flushing to the layer.
  driver_callbacks,      ///< For --callbacks driver: the layer is there, but does not deliver.
  specification,         ///< For a bare driver.
};

enum class Feature {
  // A device offers these, or not.
  opencl_1_2,
  out_of_order,
  svm,
  usm,
  command_buffers,
  queue_extension,
  // Every driver should have these.
  threads,
  out_of_order_with_threads,
  opencl_1_1_markers,
  sub_buffers,
  slow_kernels,
  waiting_for_user_events,
  order_behind_user_events,  ///< An in-order queue stays so while a command waits for a user event.
  order_across_barriers,     ///< A barrier with a wait list leaves earlier barriers in force.
  failures,
  out_of_order_failures,
  failure_beside_other_dependency,  ///< A command fails while another of its dependencies may end.
  two_failing_dependencies,
  indirect_failure,  ///< A command fails because a command in its wait list did.
  enqueue_after_failure,
  failed_status,  ///< A status query shows that a command failed.
  callbacks,
  callbacks_on_failure,
  callbacks_before_completion,  ///< For CL_SUBMITTED and CL_RUNNING.
  user_event_callbacks_before_completion,
  callbacks_that_enqueue,
  callbacks_that_release,
  release_during_read,
  early_queue_release,
};

/// In the same order, for the command line.
inline constexpr std::array kFeatureNames{"opencl-1-2",
                                          "out-of-order",
                                          "svm",
                                          "usm",
                                          "command-buffers",
                                          "queue-extension",
                                          "threads",
                                          "out-of-order-with-threads",
                                          "opencl-1-1-markers",
                                          "sub-buffers",
                                          "slow-kernels",
                                          "waiting-for-user-events",
                                          "order-behind-user-events",
                                          "order-across-barriers",
                                          "failures",
                                          "out-of-order-failures",
                                          "failure-beside-other-dependency",
                                          "two-failing-dependencies",
                                          "indirect-failure",
                                          "enqueue-after-failure",
                                          "failed-status",
                                          "callbacks",
                                          "callbacks-on-failure",
                                          "callbacks-before-completion",
                                          "user-event-callbacks-before-completion",
                                          "callbacks-that-enqueue",
                                          "callbacks-that-release",
                                          "release-during-read",
                                          "early-queue-release"};
static_assert(kFeatureNames.size() == static_cast<std::size_t>(Feature::early_queue_release) + 1);

using Features = std::set<Feature>;

/// `offered`, and what every driver should have, less what this driver is known not to survive.
/// `driver` holds the names and versions of the platform and the device.
Features usable_features(Features offered, const std::string& driver, Expect expect);

}  // namespace clpulse::differential
