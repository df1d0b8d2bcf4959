#pragma once

#include "support/commands.hpp"

namespace clpulse::test {

inline const std::string kCheckSubject = CLPULSE_BUILD_DIR "/tests/check_subject";

inline Words checked(const Words& programs, const Words& options = {}) {
  return Words{kClpulse, "check"} + options + Words{"--", kCheckSubject} + programs;
}

}  // namespace clpulse::test
