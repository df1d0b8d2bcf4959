// How the layer, in any process under `clpulse run`, tells the command what happened: it appends
// lines to a file that the command made.
#pragma once

#include <string_view>

namespace clpulse::report_file {

inline constexpr const char* kVariable = "CLPULSE_REPORT_FILE";

inline constexpr std::string_view kLoaded = "loaded\n";
inline constexpr std::string_view kCheckFailed = "check failed\n";

}  // namespace clpulse::report_file
