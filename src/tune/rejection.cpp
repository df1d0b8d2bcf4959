#include "tune/rejection.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <CL/opencl.hpp>

#include "clpulse/program_cache.hpp"
#include "common/names.hpp"

namespace clpulse::tune {
namespace {

// Some drivers compile a temporary file, with a new name each time.
std::string without_temporary_paths(std::string log) {
  for (std::size_t at = log.find('/'); at != std::string::npos; at = log.find('/', at + 1)) {
    const bool starts_path =
        at == 0 || std::string_view(" \n=").find(log[at - 1]) != std::string::npos;
    const std::size_t end = log.find_first_of(": \n", at);
    if (!starts_path || end == std::string::npos || log[end] != ':') continue;
    const std::string path = log.substr(at, end - at);
    // POCL keeps its file after a failure.
    if (access(path.c_str(), F_OK) != 0 || path.find("/tempfile") != std::string::npos)
      log.replace(at, path.size(), "source");
  }
  log.erase(log.find_last_not_of(" \n") + 1);
  return log;
}

}  // namespace

Rejected rejection_for(const std::exception& error) {
  if (const auto* rejected = dynamic_cast<const Rejected*>(&error)) return *rejected;
  if (const auto* build = dynamic_cast<const BuildError*>(&error)) {
    return Rejected(fmt::format("does not build ({}): {}", build->code_name(),
                                without_temporary_paths(build->log())),
                    build->code());
  }
  if (const auto* own = dynamic_cast<const Error*>(&error))
    return Rejected(own->what(), own->code());
  // Its message is only the name of the call.
  if (const auto* wrapped = dynamic_cast<const cl::Error*>(&error)) {
    return Rejected(fmt::format("{} failed ({})", error.what(), error_name(wrapped->err())),
                    wrapped->err());
  }
  return Rejected(*error.what() != '\0' ? error.what() : "threw an exception");
}

}  // namespace clpulse::tune
