#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "clpulse/tunable.hpp"
#include "runtime/owned.hpp"

namespace clpulse::tune {

struct Reference {
  cl_mem buffer;
  std::span<const std::byte> bytes;
  std::size_t width;  ///< Of one number.
  bool floating;
  Tolerance tolerance;
};

struct OutputsData {
  std::vector<std::shared_ptr<std::remove_pointer_t<cl_mem>>> changed;
  std::vector<Reference> references;
  std::vector<std::function<bool(cl_command_queue)>> functions;
  /// The kinds of check and their tolerances, as the store keeps them. Empty if there are none.
  std::string checks;

  static const OutputsData& of(const Outputs& outputs) { return *outputs.data_; }
  /// Outputs::expect, for numbers whose type is known only at run time.
  static void expect(Outputs& outputs, const Reference& reference) {
    outputs.expect(reference.buffer, reference.bytes, reference.width, reference.floating,
                   reference.tolerance);
  }
};

/// How the buffers differ from their references once `queue` has run. Empty if they do not.
std::string find_mismatch(cl_command_queue queue, const OutputsData& outputs);

/// A copy of the outputs on the device, which the destructor puts back.
///
/// Thread safety: none. The queue, which must be in order, and the outputs must outlive it.
class Snapshot {
 public:
  Snapshot(cl_command_queue queue, const OutputsData& outputs);
  ~Snapshot();
  Snapshot(const Snapshot&) = delete;
  Snapshot& operator=(const Snapshot&) = delete;

  /// Puts the copy back and waits for that. Throws Error.
  void restore() const;

 private:
  struct Copy {
    cl_mem original;
    runtime::Owned<cl_mem> buffer;
    std::size_t bytes;
    std::vector<std::size_t> region;  ///< Empty unless the original is an image.
  };

  cl_command_queue queue_;
  std::vector<Copy> copies_;
};

}  // namespace clpulse::tune
