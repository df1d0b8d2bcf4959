#include "os/process_view.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <sstream>

#include "os/child.hpp"

namespace clpulse {

ProcessView::ProcessView(const std::string& name)
    : folder_(move_above_streams(open(("/proc/" + name).c_str(), O_DIRECTORY | O_CLOEXEC))) {}

ProcessView::~ProcessView() { close(folder_); }

ProcessView::Status ProcessView::status() const {
  std::array<char, 1024> line{};
  const int file = openat(folder_, "stat", O_RDONLY | O_CLOEXEC);
  if (file < 0 && (errno == EMFILE || errno == ENFILE || errno == ENOMEM)) return {.state = '?'};
  const ssize_t size = read(file, line.data(), line.size());
  close(file);
  if (size <= 0) return {};

  // The second field is the name, which may hold spaces and parentheses.
  const std::string text(line.data(), size);
  std::istringstream fields(text.substr(text.rfind(')') + 1));
  const auto skip = [&](int count) {
    for (std::string field; count > 0; --count) fields >> field;
  };
  Status status;
  fields >> status.state >> status.parent;
  skip(4);
  fields >> status.flags;
  skip(10);
  fields >> status.threads;
  return status;
}

bool ProcessView::is_stopped() const { return status().state == 'T'; }

bool ProcessView::has_ended() const {
  const Status now = status();
  // A process also shows as a zombie when only its main thread has ended.
  return now.state == 'X' || (now.state == 'Z' && now.threads <= 1);
}

bool ProcessView::has_closed(const struct stat& file) const {
  DIR* const listing = fdopendir(openat(folder_, "fd", O_DIRECTORY | O_CLOEXEC));
  if (listing == nullptr) return false;
  bool may_be_open = false;
  for (const dirent* entry = nullptr; !may_be_open && (entry = readdir(listing)) != nullptr;) {
    struct stat other{};
    may_be_open = fstatat(dirfd(listing), entry->d_name, &other, 0) == 0
                      ? other.st_dev == file.st_dev && other.st_ino == file.st_ino
                      : errno == EACCES;
  }
  closedir(listing);
  // An exiting process loses its descriptors some time before its end is announced.
  constexpr unsigned long kExiting = 0x4;  // PF_EXITING
  return !may_be_open && (status().flags & kExiting) == 0;
}

}  // namespace clpulse
