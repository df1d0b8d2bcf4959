#include "poller/slabs.hpp"

#include <new>
#include <utility>

namespace clpulse::poller {
namespace {

#ifdef __SANITIZE_ADDRESS__
constexpr bool kPooled = false;  // So that the sanitizer sees each record's life.
#else
constexpr bool kPooled = true;
#endif

}  // namespace

Slabs::~Slabs() {
  for (const Size& size : sizes_) free_slabs(size.slabs);
}

void Slabs::add_slab(Size& size, void* slab, std::size_t bytes) {
  size.slabs = new (slab) Node{size.slabs};
  std::size_t end = kSlabBytes;
  do {
    end -= bytes;
    size.free = new (static_cast<std::byte*>(slab) + end) Node{size.free};
  } while (end >= sizeof(Node) + bytes);
}

void Slabs::free_slabs(Node* slabs) {
  while (slabs != nullptr) ::operator delete(std::exchange(slabs, slabs->next));
}

void* Slabs::allocate(std::size_t bytes) {
  if (!kPooled) return ::operator new(bytes);
  Size& size = sizes_[bytes / sizeof(Node)];
  if (size.free == nullptr) add_slab(size, ::operator new(kSlabBytes), bytes);
  ++size.in_use;
  void* record = std::exchange(size.free, size.free->next);
  // Free records are cold after a long burst.
  for (std::size_t offset = 0; size.free != nullptr && offset < bytes; offset += 64)
    __builtin_prefetch(reinterpret_cast<const std::byte*>(size.free) + offset, 1);
  return record;
}

void Slabs::deallocate(void* record, std::size_t bytes) {
  if (!kPooled) return ::operator delete(record);
  Size& size = sizes_[bytes / sizeof(Node)];
  size.free = new (record) Node{size.free};
  if (--size.in_use == 0 && size.slabs->next != nullptr) {
    Node* kept = size.slabs;
    free_slabs(kept->next);
    size = {};
    add_slab(size, kept, bytes);
  }
}

}  // namespace clpulse::poller
