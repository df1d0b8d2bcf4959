#include "os/report_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "os/variables.hpp"

namespace clpulse::report_file {

const std::string& path() {
  static const auto* const kept = new std::string(text_variable(kVariable));
  return *kept;
}

bool tell(std::string_view line) {
  const int file = open(path().c_str(), O_WRONLY | O_APPEND | O_CLOEXEC | O_NOFOLLOW);
  if (file < 0) return false;
  const bool written = write(file, line.data(), line.size()) > 0;
  close(file);
  return written;
}

}  // namespace clpulse::report_file
