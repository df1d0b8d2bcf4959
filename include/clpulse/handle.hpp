// The OpenCL C API, at whichever version the program chose, and what every other header needs.
#pragma once

#include <CL/cl.h>

#include <concepts>

#include "clpulse/version.h"

// On a member of an exported class that only the library may call.
#define CLPULSE_INTERNAL __attribute__((visibility("hidden")))

namespace clpulse {

/// A CLHPP object, or anything else whose get() returns the OpenCL handle `Raw`.
template <typename T, typename Raw>
concept Wraps = requires(const T& object) {
  { object.get() } -> std::convertible_to<Raw>;
};

/// A parameter that takes an OpenCL handle or its CLHPP object alike. It owns no reference.
template <typename Raw>
class Ref {
 public:
  Ref(Raw raw) noexcept : raw_(raw) {}
  template <Wraps<Raw> T>
  Ref(const T& object) : raw_(object.get()) {}

  Raw get() const noexcept { return raw_; }

 private:
  Raw raw_;
};

}  // namespace clpulse
