// The program's memory objects and shared allocations, and the bytes that a call's operands name.
#pragma once

#include <map>
#include <unordered_map>

#include "check/history.hpp"
#include "common/enqueue_calls.hpp"

namespace clpulse::check {

/// A buffer or an image with storage of its own, or an allocation of shared or unified memory.
struct Allocation {
  enum class Sharing : std::uint8_t {
    object,
    coarse,  ///< The host needs a map, as for an object.
    device_only,
    fine,  ///< The host may use it at any time.
    fine_with_atomics,
  };
  struct OpenMap {
    const void* pointer = nullptr;
    AccessPtr access;
  };

  MemoryName name;
  Sharing sharing = Sharing::object;
  /// Its own, or the host's if it has an address there.
  std::shared_ptr<AccessHistory> history;
  std::vector<OpenMap> open_maps;
  std::size_t objects = 0;  ///< That the program holds: it, its sub-buffers and images of it.
  bool freed = false;
  /// A snapshot gave up on a read that the driver may still make.
  std::atomic<bool> may_be_read = false;
};
using AllocationPtr = std::shared_ptr<Allocation>;

struct MemoryObject {
  struct Image {
    std::size_t pixel_size = 0;
    std::array<std::size_t, 3> extent{};
    std::size_t row_pitch = 0;
    std::size_t slice_pitch = 0;
    bool is_1d_array = false;
  };

  cl_mem handle = nullptr;
  cl_mem_flags flags = 0;
  AllocationPtr allocation;
  Region region;
  std::optional<Image> image;
  bool has_parent = false;
  /// The last release, once there has been one.
  std::optional<Actor> released_by;
};
using MemoryObjectPtr = std::shared_ptr<MemoryObject>;

/// What the driver says of an object that it has just made.
struct ObjectFacts {
  cl_mem handle = nullptr;
  cl_mem_flags flags = 0;
  std::size_t size = 0;
  cl_mem parent = nullptr;
  std::size_t offset = 0;
  const void* host_pointer = nullptr;
  std::optional<MemoryObject::Image> image;
};
/// It calls the driver, so no lock may be held.
ObjectFacts facts_of(cl_mem object);

/// Some bytes, and what they are part of.
struct Location {
  AllocationPtr allocation;  ///< Null for the host's own memory.
  MemoryObjectPtr object;    ///< Null for a pointer.
  Region region;
};

/// Thread safety: none.
class MemoryMap {
 public:
  void add_object(const ObjectFacts& facts);
  /// These two return null if it was not known.
  MemoryObjectPtr remove_object(cl_mem handle, const Actor& releaser);
  AllocationPtr remove_allocation(const void* pointer);
  void add_allocation(const void* pointer, std::size_t size, Allocation::Sharing sharing,
                      std::string_view type);

  MemoryObjectPtr object(const void* handle) const;
  AllocationPtr allocation_at(const void* pointer) const;

  /// One side of a transfer, a copy, a fill or a map. Nothing if the memory is not known.
  std::optional<Location> locate(const Memory& side, const Operands& operands) const;
  AccessHistory& history_of(const AllocationPtr& allocation) const {
    return allocation != nullptr ? *allocation->history : *host_history_;
  }
  bool is_on_host(const AllocationPtr& allocation) const {
    return &history_of(allocation) == host_history_.get();
  }

 private:
  AllocationPtr new_allocation(std::string_view type, const void* host_pointer, std::size_t size);

  std::unordered_map<const void*, MemoryObjectPtr> objects_;
  std::map<std::uint64_t, AllocationPtr> allocations_;  // By address.
  std::map<std::string_view, unsigned> made_;
  const std::shared_ptr<AccessHistory> host_history_ = std::make_shared<AccessHistory>();
};

inline std::uint64_t address_of(const void* pointer) {
  return std::bit_cast<std::uintptr_t>(pointer);
}

}  // namespace clpulse::check
