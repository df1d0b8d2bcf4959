#include "cli/descriptors.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <string>
#include <vector>

namespace clpulse::cli {

void discard_stream(int stream) {
  const int null = open("/dev/null", O_RDWR);
  if (null == stream) return;
  if (dup2(null, stream) < 0) close(stream);
  close(null);
}

void close_descriptors_except(std::initializer_list<int> kept) {
  const auto is_kept = [&](int descriptor) { return std::ranges::count(kept, descriptor) != 0; };
  std::vector<int> listed;
  std::error_code unreadable;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd", unreadable)) {
    listed.push_back(std::stoi(entry.path().filename()));
  }
  for (const int descriptor : listed) {
    if (descriptor > STDERR_FILENO && !is_kept(descriptor)) close(descriptor);
  }
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (!is_kept(stream) || fcntl(stream, F_GETFD) < 0) discard_stream(stream);
  }
}

}  // namespace clpulse::cli
