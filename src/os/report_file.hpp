// How the layer, in any process under `clpulse run`, tells the command what happened: it appends
// lines to a file that the command made.
#pragma once

#include <string>
#include <string_view>

namespace clpulse::report_file {

inline constexpr const char* kVariable = "CLPULSE_REPORT_FILE";

/// The file of the nearest command that checks, and will print the findings.
inline constexpr const char* kFindingsVariable = "CLPULSE_FINDINGS_FILE";

inline constexpr std::string_view kLoaded = "loaded\n";
inline constexpr std::string_view kCheckFailed = "check failed\n";

/// As the variable was at the first call. Empty if it was unset.
const std::string& path();
/// Sends one of the lines above. False if there is no `clpulse run` to tell.
bool tell(std::string_view line);
/// Appends to a file that exists. It never creates one: its command may have ended, and nothing
/// would delete it.
bool append(const std::string& path, std::string_view text);

}  // namespace clpulse::report_file
