// The programs that the layer's tests run.
#pragma once

#include "support/commands.hpp"

namespace clpulse::test {

inline const std::string kProbe = CLPULSE_BUILD_DIR "/lib/clpulse/clpulse-probe";
inline const std::string kRepro = CLPULSE_BUILD_DIR "/bin/clpulse-repro";
inline const std::string kSubject = CLPULSE_BUILD_DIR "/tests/layer_subject";
inline const std::string kStrictDriver = CLPULSE_BUILD_DIR "/tests/liblayer_strict_driver.so";

inline Words subject(const std::string& name, const Words& numbers = {}) {
  return Words{kSubject, name} + numbers;
}

/// The strict driver goes between any simulated driver and clpulse's layer.
inline Words strictly(const Words& options = {}) {
  return Words{"sh", "-c", R"(OPENCL_LAYERS=${OPENCL_LAYERS:+$OPENCL_LAYERS:}$0 exec "$@")",
               kStrictDriver} +
         layered(options);
}

}  // namespace clpulse::test
