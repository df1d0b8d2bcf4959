#include "report/allocations.hpp"

#include <bit>
#include <map>
#include <unordered_map>

#include "core/model.hpp"
#include "report/journal_writer.hpp"

namespace clpulse::report {
namespace {

struct MemoryObject {
  std::size_t own_bytes = 0;
  cl_mem parent = nullptr;
  std::size_t references = 1;
};

struct Allocations {
  std::map<std::uintptr_t, Allocation> by_address;
  std::unordered_map<cl_mem, MemoryObject> objects;
  std::uint64_t device_bytes = 0;

  void add_device_bytes(std::size_t bytes) {
    device_bytes += bytes;
    Counters* all = counters();
    if (all != nullptr && device_bytes > all->peak_memory) all->peak_memory = device_bytes;
  }
};

auto allocations() { return os::per_process<Guarded<Allocations>>().lock(); }

}  // namespace

void note_allocation(const void* pointer, Allocation allocation) noexcept try {
  if (pointer == nullptr) return;
  note_frees({&pointer, 1});
  const auto known = allocations();
  known->by_address[std::bit_cast<std::uintptr_t>(pointer)] = allocation;
  if (allocation.location == Location::device) known->add_device_bytes(allocation.size);
} catch (const std::bad_alloc&) {
  warn_of_lost_row();
}

void note_frees(std::span<const void* const> pointers) noexcept try {
  const auto known = allocations();
  for (const void* pointer : pointers) {
    const auto freed = known->by_address.extract(std::bit_cast<std::uintptr_t>(pointer));
    if (freed && freed.mapped().location == Location::device)
      known->device_bytes -= freed.mapped().size;
  }
} catch (const std::bad_alloc&) {
  warn_of_lost_row();
}

Allocation allocation_at(const void* pointer) {
  const auto address = std::bit_cast<std::uintptr_t>(pointer);
  const auto known = allocations();
  const auto above = known->by_address.upper_bound(address);
  if (above == known->by_address.begin()) return {};
  const auto& [begin, allocation] = *std::prev(above);
  return address - begin < allocation.size ? allocation : Allocation{};
}

void note_memory_object(cl_mem object) noexcept try {
  if (object == nullptr) return;
  const auto query = core::cl().clGetMemObjectInfo;
  auto* parent = info_of<cl_mem>(query, object, CL_MEM_ASSOCIATED_MEMOBJECT);
  const std::size_t bytes =
      parent == nullptr ? info_of<std::size_t>(query, object, CL_MEM_SIZE) : 0;
  note_retain(parent);
  const auto known = allocations();
  known->objects[object] = {bytes, parent};
  known->add_device_bytes(bytes);
} catch (const std::bad_alloc&) {
  warn_of_lost_row();
}

void note_retain(cl_mem object) noexcept try {
  const auto known = allocations();
  if (const auto found = known->objects.find(object); found != known->objects.end())
    ++found->second.references;
} catch (const std::bad_alloc&) {
  warn_of_lost_row();
}

void note_release(cl_mem object) noexcept try {
  const auto known = allocations();
  for (auto found = known->objects.find(object);
       found != known->objects.end() && --found->second.references == 0;) {
    const MemoryObject gone = known->objects.extract(found).mapped();
    known->device_bytes -= gone.own_bytes;
    found = known->objects.find(gone.parent);
  }
} catch (const std::bad_alloc&) {
  warn_of_lost_row();
}

}  // namespace clpulse::report
