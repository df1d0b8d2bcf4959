// Lines of text between two processes of one user, on one machine.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>

namespace clpulse::os {

/// One end of a connection. It ends when either process does, even if that stays a zombie.
///
/// Thread safety: none.
class LineSocket {
 public:
  /// Nothing if this user has no LineListener of that name.
  static std::optional<LineSocket> connect_to(const std::string& name);

  LineSocket(LineSocket&& other) noexcept;
  LineSocket& operator=(LineSocket&&) = delete;
  ~LineSocket();

  pid_t peer() const { return peer_; }
  /// Does nothing if the other end has gone.
  void send(std::string_view line) const;
  /// The next line. Nothing once the connection has ended, or if there is none yet and not `waits`.
  std::optional<std::string> receive(bool waits);
  /// Whether receive() has come to the end.
  bool has_ended() const { return ended_; }

 private:
  friend class LineListener;
  explicit LineSocket(int descriptor);

  int descriptor_;
  pid_t peer_ = 0;
  bool is_own_users_ = false;
  bool ended_ = false;
};

/// Its name is not a file's, so that a kill leaves nothing behind.
///
/// Thread safety: none.
class LineListener {
 public:
  /// Throws std::system_error.
  LineListener();
  LineListener(const LineListener&) = delete;
  LineListener& operator=(const LineListener&) = delete;
  ~LineListener();

  const std::string& name() const { return name_; }
  /// Nothing if no process of this user is waiting.
  std::optional<LineSocket> accept() const;

 private:
  int descriptor_;
  std::string name_;
};

}  // namespace clpulse::os
