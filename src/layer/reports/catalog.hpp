// What reports call devices, kernels and events. Labels and names last as long as the process.
// Every function may be called from any thread.
#pragma once

#include <span>

#include "layer/device.hpp"
#include "layer/reports/hooks.hpp"

namespace clpulse::layer::reports {

const trace::DeviceLabel* label_of(Device& device);
/// Null if the driver names none.
const trace::DeviceLabel* first_device_of(cl_context context);

/// If this thread recently made the same launch, sets `kernel` with no lock and no driver call.
bool identify_repeat(cl_kernel kernel, trace::Command& command);
/// Sets `kernel`. If the launch was accepted, and is the kernel's first at that work-group size on
/// that device since its program was built, also sets `first_launch`.
void identify_launch(cl_kernel kernel, bool accepted, trace::Command& command);
void forget_launches_of(cl_program program);
/// A kernel is about to be released, and its handle may come to mean another.
void note_kernel_release();

/// For the timeline. `event` is null if the program did not get it. Only the latest few
/// thousand events are remembered.
trace::Arrows arrows_for(cl_event event, std::span<const cl_event> wait_list);

}  // namespace clpulse::layer::reports
