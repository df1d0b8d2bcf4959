// The programs that the layer's tests run.
#pragma once

#include "support/commands.hpp"

namespace clpulse::test {

inline const std::string kProbe = CLPULSE_BUILD_DIR "/lib/clpulse/clpulse-probe";
inline const std::string kRepro = CLPULSE_BUILD_DIR "/bin/clpulse-repro";
inline const std::string kSubject = CLPULSE_BUILD_DIR "/tests/layer_subject";

inline Words subject(const std::string& name, const Words& numbers = {}) {
  return Words{kSubject, name} + numbers;
}

}  // namespace clpulse::test
