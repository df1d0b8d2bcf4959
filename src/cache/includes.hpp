// What a source depends on besides its own text. No OpenCL calls.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace clpulse::runtime {

/// `text` without a byte-order mark or trailing nulls, and with LF for every kind of line end.
std::string clean_source(std::string_view text);

/// The names in the include directives of a clean source, whatever #if surrounds them. Empty if
/// only a preprocessor could tell, as when a macro names a header.
std::optional<std::vector<std::string>> included_names(std::string_view text);

/// A text that changes whenever a header that a clean source may include does. It is "" if there
/// are no includes, and there is none if a header cannot be found or read.
///
/// Drivers differ in where they look first, so this covers every file that a name could mean:
/// beside the including header, in the current folder, and in each -I folder.
std::optional<std::string> fingerprint_headers(std::string_view source, std::string_view options);

}  // namespace clpulse::runtime
