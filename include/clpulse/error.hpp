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

/// A command that was waited for has failed. code() is its status.
class CLPULSE_API CommandError : public Error {
 public:
  using Error::Error;
};

/// The process that recorded an interprocess event ended before the recorded work did.
class CLPULSE_API RecorderLostError : public CommandError {
 public:
  using CommandError::CommandError;
};

/// The driver cannot do this safely.
class CLPULSE_API UnsupportedError : public Error {
 public:
  using Error::Error;
};

/// A time was asked of an event made without `enable_timing`.
class CLPULSE_API TimingDisabledError : public Error {
 public:
  using Error::Error;
};

/// A time was asked of an event that was never recorded.
class CLPULSE_API NotRecordedError : public Error {
 public:
  using Error::Error;
};

/// A time was asked between events recorded on different devices.
class CLPULSE_API DeviceMismatchError : public Error {
 public:
  using Error::Error;
};

/// An event was made with both `enable_timing` and `interprocess`.
class CLPULSE_API InterprocessTimingError : public Error {
 public:
  using Error::Error;
};

/// An interprocess handle is damaged, stale or another user's, or the event has none.
class CLPULSE_API HandleError : public Error {
 public:
  using Error::Error;
};

}  // namespace clpulse
