#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

#include "clpulse/handle.hpp"

namespace clpulse {

/// The base of every exception that clpulse throws, std::bad_alloc aside. what() gives the cause,
/// what to do about it, and the name of the code.
///
/// Thread safety: immutable.
class CLPULSE_API Error : public std::runtime_error {
 public:
  Error(cl_int code, const std::string& message);

  /// The driver's error code, or the nearest one for an error of clpulse's own.
  cl_int code() const noexcept { return code_; }
  /// The specification's name of code(), such as "CL_INVALID_EVENT".
  std::string_view code_name() const noexcept;

 private:
  cl_int code_;
};

}  // namespace clpulse
