#pragma once

#include <CL/cl.h>

#include <string_view>

namespace clpulse {

/// The specification's name of an error code, such as "CL_INVALID_EVENT", or "CL_UNKNOWN_ERROR".
std::string_view error_name(cl_int code) noexcept;

/// "queued", "submitted", "running" or "complete", or the error's name for a negative status.
std::string_view status_name(cl_int status) noexcept;

/// A command's kind in lower case, such as "read_buffer". Both ways to launch one are "kernel".
std::string_view command_name(cl_command_type type) noexcept;

}  // namespace clpulse
