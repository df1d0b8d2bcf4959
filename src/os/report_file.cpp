#include "os/report_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "os/thread.hpp"
#include "os/variables.hpp"

namespace clpulse::report_file {

const std::string& path() {
  static const auto* const kept = new std::string(text_variable(kVariable));
  return *kept;
}

bool tell(std::string_view line) { return append(path(), line); }

bool append(const std::string& path, std::string_view text) {
  const os::NoCancellation no_cancellation;
  const int file = open(path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC | O_NOFOLLOW);
  if (file < 0) return false;
  const bool written = write(file, text.data(), text.size()) == static_cast<ssize_t>(text.size());
  close(file);
  return written;
}

}  // namespace clpulse::report_file
