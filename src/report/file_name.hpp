// The names of report files: %p is the process id, %q{NAME} a variable's value, and %% a percent
// sign. A bad pattern throws std::runtime_error, which says what is wrong with it.
#pragma once

#include <string>
#include <string_view>

namespace clpulse::report {

/// A variable that is not set expands to nothing.
std::string expand_file_name(std::string_view pattern, int process);

/// The pattern that means the same from any working directory.
std::string absolute_pattern(const std::string& pattern);

/// Throws unless a process could write the file. It changes nothing. Of a folder whose name depends
/// on the process, only the part before that can be checked.
void require_writable(const std::string& pattern);

/// "out.csv" and "12" give "out.12.csv".
std::string with_suffix(const std::string& path, const std::string& suffix);

}  // namespace clpulse::report
