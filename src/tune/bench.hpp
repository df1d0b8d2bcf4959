#pragma once

#include <CL/cl.h>

#include <cstddef>
#include <stdexcept>
#include <string>

namespace clpulse::tune {

/// A point did not build, launch or give the right results. Tuning goes on without it.
class Rejected : public std::runtime_error {
 public:
  explicit Rejected(const std::string& reason, cl_int its_code = CL_INVALID_OPERATION)
      : std::runtime_error(reason), code(its_code) {}
  cl_int code;
};

/// The length of one run, by two clocks.
struct Reading {
  double device_ms = 0;
  double host_ms = 0;  ///< From before the enqueue until the host saw the end.
  /// Or else `device_ms` includes work on the host, such as a library's set-up at its first call.
  bool is_kernels_own = false;
};

/// Runs points and keeps time: a device, or a test's script. Any exception but Rejected ends the
/// tuning.
class Bench {
 public:
  virtual ~Bench() = default;
  virtual void build(std::size_t point) = 0;
  /// Runs a built point for the first time, and checks its results.
  virtual Reading prepare(std::size_t point) = 0;
  /// Runs a prepared point.
  virtual Reading sample(std::size_t point) = 0;
  /// What the host's clock shows for a run that does nothing.
  virtual double overhead_ms() = 0;
  /// The wall-clock time since the tuning began.
  virtual double seconds() = 0;
};

}  // namespace clpulse::tune
