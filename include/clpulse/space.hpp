// What a kernel is tuned over.
#pragma once

#include <array>
#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <iosfwd>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "clpulse/error.hpp"
#include "clpulse/handle.hpp"

namespace clpulse {

namespace tune {
class Points;
struct Parameter;
struct SpaceData;
}  // namespace tune

/// Rounds a size up to a power of two, so that similar problems share one tuning. 0 stays 0.
constexpr std::size_t bucket(std::size_t size) noexcept {
  return size == 0 || size > SIZE_MAX / 2 ? size : std::bit_ceil(size);
}

/// A global or work-group size of up to three dimensions. It converts from and to cl::NDRange.
/// As a work-group size, one of no dimensions leaves the choice to the driver. To name a span of
/// the program in the reports, use NamedRange.
///
/// Thread safety: a plain value.
class Range {
 public:
  Range() = default;
  template <std::integral... Sizes>
    requires(sizeof...(Sizes) >= 1 && sizeof...(Sizes) <= 3)
  Range(Sizes... sizes)
      : dimensions_(sizeof...(Sizes)), sizes_{static_cast<std::size_t>(sizes)...} {}
  template <Wraps<const std::size_t*> T>
  Range(const T& range) : dimensions_(static_cast<cl_uint>(range.dimensions())) {
    for (cl_uint i = 0; i < dimensions_; ++i) sizes_[i] = range.get()[i];
  }
  template <Wraps<const std::size_t*> T>
    requires std::constructible_from<T, std::size_t, std::size_t, std::size_t>
  operator T() const {
    if (dimensions_ == 0) return T();
    if (dimensions_ == 1) return T(sizes_[0]);
    return dimensions_ == 2 ? T(sizes_[0], sizes_[1]) : T(sizes_[0], sizes_[1], sizes_[2]);
  }

  cl_uint dimensions() const noexcept { return dimensions_; }
  /// 1 beyond dimensions().
  std::size_t operator[](std::size_t i) const noexcept { return i < dimensions_ ? sizes_[i] : 1; }
  /// As clEnqueueNDRangeKernel takes it: null for no dimensions.
  const std::size_t* data() const noexcept { return dimensions_ == 0 ? nullptr : sizes_.data(); }
  bool operator==(const Range&) const = default;

 private:
  cl_uint dimensions_ = 0;
  std::array<std::size_t, 3> sizes_{};
};

/// As "16x4", or "auto" for no dimensions.
CLPULSE_API std::ostream& operator<<(std::ostream& stream, const Range& range);

/// A value for each parameter of a Space. A named candidate has an empty one.
///
/// Thread safety: a plain value.
class CLPULSE_API Configuration {
 public:
  /// Throws Error if there is no such parameter, or it is one of text.
  std::int64_t operator[](std::string_view name) const;
  /// The value of any parameter, as the compiler receives it. Throws Error if there is none.
  std::string text(std::string_view name) const;
  /// As "TILE=16 local_x=8".
  std::string name() const;
  /// As "-DTILE=16", to build the kernel yourself.
  std::string build_options() const;
  /// The work-group size, from local_x, local_y and local_z. No dimensions if it has none.
  Range local() const;

 private:
  friend class tune::Points;
  CLPULSE_INTERNAL std::size_t index_of(std::string_view name) const;
  CLPULSE_INTERNAL std::string text_at(std::size_t index) const;

  std::shared_ptr<const std::vector<tune::Parameter>> parameters_;
  std::vector<std::int64_t> values_;
};

CLPULSE_API std::ostream& operator<<(std::ostream& stream, const Configuration& configuration);

/// Every combination of some parameters' values that meets the constraints.
///
/// The members throw Error at once for a bad or repeated name, an empty list, a repeated value,
/// and more than max_size combinations before the constraints. The space is then unchanged.
///
/// Thread safety: a plain value. Nothing blocks.
class CLPULSE_API Space {
 public:
  static constexpr std::size_t max_size = std::size_t{1} << 24;

  Space();
  Space(const Space&) = default;
  Space& operator=(const Space&) = default;

  /// A parameter that the compiler receives as -DNAME=VALUE.
  Space& define(std::string name, std::vector<std::int64_t> values);
  /// The same for values that are not whole numbers, such as "float4". Drivers disagree on how to
  /// quote an option, so a value must have no space, quote or backslash.
  Space& define_text(std::string name, std::vector<std::string> values);
  /// The work-group sizes, as the parameters local_x, local_y and local_z. They need no new build.
  Space& work_group(const std::vector<std::size_t>& x, const std::vector<std::size_t>& y = {},
                    const std::vector<std::size_t>& z = {});
  /// Keeps the combinations for which `constraint` is true. TunableKernel's constructor calls it.
  Space& require(std::function<bool(const Configuration&)> constraint);
  /// The configuration to try first, and to use when a look-up finds no winner, as
  /// "TILE=16 local_x=8". TunableKernel's constructor throws Error if the space lacks it. Without
  /// one, a look-up uses the first values that meet the constraints.
  Space& default_to(std::string configuration);

 private:
  friend class tune::Points;
  std::shared_ptr<const tune::SpaceData> data_;
};

}  // namespace clpulse
