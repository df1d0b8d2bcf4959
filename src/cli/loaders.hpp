#pragma once

#include <filesystem>
#include <vector>

namespace clpulse::cli {

struct Loader {
  std::filesystem::path path;
  bool supports_layers = false;
};

/// Looks in the file for the name of the variable that it would have to read.
Loader inspect_loader(const std::filesystem::path& path);

/// Each libOpenCL.so.1 on this system, beginning with the one that a program gets by default.
std::vector<Loader> find_loaders();

}  // namespace clpulse::cli
