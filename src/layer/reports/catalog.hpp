// What reports call devices, kernels and events. Labels and launches last as long as the process.
// Every function may be called from any thread.
#pragma once

#include <span>

#include "layer/device.hpp"
#include "layer/reports/hooks.hpp"

namespace clpulse::layer::reports {

/// A kernel at one work-group size.
struct Launch {
  std::string kernel;
  report::Sizes local{};

  friend auto operator<=>(const Launch&, const Launch&) = default;
};

/// Gives the device its label, if it has none yet.
void label(Device& device);
/// It is labelled. Null if the driver names none.
Device* first_device_of(cl_context context);

/// If this thread recently made the same launch, finds it with no lock and no driver call.
const Launch* repeated_launch(cl_kernel kernel, const Device* device, const report::Sizes& local);
/// With a null kernel, it has no name.
const Launch* identify_launch(cl_kernel kernel, const report::Sizes& local);
/// For a launch that was accepted. True if it is the first of its kind on that device since the
/// kernel's program was built.
bool note_launch(cl_kernel kernel, const Device* device, const Launch* launch);
void forget_launches_of(cl_program program);
/// A kernel is about to be released, and its handle may come to mean another.
void note_kernel_release();

/// For the timeline. `event` is null if the program did not get it. Only the latest few
/// thousand events are remembered.
report::Arrows arrows_for(cl_event event, std::span<const cl_event> wait_list);

}  // namespace clpulse::layer::reports
