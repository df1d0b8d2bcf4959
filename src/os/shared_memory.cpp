#include "os/shared_memory.hpp"

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <cstring>

#include "os/child.hpp"

namespace clpulse::os {
namespace {

constexpr std::size_t kMostDescriptors = 8;

// A message with one byte of data, and room for descriptors and credentials.
struct Message {
  char byte = 0;
  iovec data{&byte, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(kMostDescriptors * sizeof(int)) +
                                        CMSG_SPACE(sizeof(ucred))> control{};
  msghdr header{.msg_iov = &data,
                .msg_iovlen = 1,
                .msg_control = control.data(),
                .msg_controllen = control.size()};
};

int datagram_socket() { return move_above_streams(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0)); }

sockaddr_un address_of(const std::string& path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  path.copy(address.sun_path, sizeof address.sun_path - 1);
  return address;
}

}  // namespace

int make_memory_file(const char* name, std::size_t size) {
  rlimit limit{};  // Going past it would raise SIGXFSZ.
  if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur < size) return -1;
  const int file = move_above_streams(memfd_create(name, MFD_CLOEXEC));
  if (file < 0 || ftruncate(file, static_cast<off_t>(size)) == 0) return file;
  close(file);
  return -1;
}

void* map_memory(int descriptor, std::size_t size) {
  struct stat status{};
  if (descriptor >= 0 &&
      (fstat(descriptor, &status) != 0 || static_cast<std::size_t>(status.st_size) != size)) {
    return nullptr;
  }
  const int kind = descriptor >= 0 ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS;
  // All pages at once cost far less than a fault for each.
  void* memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, kind | MAP_POPULATE, descriptor, 0);
  return memory != MAP_FAILED ? memory : nullptr;
}

void unmap_memory(void* memory, std::size_t size) { munmap(memory, size); }

int open_mailbox(const std::string& path) {
  const int box = datagram_socket();
  const int on = 1;
  const sockaddr_un address = address_of(path);
  if (path.size() < sizeof address.sun_path &&
      setsockopt(box, SOL_SOCKET, SO_PASSCRED, &on, sizeof on) == 0 &&
      bind(box, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0) {
    return box;
  }
  close(box);
  return -1;
}

bool send_descriptors(const std::string& mailbox, std::span<const int> descriptors) {
  struct stat status{};  // Once its owner has gone, another user could take the name.
  if (lstat(mailbox.c_str(), &status) != 0 || status.st_uid != getuid()) return false;
  if (descriptors.size() > kMostDescriptors) return false;
  Message message;
  message.header.msg_controllen = CMSG_SPACE(descriptors.size_bytes());
  cmsghdr* rights = CMSG_FIRSTHDR(&message.header);
  rights->cmsg_level = SOL_SOCKET;
  rights->cmsg_type = SCM_RIGHTS;
  rights->cmsg_len = CMSG_LEN(descriptors.size_bytes());
  std::memcpy(CMSG_DATA(rights), descriptors.data(), descriptors.size_bytes());

  const int from = datagram_socket();
  const timeval patience{.tv_sec = 1};
  const sockaddr_un to = address_of(mailbox);
  const bool sent = connect(from, reinterpret_cast<const sockaddr*>(&to), sizeof to) == 0 &&
                    setsockopt(from, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience) == 0 &&
                    sendmsg(from, &message.header, MSG_NOSIGNAL) == 1;
  close(from);
  return sent;
}

std::optional<Delivery> receive_descriptors(int mailbox) {
  Message message;
  if (recvmsg(mailbox, &message.header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC) <= 0) return std::nullopt;
  Delivery delivery;
  for (cmsghdr* part = CMSG_FIRSTHDR(&message.header); part != nullptr;
       part = CMSG_NXTHDR(&message.header, part)) {
    const std::size_t size = part->cmsg_len - CMSG_LEN(0);
    if (part->cmsg_type == SCM_RIGHTS) {
      delivery.descriptors.resize(size / sizeof(int));
      std::memcpy(delivery.descriptors.data(), CMSG_DATA(part), size);
    } else if (part->cmsg_type == SCM_CREDENTIALS && size == sizeof(ucred)) {
      ucred sender{};
      std::memcpy(&sender, CMSG_DATA(part), size);
      if (sender.uid == getuid()) delivery.sender = sender.pid;
    }
  }
  return delivery;
}

}  // namespace clpulse::os
