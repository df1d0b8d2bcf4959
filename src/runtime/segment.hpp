#pragma once

#include <cstddef>

namespace clpulse::runtime {

/// System V shared memory that only this user can attach. It is marked for removal from the start,
/// so the kernel frees it with its last attachment, however the processes end.
///
/// Thread safety: immutable.
class Segment {
 public:
  /// Makes a zeroed one. Throws Error.
  explicit Segment(std::size_t size);
  /// Attaches one that has this size. Throws HandleError.
  Segment(int id, std::size_t size);
  Segment(const Segment&) = delete;
  Segment& operator=(const Segment&) = delete;
  ~Segment();

  int id() const { return id_; }
  void* address() const { return address_; }

 private:
  int id_;
  void* address_ = nullptr;
};

/// Throws the HandleError for a segment that no longer is what a handle says.
[[noreturn]] void refuse_stale_handle();

/// A positive number that stands for this process: the id of a segment that it alone has attached.
/// Unlike a process id, it ends with an exec or an unreaped death, and means the same in every PID
/// namespace. Throws Error.
int sign_of_life();
bool is_alive(int sign);

}  // namespace clpulse::runtime
