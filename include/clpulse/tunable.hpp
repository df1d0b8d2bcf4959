// The work that a Tuner compares, and what that work changes.
#pragma once

#include <concepts>
#include <functional>
#include <initializer_list>
#include <memory>
#include <ranges>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "clpulse/handle.hpp"
#include "clpulse/space.hpp"

namespace clpulse {

namespace tune {
struct CandidatesData;
struct KernelData;
struct OutputsData;
}  // namespace tune

/// A number is right within `absolute` plus `relative` times the size of the expected one.
struct Tolerance {
  double relative = 1e-4;
  double absolute = 1e-6;
};

/// The buffers and images that some work changes, and how to tell that it changed them rightly.
/// The tuner restores them before each run and at the end. It cannot restore what is not named.
///
/// Thread safety: a plain value, which retains its memory objects. Nothing blocks.
class CLPULSE_API Outputs {
 public:
  Outputs();
  Outputs(std::initializer_list<Ref<cl_mem>> changed);
  Outputs(const Outputs&) = default;
  Outputs& operator=(const Outputs&) = default;

  Outputs& add(Ref<cl_mem> changed);

  /// Adds a buffer, which after one run must start with `reference`: floats and doubles within
  /// the tolerance, and integers exactly. The reference is not copied, and must outlive this
  /// object's use. Throws Error if it is empty or longer than the buffer.
  template <std::ranges::contiguous_range Numbers>
    requires std::ranges::borrowed_range<Numbers>
  Outputs& expect(Ref<cl_mem> buffer, Numbers&& reference, Tolerance tolerance = {}) {
    using Number = std::ranges::range_value_t<Numbers>;
    static_assert(
        std::integral<Number> || std::same_as<Number, float> || std::same_as<Number, double>,
        "the reference must hold integers, floats or doubles; use check() for the rest");
    return expect(buffer, std::as_bytes(std::span(reference)), sizeof(Number),
                  std::floating_point<Number>, tolerance);
  }

  /// Adds a function that is called after one run has finished, and returns whether its results
  /// are right. It may read them through the queue that it is given. It must return false for the
  /// outputs as they were before the run, or work that does nothing will win.
  Outputs& check(std::function<bool(cl_command_queue)> is_right);

 private:
  friend struct tune::OutputsData;
  Outputs& expect(Ref<cl_mem> buffer, std::span<const std::byte> reference, std::size_t width,
                  bool floating, Tolerance tolerance);
  std::shared_ptr<const tune::OutputsData> data_;
};

/// Named ways to do one job. The first is the default of a look-up.
///
/// Thread safety: a plain value. Nothing blocks on a device.
class CLPULSE_API Candidates {
 public:
  /// Enqueues the work, all of it on the queue that it is given. It fails by throwing.
  using Operation = std::function<void(cl_command_queue)>;

  explicit Candidates(std::string name);
  Candidates(const Candidates&) = default;
  Candidates& operator=(const Candidates&) = default;

  /// A change to the source, headers or options of any of `kernels` tunes afresh. Both forms
  /// throw Error for an empty or repeated name.
  Candidates& add(std::string name, std::initializer_list<Ref<cl_kernel>> kernels,
                  Operation operation);
  /// For work whose kernels are out of reach. A change to `version` tunes afresh.
  Candidates& add(std::string name, std::string_view version, Operation operation);

 private:
  friend struct tune::CandidatesData;
  std::shared_ptr<const tune::CandidatesData> data_;
};

/// The sizes with which to launch a kernel.
struct Launch {
  Range global{};
  Range local{};  ///< If left out, the configuration's own work-group size.
};

/// A kernel's source and the space to tune it over. Make it once and keep it: the constructor
/// reads the headers and visits every combination, so that a look-up need do neither.
///
/// Thread safety: immutable.
class CLPULSE_API TunableKernel {
 public:
  /// Sets the arguments of a kernel that was built for the configuration, and gives its sizes.
  /// It rejects a configuration by throwing.
  using Setup = std::function<Launch(cl_kernel, const Configuration&)>;

  /// `name` is the kernel function's, and `options` are for every build. Throws Error if no
  /// configuration meets the constraints.
  TunableKernel(std::string source, std::string name, const Space& space, std::string options = {});
  TunableKernel(const TunableKernel&) = default;
  TunableKernel& operator=(const TunableKernel&) = default;

 private:
  friend struct tune::KernelData;
  std::shared_ptr<const tune::KernelData> data_;
};

}  // namespace clpulse
