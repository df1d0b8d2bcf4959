#pragma once

#include <array>
#include <cstddef>
#include <new>
#include <utility>

namespace clpulse::poller {

/// Small records at their exact size and in constant time: malloc's headers alone would take a
/// pending callback past 128 bytes, and the standard pool searches its chunks. Memory goes back
/// when the last record of a size is freed.
///
/// Thread safety: none.
class Slabs {
 public:
  Slabs() = default;
  Slabs(const Slabs&) = delete;
  Slabs& operator=(const Slabs&) = delete;
  ~Slabs();

  /// Throws std::bad_alloc. The constructor must not throw.
  template <typename T, typename... Args>
  T* make(Args&&... args) {
    static_assert(sizeof(T) <= kLargest && alignof(T) == alignof(Node));
    return new (allocate(sizeof(T))) T(std::forward<Args>(args)...);
  }
  template <typename T>
  void destroy(T* record) {
    record->~T();
    deallocate(record, sizeof(T));
  }

  /// For a class's own operators. `bytes` is a multiple of a pointer's size, up to kLargest.
  void* allocate(std::size_t bytes);
  void deallocate(void* record, std::size_t bytes);

  static constexpr std::size_t kLargest = 256;

 private:
  struct Node {
    Node* next;
  };
  struct Size {
    Node* slabs = nullptr;
    Node* free = nullptr;
    std::size_t in_use = 0;
  };

  static constexpr std::size_t kSlabBytes = 16384;

  static void add_slab(Size& size, void* slab, std::size_t bytes);
  static void free_slabs(Node* slabs);

  std::array<Size, kLargest / sizeof(Node) + 1> sizes_{};
};

}  // namespace clpulse::poller
