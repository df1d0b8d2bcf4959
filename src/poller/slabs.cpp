#include "poller/slabs.hpp"

#include <new>
#include <utility>

namespace clpulse::poller {

Slabs::~Slabs() {
  for (const Size& size : sizes_) free_slabs(size.slabs);
}

bool Slabs::pooled([[maybe_unused]] std::size_t bytes, [[maybe_unused]] std::size_t alignment) {
#ifdef __SANITIZE_ADDRESS__
  return false;  // So that the sanitizer sees each record's life.
#else
  return bytes != 0 && bytes <= kLargest && bytes % sizeof(Node) == 0 && alignment <= alignof(Node);
#endif
}

void Slabs::add_slab(Size& size, void* slab, std::size_t bytes) {
  size.slabs = new (slab) Node{size.slabs};
  for (std::size_t end = kSlabBytes; end >= sizeof(Node) + bytes; end -= bytes) {
    size.free = new (static_cast<std::byte*>(slab) + end - bytes) Node{size.free};
  }
}

void Slabs::free_slabs(Node* slabs) {
  while (slabs != nullptr) ::operator delete(std::exchange(slabs, slabs->next));
}

void* Slabs::do_allocate(std::size_t bytes, std::size_t alignment) {
  if (!pooled(bytes, alignment)) return ::operator new(bytes);
  Size& size = sizes_[bytes / sizeof(Node)];
  if (size.free == nullptr) add_slab(size, ::operator new(kSlabBytes), bytes);
  ++size.in_use;
  return std::exchange(size.free, size.free->next);
}

void Slabs::do_deallocate(void* record, std::size_t bytes, std::size_t alignment) {
  if (!pooled(bytes, alignment)) return ::operator delete(record);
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
