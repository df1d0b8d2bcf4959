// What reports call devices and kernels. Labels and launches last as long as the process. Every
// function may be called from any thread.
#pragma once

#include "core/command.hpp"
#include "core/device.hpp"
#include "report/records.hpp"

namespace clpulse::report {

struct LabelledDevice : core::Note {
  DeviceLabel label;
  bool shares_host_memory = false;
  /// The end of its latest command. A lost update does no harm.
  mutable std::atomic<Nanoseconds> busy_until = 0;
};

const LabelledDevice& label_of(core::Device& device);
/// Returns the end of the device's work before that.
Nanoseconds note_busy(core::Device& device, Nanoseconds until);
Sizes sizes_of(cl_uint dimensions, const std::size_t* given);
/// The one copy of that text.
std::string_view lasting_text(std::string text);

/// Sets the command's kernel from the handle, which may be null, and its local size. For one that
/// was `accepted`, also whether it is the first of its kind on that device since the kernel's
/// program was built.
void identify_launch(Command& command, cl_kernel kernel, bool accepted);
/// The kernel's name if this thread has lately made the same launch, and otherwise empty. It asks
/// the driver nothing.
std::string_view name_if_repeated(cl_kernel kernel, const DeviceLabel* device, const Sizes& local);
void forget_launches_of(cl_program program);
/// A kernel is about to be released, and its handle may come to mean another.
void note_kernel_release();

}  // namespace clpulse::report
