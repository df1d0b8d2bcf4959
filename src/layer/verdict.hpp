// The report at exit.
#pragma once

#include <string>

namespace clpulse::layer {

/// Arranges the report, which with --hang-after alone lists only leaked events.
void prepare_verdict();

/// Something that makes --check fail. Equal texts are counted together.
void add_finding(const std::string& text);

/// Reports what was found so far, and ends the process.
[[noreturn]] void end_hung_program();

}  // namespace clpulse::layer
