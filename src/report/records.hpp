// What the reports are made from. These are plain values. Their text is not copied, and must last
// as long as the reports do.
#pragma once

#include <CL/cl.h>

#include <array>
#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "clpulse/timestamps.hpp"

namespace clpulse::report {

/// A length of time, or a reading of CLOCK_MONOTONIC.
using Nanoseconds = std::int64_t;

/// A first launch that was held up for less than this did not wait for a compiler. Loading a cached
/// kernel, or waiting for a core, takes a few milliseconds.
inline constexpr Nanoseconds kLeastCompileWait = 10'000'000;

/// Stands between the names of nested ranges.
inline constexpr std::string_view kRangeSeparator = " > ";

/// The total that a command's time counts toward.
enum class Phase : std::uint8_t { upload, compute, download, other };

/// A range's extents. Unused dimensions are zero, and all are if the program gave none.
using Sizes = std::array<std::size_t, 3>;

/// Unlike ==, it makes no call to memcmp.
constexpr bool same(const Sizes& a, const Sizes& b) {
  return a[0] == b[0] && a[1] == b[1] && a[2] == b[2];
}

/// A shortcut for names that last, which compares where they are and not what they say.
constexpr bool same(std::string_view a, std::string_view b) {
  return a.data() == b.data() && a.size() == b.size();
}

struct DeviceLabel {
  unsigned number = 0;  ///< Counts from 1, in order of first use.
  std::string name;
};

struct ProcessLabel {
  int id = 0;
  std::string program;
  /// These three are set under mpirun or Slurm.
  std::optional<int> rank;
  std::string host;
  std::int64_t boot_time_ms = 0;  ///< The Unix time at which CLOCK_MONOTONIC read zero.
};

/// When each thing that a command needs had come about. Zero if it did not apply.
struct Readiness {
  Nanoseconds enqueued = 0;
  Nanoseconds unblocked = 0;           ///< Its last user event was set.
  Nanoseconds dependencies_ended = 0;  ///< Those on other queues.
  Nanoseconds flushed = 0;             ///< By the program, before the command started.
};

struct Command {
  std::string_view kind;
  std::string_view kernel;
  std::string_view range;  ///< The names of the ranges around its enqueue, the outermost first.
  const DeviceLabel* device = nullptr;  ///< Null if the program's handle was bad.
  Sizes global{};
  Sizes local{};
  std::uint64_t bytes = 0;
  /// If it is untimed, only `queued` is set.
  Nanoseconds queued = 0;
  Nanoseconds submitted = 0;
  Nanoseconds started = 0;
  Nanoseconds ended = 0;
  Nanoseconds compile_wait = 0;
  Readiness ready;
  /// When a wait for the work ahead of it returned, if the program made one before enqueuing it.
  Nanoseconds waited = 0;
  /// Tells one use of a range's name from the next.
  unsigned range_number = 0;
  unsigned queue = 0;  ///< Zero if it has no number.
  /// Set if it was no queue's work but a call on this thread, such as clCreateBuffer.
  int host_thread = 0;
  cl_int status = CL_COMPLETE;  ///< Or the error with which it was rejected.
  Phase phase = Phase::other;
  TimeSource source = TimeSource::unknown;
  bool first_launch = false;
  bool blocking = false;
  /// A map, an unmap or a migration on a device that shares the host's memory.
  bool zero_copy = false;

  /// These do no work, and some drivers give them the whole time that they waited.
  bool is_marker() const { return kind == "marker" || kind == "barrier"; }
  bool timed() const { return source != TimeSource::unknown; }
  Nanoseconds duration() const { return ended - started; }
  std::string_view name() const { return kernel.empty() ? kind : kernel; }
};

/// What differs between the commands of a run of like launches.
struct CommandTimes {
  Nanoseconds queued;
  Nanoseconds submitted;
  Nanoseconds started;
  Nanoseconds ended;
  Readiness ready;

  void copy_to(Command& command) const {
    command.queued = queued;
    command.submitted = submitted;
    command.started = started;
    command.ended = ended;
    command.ready = ready;
  }
};

enum class Activity : std::uint8_t { build, wait, callback, upload, user_event, range };

/// Something that a host thread did.
struct HostSpan {
  Activity activity = Activity::wait;
  int thread = 0;
  std::string_view name;
  Nanoseconds started = 0;
  Nanoseconds ended = 0;

  // Of a build.

  std::string_view kernels;
  cl_int status = CL_SUCCESS;
  bool from_source = false;
  bool repeated = false;  ///< The same source was built before, with the same options and devices.
};

/// The program's time inside one OpenCL function.
struct CallTotal {
  std::string name;
  std::uint64_t count = 0;
  Nanoseconds total = 0;
  Nanoseconds waiting = 0;  ///< The part in which it waited for commands.
};

constexpr std::string_view name_of(Phase phase) {
  constexpr std::array<std::string_view, 4> kNames{"upload", "compute", "download", "other"};
  return kNames[static_cast<std::size_t>(phase)];
}

constexpr std::string_view name_of(TimeSource source) {
  constexpr std::array<std::string_view, 5> kNames{"driver", "repaired", "host", "host", ""};
  return kNames[static_cast<std::size_t>(source)];
}

}  // namespace clpulse::report
