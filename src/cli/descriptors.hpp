// For processes that run beside the program, and must not keep its pipes open.
#pragma once

#include <initializer_list>

namespace clpulse::cli {

/// Closes every descriptor that is not in `kept`. Standard streams are pointed at /dev/null
/// instead, so that no later file takes their numbers.
void close_descriptors_except(std::initializer_list<int> kept);

/// Points a standard stream at /dev/null.
void discard_stream(int stream);

}  // namespace clpulse::cli
