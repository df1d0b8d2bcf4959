#pragma once

#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <sstream>
#include <stdexcept>
#include <string>

#include "os/report_file.hpp"
#include "os/variables.hpp"

namespace clpulse::cli {

/// The temporary file where the layer, in any process of the command, says that it loaded and what
/// --check found.
class ReportChannel {
 public:
  ReportChannel() {
    for (const std::string& folder :
         {text_variable("TMPDIR"), std::string("/tmp"), std::string("/dev/shm")}) {
      std::string name = folder + "/clpulse-run-XXXXXX";
      const int file = folder.starts_with('/') ? mkstemp(name.data()) : -1;
      if (file < 0) continue;
      // A full disk still allows an empty file. The first block has room for the layer's lines.
      const bool has_room = write(file, "\n", 1) == 1;
      close(file);
      if (!has_room) {
        unlink(name.c_str());
        continue;
      }
      path_ = name;
      return;
    }
    throw std::runtime_error(
        "cannot make a temporary file; set TMPDIR to a writable folder with free space");
  }
  ReportChannel(const ReportChannel&) = delete;
  ReportChannel& operator=(const ReportChannel&) = delete;
  ~ReportChannel() { unlink(path_.c_str()); }

  const std::string& path() const { return path_; }
  std::string contents() const {
    std::ostringstream text;
    text << std::ifstream(path_).rdbuf();
    return text.str();
  }

 private:
  std::string path_;
};

}  // namespace clpulse::cli
