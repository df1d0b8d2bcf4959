#include "cli/report_channel.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <sstream>
#include <stdexcept>

#include "os/report_file.hpp"
#include "os/variables.hpp"

namespace clpulse::cli {
namespace {

// Begins a line that names the file of a nested run, which may not have handed over its lines yet
// when the enclosing run ends.
constexpr std::string_view kNestedRun = "nested ";

std::string read_text(const std::string& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

std::string read_with_nested_runs(const std::string& path) {
  std::string nested;
  std::istringstream lines(read_text(path));
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with(kNestedRun))
      nested += read_with_nested_runs(line.substr(kNestedRun.size()));
  }
  // Read again, since a nested run appends its lines here before it deletes its own file.
  return nested + read_text(path);
}

}  // namespace

ReportChannel::ReportChannel() {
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

void ReportChannel::publish() {
  enclosing_path_ = text_variable(report_file::kVariable);
  report_file::append(enclosing_path_, std::string(kNestedRun) + path_ + "\n");
  setenv(report_file::kVariable, path_.c_str(), 1);
}

ReportChannel::Report ReportChannel::read() const {
  const std::string text = read_with_nested_runs(path_);
  return {.exists = !text.empty(),
          .layer_loaded = text.find(report_file::kLoaded) != std::string::npos,
          .check_failed = text.find(report_file::kCheckFailed) != std::string::npos};
}

std::string ReportChannel::text() const { return read_text(path_); }

void ReportChannel::remove() const noexcept {
  std::string for_enclosing;
  std::istringstream lines(enclosing_path_.empty() ? std::string() : text());
  for (std::string line; std::getline(lines, line);) {
    if (!line.starts_with('{')) for_enclosing += line + '\n';  // Findings are printed only once.
  }
  report_file::append(enclosing_path_, for_enclosing);
  unlink(path_.c_str());
}

}  // namespace clpulse::cli
