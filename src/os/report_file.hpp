// How the layer, in any process under `clpulse run`, tells the command what happened: it appends
// lines to a file that the command made.
#pragma once

#include <string>
#include <string_view>

namespace clpulse::report_file {

inline constexpr const char* kVariable = "CLPULSE_REPORT_FILE";

inline constexpr std::string_view kLoaded = "loaded\n";
inline constexpr std::string_view kCheckFailed = "check failed\n";

/// As the variable was at the first call. Empty if it was unset.
const std::string& path();
/// Sends one of the lines above. False if there is no `clpulse run` to tell.
bool tell(std::string_view line);

}  // namespace clpulse::report_file
