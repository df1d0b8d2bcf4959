// Everything that decides what a build produces, as keys for the store.
#pragma once

#include <CL/cl.h>

#include <optional>
#include <string_view>

#include "cache/key.hpp"

namespace clpulse::runtime {

/// Covers the platform, the device's model and extensions, and the driver's version.
store::Key device_key(cl_device_id device);

/// Covers the source, the contents of the headers that it includes, the options, and the variables
/// through which drivers take further options. Empty if the includes cannot be resolved: then
/// nothing that depends on this source may be stored.
std::optional<store::Key> source_key(std::string_view source, std::string_view options);

}  // namespace clpulse::runtime
