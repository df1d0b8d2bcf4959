#pragma once

#include <functional>
#include <string>

#include "clpulse/error.hpp"

namespace clpulse::test {

/// The message of the Error that `call` throws, or empty if it throws none.
inline std::string refusal(const std::function<void()>& call) try {
  call();
  return "";
} catch (const Error& error) {
  return error.what();
}

}  // namespace clpulse::test
