#pragma once

#include <algorithm>
#include <cstddef>

namespace clpulse {

/// A string literal as a template's argument.
template <std::size_t Length>
struct ConstantText {
  constexpr ConstantText(const char (&given)[Length]) { std::copy_n(given, Length, text); }
  char text[Length]{};
};

}  // namespace clpulse
