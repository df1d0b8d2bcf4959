#include "clpulse/error.hpp"

#include "common/names.hpp"
#include "runtime/check.hpp"

namespace clpulse {

Error::Error(cl_int code, const std::string& message)
    : std::runtime_error(message + " (" + std::string(error_name(code)) + ")"), code_(code) {}

std::string_view Error::code_name() const noexcept { return error_name(code_); }

void runtime::check(cl_int code, std::string_view doing) {
  if (code != CL_SUCCESS) throw Error(code, "could not " + std::string(doing));
}

}  // namespace clpulse
