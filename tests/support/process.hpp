#pragma once

#include <chrono>
#include <filesystem>
#include <string>
#include <vector>

#include "os/child.hpp"

namespace clpulse::test {

/// Runs a command to its end, or kills it and its children at the limit.
inline Captured run(const std::vector<std::string>& command,
                    const std::vector<std::string>& environment = {},
                    std::chrono::seconds limit = std::chrono::seconds(120)) {
  return run_captured(command, environment, limit);
}

/// A new empty folder, removed with its contents at the end of the scope.
class ScratchFolder {
 public:
  ScratchFolder();
  ~ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;

  const std::filesystem::path& path() const { return path_; }
  std::string operator/(const std::string& name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

std::string read_file(const std::filesystem::path& path);
void write_file(const std::filesystem::path& path, const std::string& contents);

inline bool contains(const std::string& text, const std::string& part) {
  return text.find(part) != std::string::npos;
}

}  // namespace clpulse::test
