#pragma once

#include <cstdint>
#include <iosfwd>
#include <string>
#include <string_view>

#include "clpulse/handle.hpp"

namespace clpulse {

/// What one execution cost, with the fields of the XLA compiler's protobuf message
/// `xla.ExecutionProfile`. Profiler fills it.
///
/// Thread safety: a plain value, like an int. Nothing blocks.
struct CLPULSE_API ExecutionProfile {
  /// The program was loaded from the cache.
  bool compilation_cache_hit = false;
  /// Set only when the program was compiled.
  std::int64_t compile_time_ms = 0;
  /// An estimate, as OpenCL has no counter: compute_time_ns at the device's highest clock rate.
  std::int64_t compute_cycle_count = 0;
  /// The computation alone.
  std::int64_t compute_time_ns = 0;
  /// The computation and the download of its results. The upload is not part of it.
  std::int64_t compute_and_transfer_time_ns = 0;
  /// The size of the program's binary.
  std::int64_t executable_size_in_bytes = 0;
  /// This profile is a stored one, and nothing ran.
  bool profile_cache_hit = false;

  bool operator==(const ExecutionProfile&) const = default;

  void clear() noexcept { *this = {}; }
  /// Protobuf's merge: each field that is not zero or false in `other` replaces this one's.
  void merge_from(const ExecutionProfile& other) noexcept;

  /// One line: an object with every field, under the names above.
  std::string to_json() const;

  /// The bytes of an `xla.ExecutionProfile`.
  std::string to_protobuf() const;
  /// The same after their length as a varint, so that several can share a file.
  std::string to_delimited_protobuf() const;

  /// Skips unknown fields. Throws Error, naming the fault and its offset, for truncated or
  /// malformed bytes. Bytes cut off between two fields are a valid message; only the delimited
  /// form can tell.
  static ExecutionProfile from_protobuf(std::string_view bytes);
  /// Reads the first message and removes it from `bytes`, which is unchanged if this throws.
  static ExecutionProfile from_delimited_protobuf(std::string_view& bytes);
};

/// Prints to_json().
CLPULSE_API std::ostream& operator<<(std::ostream& stream, const ExecutionProfile& profile);

}  // namespace clpulse
