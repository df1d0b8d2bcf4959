// Functions, files and lines for the addresses in a call stack, through elfutils.
#pragma once

#include <map>
#include <memory>

#include "check/finding.hpp"

namespace clpulse::cli {

class Symbols {
 public:
  Symbols();
  ~Symbols();

  /// With a frame for each inlined call too. It starts at the program's own code, past the loader,
  /// the layers and Khronos's C++ bindings, and ends at `main`.
  std::vector<check::Frame> resolve(const std::vector<check::Frame>& stack);

 private:
  class Module;
  std::map<std::string, std::unique_ptr<Module>> modules_;
};

}  // namespace clpulse::cli
