#include "os/child.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <string_view>
#include <system_error>
#include <thread>

namespace clpulse {
namespace {

// A file rather than a pipe: the child never blocks on it, and its orphans cannot hold it open.
class OutputFile {
 public:
  OutputFile() : fd_(move_above_streams(memfd_create("clpulse-output", MFD_CLOEXEC))) {
    if (fd_ < 0) throw std::system_error(errno, std::generic_category(), "memfd_create");
    fcntl(fd_, F_SETFL, O_APPEND);
  }
  ~OutputFile() { close(fd_); }
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;

  int fd() const { return fd_; }

  std::string contents() const {
    std::string text;
    std::array<char, 65536> block{};
    while (true) {
      const ssize_t count = pread(fd_, block.data(), block.size(), static_cast<off_t>(text.size()));
      if (count <= 0) return text;
      text.append(block.data(), count);
    }
  }

 private:
  int fd_;
};

std::vector<std::string> environment_with(const std::vector<std::string>& additions) {
  std::vector<std::string> entries;
  const auto add_unless_set = [&](std::string_view entry) {
    const std::string_view name = entry.substr(0, entry.find('=') + 1);
    if (std::ranges::none_of(entries, [&](const auto& set) { return set.starts_with(name); })) {
      entries.emplace_back(entry);
    }
  };
  std::for_each(additions.rbegin(), additions.rend(), add_unless_set);
  for (char** entry = environ; *entry != nullptr; ++entry) add_unless_set(*entry);
  return entries;
}

pid_t spawn_in_own_group(const std::vector<std::string>& command,
                         const std::vector<std::string>& environment, int out, int err) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, out, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, err, STDERR_FILENO);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  pid_t child = 0;
  const int error = posix_spawnp(&child, command.at(0).c_str(), &actions, &attributes,
                                 exec_array(command).data(), exec_array(environment).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw std::system_error(error, std::generic_category(), command[0]);
  return child;
}

}  // namespace

std::vector<char*> exec_array(const std::vector<std::string>& words) {
  std::vector<char*> array;
  array.reserve(words.size() + 1);
  for (const auto& word : words) array.push_back(const_cast<char*>(word.c_str()));
  array.push_back(nullptr);
  return array;
}

int move_above_streams(int descriptor) {
  if (descriptor < 0 || descriptor > STDERR_FILENO) return descriptor;
  const int moved = fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  close(descriptor);
  return moved;
}

int shell_status(int wait_status) {
  return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

Captured run_captured(const std::vector<std::string>& command,
                      const std::vector<std::string>& environment,
                      std::chrono::milliseconds limit) {
  using Steady = std::chrono::steady_clock;
  const OutputFile out;
  const OutputFile err;
  const pid_t child =
      spawn_in_own_group(command, environment_with(environment), out.fd(), err.fd());
  const auto start = Steady::now();
  bool timed_out = false;
  int status = 0;
  while (waitpid(child, &status, WNOHANG) == 0) {
    const auto waited = Steady::now() - start;
    if (waited > limit) {
      timed_out = true;
      kill(-child, SIGKILL);
    }
    std::this_thread::sleep_for(std::clamp<Steady::duration>(
        waited / 20, std::chrono::milliseconds(1), std::chrono::milliseconds(50)));
  }
  return {shell_status(status), timed_out, out.contents(), err.contents()};
}

}  // namespace clpulse
