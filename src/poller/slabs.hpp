#pragma once

#include <array>
#include <cstddef>
#include <memory_resource>

namespace clpulse::poller {

/// Small records at their exact size and in constant time: malloc's headers alone would take a
/// pending callback past 128 bytes, and the standard pool searches its chunks. Memory goes back
/// when the last record of a size is freed.
///
/// Thread safety: none.
class Slabs final : public std::pmr::memory_resource {
 public:
  Slabs() = default;
  Slabs(const Slabs&) = delete;
  Slabs& operator=(const Slabs&) = delete;
  ~Slabs() override;

 private:
  struct Node {
    Node* next;
  };
  struct Size {
    Node* slabs = nullptr;
    Node* free = nullptr;
    std::size_t in_use = 0;
  };

  static constexpr std::size_t kLargest = 80;
  static constexpr std::size_t kSlabBytes = 8192;

  void* do_allocate(std::size_t bytes, std::size_t alignment) override;
  void do_deallocate(void* record, std::size_t bytes, std::size_t alignment) override;
  bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }

  static bool pooled(std::size_t bytes, std::size_t alignment);
  static void add_slab(Size& size, void* slab, std::size_t bytes);
  static void free_slabs(Node* slabs);

  std::array<Size, kLargest / sizeof(Node) + 1> sizes_{};
};

}  // namespace clpulse::poller
