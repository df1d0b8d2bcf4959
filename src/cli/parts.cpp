#include "cli/parts.hpp"

#include <sstream>
#include <stdexcept>

#include "os/variables.hpp"

namespace clpulse::cli {

std::filesystem::path find_part(std::string_view relative_path) {
  const auto bin = std::filesystem::read_symlink("/proc/self/exe").parent_path();
  const auto installed = (bin / CLPULSE_BIN_TO_LIB / relative_path).lexically_normal();
  const auto built = bin.parent_path() / "lib" / relative_path;
  const auto found = exists(installed) || !exists(built) ? installed : built;
  if (!exists(found)) {
    throw std::runtime_error(found.string() + " is missing; build or install all of clpulse");
  }
  if (found.string().find(':') != std::string::npos) {
    throw std::runtime_error("OPENCL_LAYERS cannot name " + found.string() +
                             ", which has a colon in it; move clpulse to another folder");
  }
  return found;
}

std::vector<std::string> list_variable(const char* name) {
  std::vector<std::string> entries;
  std::istringstream list(text_variable(name));
  for (std::string entry; std::getline(list, entry, ':');) {
    if (!entry.empty()) entries.push_back(entry);
  }
  return entries;
}

std::string joined(const std::vector<std::string>& entries) {
  std::string list;
  for (const std::string& entry : entries) {
    if (!entry.empty()) list += (list.empty() ? "" : ":") + entry;
  }
  return list;
}

bool is_our_layer(const std::string& entry) {
  return std::filesystem::path(entry).filename() == kLayerFile;
}

std::string layers_without_ours() {
  std::vector<std::string> layers = list_variable("OPENCL_LAYERS");
  std::erase_if(layers, is_our_layer);
  return joined(layers);
}

std::string layers_with_ours() { return joined({layers_without_ours(), find_part(kLayerFile)}); }

}  // namespace clpulse::cli
