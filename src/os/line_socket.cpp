#include "os/line_socket.hpp"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstddef>
#include <system_error>
#include <utility>

#include "os/child.hpp"

namespace clpulse::os {
namespace {

constexpr std::size_t kLongestLine = 4096;
// A name in Linux's abstract namespace follows a zero byte.
constexpr std::size_t kBeforeName = offsetof(sockaddr_un, sun_path) + 1;

int packet_socket(int flags) {
  return move_above_streams(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | flags, 0));
}

}  // namespace

LineSocket::LineSocket(int descriptor) : descriptor_(descriptor) {
  ucred other{};
  socklen_t size = sizeof other;
  is_own_users_ =
      getsockopt(descriptor, SOL_SOCKET, SO_PEERCRED, &other, &size) == 0 && other.uid == geteuid();
  peer_ = other.pid;
}

LineSocket::LineSocket(LineSocket&& other) noexcept
    : descriptor_(std::exchange(other.descriptor_, -1)),
      peer_(other.peer_),
      is_own_users_(other.is_own_users_),
      ended_(other.ended_) {}

LineSocket::~LineSocket() {
  if (descriptor_ >= 0) close(descriptor_);
}

std::optional<LineSocket> LineSocket::connect_to(const std::string& name) {
  sockaddr_un address{.sun_family = AF_UNIX};
  const std::size_t length = name.copy(address.sun_path + 1, sizeof address.sun_path - 1);
  const int descriptor = packet_socket(0);
  const bool connected = connect(descriptor, reinterpret_cast<const sockaddr*>(&address),
                                 static_cast<socklen_t>(kBeforeName + length)) == 0;
  LineSocket made(descriptor);
  if (!connected || !made.is_own_users_) return std::nullopt;
  return made;
}

void LineSocket::send(std::string_view line) const {
  // With its end marked, an empty line differs from the end of the connection.
  const std::string packet = std::string(line.substr(0, kLongestLine - 1)) + '\n';
  while (::send(descriptor_, packet.data(), packet.size(), MSG_NOSIGNAL) < 0 && errno == EINTR) {
  }
}

std::optional<std::string> LineSocket::receive(bool waits) {
  std::array<char, kLongestLine> packet{};
  ssize_t size = 0;
  do {
    size = recv(descriptor_, packet.data(), packet.size(), waits ? 0 : MSG_DONTWAIT);
  } while (size < 0 && errno == EINTR);
  if (size > 0) return std::string(packet.data(), size - 1);
  ended_ = size == 0 || errno != EAGAIN;
  return std::nullopt;
}

LineListener::LineListener() : descriptor_(packet_socket(SOCK_NONBLOCK)) {
  sockaddr_un address{.sun_family = AF_UNIX};
  auto* const generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  // Given no name, the kernel picks a free one.
  if (bind(descriptor_, generic, sizeof(sa_family_t)) != 0 || listen(descriptor_, SOMAXCONN) != 0 ||
      getsockname(descriptor_, generic, &size) != 0) {
    const int error = errno;
    close(descriptor_);
    throw std::system_error(error, std::generic_category(), "cannot open a local socket");
  }
  name_.assign(address.sun_path + 1, size - kBeforeName);
}

LineListener::~LineListener() { close(descriptor_); }

std::optional<LineSocket> LineListener::accept() const {
  for (;;) {
    const int descriptor = move_above_streams(accept4(descriptor_, nullptr, nullptr, SOCK_CLOEXEC));
    if (descriptor < 0) return std::nullopt;
    if (LineSocket accepted(descriptor); accepted.is_own_users_) return accepted;
  }
}

}  // namespace clpulse::os
