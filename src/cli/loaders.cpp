#include "cli/loaders.hpp"

#include <algorithm>
#include <fstream>
#include <sstream>

#include "cli/parts.hpp"
#include "os/child.hpp"

namespace clpulse::cli {
namespace {

constexpr std::string_view kLoaderName = "libOpenCL.so.1";

std::vector<std::filesystem::path> loaders_in_linker_cache() try {
  std::vector<std::filesystem::path> paths;
  std::istringstream listing(
      run_captured({"/sbin/ldconfig", "-p"}, {}, std::chrono::seconds(10)).out);
  for (std::string line; std::getline(listing, line);) {
    const std::size_t arrow = line.find(" => ");
    const bool is_64_bit = line.find("64") < arrow;
    if (arrow != std::string::npos && line.ends_with(kLoaderName) &&
        is_64_bit == (sizeof(void*) == 8)) {
      paths.emplace_back(line.substr(arrow + 4));
    }
  }
  return paths;
} catch (const std::system_error&) {
  return {};  // A system with no such cache.
}

}  // namespace

Loader inspect_loader(const std::filesystem::path& path) {
  std::ostringstream contents;
  contents << std::ifstream(path, std::ios::binary).rdbuf();
  return {path, contents.view().find("OPENCL_LAYERS") != std::string_view::npos};
}

std::vector<Loader> find_loaders() {
  std::vector<std::filesystem::path> paths;
  for (const std::string& preloaded : list_variable("LD_PRELOAD")) {
    if (preloaded.find("libOpenCL") != std::string::npos) paths.emplace_back(preloaded);
  }
  for (const std::string& folder : list_variable("LD_LIBRARY_PATH")) {
    paths.push_back(std::filesystem::path(folder) / kLoaderName);
  }
  std::ranges::copy(loaders_in_linker_cache(), std::back_inserter(paths));
  for (const char* folder : {"/usr/lib64", "/usr/lib"})
    paths.push_back(std::filesystem::path(folder) / kLoaderName);

  std::vector<Loader> loaders;
  for (const auto& path : paths) {
    std::error_code unreadable;
    if (is_regular_file(path, unreadable)) loaders.push_back(inspect_loader(path));
  }
  return loaders;
}

}  // namespace clpulse::cli
