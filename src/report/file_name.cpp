#include "report/file_name.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <climits>
#include <cstdlib>
#include <cstring>
#include <stdexcept>

#include "os/variables.hpp"

namespace clpulse::report {
namespace {

struct Expansion {
  std::string path;
  /// Where the first part is that another process may expand differently.
  std::size_t varies_from = std::string::npos;
};

Expansion expand(std::string_view pattern, int process) {
  Expansion result;
  for (std::string_view rest = pattern; !rest.empty();) {
    if (rest[0] != '%' || rest.starts_with("%%")) {
      result.path += rest[0];
      rest.remove_prefix(rest[0] == '%' ? 2 : 1);
      continue;
    }
    result.varies_from = std::min(result.varies_from, result.path.size());
    const std::size_t close = rest.find('}');
    if (rest.starts_with("%p")) {
      result.path += std::to_string(process);
      rest.remove_prefix(2);
    } else if (rest.starts_with("%q{") && close != std::string_view::npos && close > 3) {
      result.path += text_variable(std::string(rest.substr(3, close - 3)).c_str());
      rest.remove_prefix(close + 1);
    } else {
      throw std::runtime_error("in '" + std::string(pattern) +
                               "', a percent sign must begin %p, %q{NAME} or %%");
    }
  }
  return result;
}

// Each gives an errno value, or zero. Permissions alone do not tell, as in /proc.
int try_creating_in(const std::string& folder) {
  std::string name = folder + ".clpulse-XXXXXX";
  const int file = mkostemp(name.data(), O_CLOEXEC);
  if (file < 0) return errno;
  close(file);
  unlink(name.c_str());
  return 0;
}

int try_existing(const std::string& path, const struct stat& status) {
  if (S_ISDIR(status.st_mode)) return EISDIR;
  // Opening a pipe would end its reader's input.
  if (!S_ISREG(status.st_mode)) return access(path.c_str(), W_OK) == 0 ? 0 : errno;
  const int file = open(path.c_str(), O_WRONLY | O_CLOEXEC);
  if (file < 0) return errno;
  close(file);
  return 0;
}

int try_writing(const Expansion& name) {
  struct stat status{};
  if (name.varies_from == std::string::npos) {
    if (stat(name.path.c_str(), &status) == 0) return try_existing(name.path, status);
    if (errno != ENOENT) return errno;
  }
  const std::string fixed = name.path.substr(0, name.varies_from);
  const std::string folder = fixed.substr(0, fixed.rfind('/') + 1);
  if (name.path.find('/', folder.size()) == std::string::npos) return try_creating_in(folder);
  return access((folder + ".").c_str(), X_OK) == 0 ? 0 : errno;
}

}  // namespace

std::string expand_file_name(std::string_view pattern, int process) {
  return expand(pattern, process).path;
}

std::string absolute_pattern(const std::string& pattern) {
  std::string folder(PATH_MAX, '\0');
  if (expand(pattern, 0).path.starts_with('/') || getcwd(folder.data(), folder.size()) == nullptr) {
    return pattern;
  }
  folder.resize(std::strlen(folder.c_str()));
  std::string result;
  for (const char c : folder) result.append(c == '%' ? 2 : 1, c);
  return result + "/" + pattern;
}

void require_writable(const std::string& pattern) {
  if (pattern.empty()) throw std::runtime_error("the file name is empty");
  if (const int error = try_writing(expand(pattern, getpid())); error != 0) {
    throw std::runtime_error("cannot write '" + pattern + "': " + std::strerror(error));
  }
}

std::string with_suffix(const std::string& path, const std::string& suffix) {
  const std::size_t name = path.rfind('/') + 1;
  const std::size_t dot = path.rfind('.');
  const std::size_t place = dot != std::string::npos && dot > name ? dot : path.size();
  return path.substr(0, place) + "." + suffix + path.substr(place);
}

}  // namespace clpulse::report
