#include "check/memory.hpp"

#include "core/model.hpp"

namespace clpulse::check {
namespace {

constexpr std::array<std::size_t, 3> kNoOrigin{};

MemoryObject::Image image_facts(cl_mem image, cl_mem_object_type type, bool has_parent) {
  const auto size = [image](cl_image_info name) {
    return info_of<std::size_t>(core::cl().clGetImageInfo, image, name);
  };
  const auto at_least_one = [&](cl_image_info name) {
    return std::max<std::size_t>(size(name), 1);
  };
  MemoryObject::Image facts{.pixel_size = size(CL_IMAGE_ELEMENT_SIZE),
                            .is_1d_array = type == CL_MEM_OBJECT_IMAGE1D_ARRAY};
  facts.extent = {size(CL_IMAGE_WIDTH),
                  at_least_one(facts.is_1d_array ? CL_IMAGE_ARRAY_SIZE : CL_IMAGE_HEIGHT),
                  type == CL_MEM_OBJECT_IMAGE2D_ARRAY ? at_least_one(CL_IMAGE_ARRAY_SIZE)
                  : type == CL_MEM_OBJECT_IMAGE3D     ? at_least_one(CL_IMAGE_DEPTH)
                                                      : 1};
  // Only over a buffer does the real layout matter.
  facts.row_pitch =
      std::max(facts.extent[0] * facts.pixel_size, has_parent ? size(CL_IMAGE_ROW_PITCH) : 0);
  facts.slice_pitch = facts.row_pitch * facts.extent[1];
  return facts;
}

Region box(std::uint64_t base, const std::size_t* origin, const std::size_t* extent,
           std::size_t pixel_size, std::size_t row_pitch, std::size_t slice_pitch) {
  if (origin == nullptr) origin = kNoOrigin.data();
  const std::uint64_t width = extent[0] * pixel_size;
  if (row_pitch == 0) row_pitch = width;
  if (slice_pitch == 0) slice_pitch = row_pitch * extent[1];
  return Region::rectangle(
      base + origin[0] * pixel_size + origin[1] * row_pitch + origin[2] * slice_pitch, width,
      extent[1], row_pitch, extent[2], slice_pitch);
}

}  // namespace

ObjectFacts facts_of(cl_mem object) {
  const auto query = core::cl().clGetMemObjectInfo;
  ObjectFacts facts{.handle = object,
                    .flags = info_of<cl_mem_flags>(query, object, CL_MEM_FLAGS),
                    .size = info_of<std::size_t>(query, object, CL_MEM_SIZE),
                    .parent = info_of<cl_mem>(query, object, CL_MEM_ASSOCIATED_MEMOBJECT)};
  const auto type = info_of<cl_mem_object_type>(query, object, CL_MEM_TYPE);
  if (type != CL_MEM_OBJECT_BUFFER) {
    facts.image = image_facts(object, type, facts.parent != nullptr);
  } else if (facts.parent != nullptr) {
    facts.offset = info_of<std::size_t>(query, object, CL_MEM_OFFSET);
  } else if ((facts.flags & CL_MEM_USE_HOST_PTR) != 0) {
    facts.host_pointer = info_of<const void*>(query, object, CL_MEM_HOST_PTR);
  }
  return facts;
}

AllocationPtr MemoryMap::new_allocation(std::string_view type, const void* host_pointer,
                                        std::size_t size) {
  const std::uint64_t begin = address_of(host_pointer);
  auto allocation = std::make_shared<Allocation>();
  allocation->name = {type, ++made_[type], {begin, begin + size}};
  allocation->history = host_pointer != nullptr ? host_history_ : std::make_shared<AccessHistory>();
  return allocation;
}

void MemoryMap::add_object(const ObjectFacts& facts) {
  objects_.erase(facts.handle);
  const MemoryObjectPtr parent = object(facts.parent);
  if (facts.parent != nullptr && parent == nullptr) return;
  const auto& image = facts.image;
  const std::size_t size = image ? image->slice_pitch * image->extent[2] : facts.size;
  AllocationPtr allocation =
      parent != nullptr ? parent->allocation
                        : new_allocation(image ? "image" : "buffer", facts.host_pointer, size);
  // A buffer over shared memory is that memory.
  if (const AllocationPtr shared = parent == nullptr ? allocation_at(facts.host_pointer) : nullptr;
      shared != nullptr && shared->sharing >= Allocation::Sharing::fine) {
    allocation->sharing = shared->sharing;
  }
  const std::uint64_t begin =
      (parent != nullptr ? parent->region.extent().begin : allocation->name.range.begin) +
      facts.offset;
  const Region region = image ? box(begin, nullptr, image->extent.data(), image->pixel_size,
                                    image->row_pitch, image->slice_pitch)
                              : Region({begin, begin + size});
  if (region.empty()) return;
  ++allocation->objects;
  objects_[facts.handle] = std::make_shared<MemoryObject>(MemoryObject{
      facts.handle, facts.flags, std::move(allocation), region, image, parent != nullptr});
}

MemoryObjectPtr MemoryMap::remove_object(cl_mem handle, const Actor& releaser) {
  MemoryObjectPtr removed = object(handle);
  if (removed == nullptr) return nullptr;
  objects_.erase(handle);
  --removed->allocation->objects;
  removed->released_by = releaser;
  return removed;
}

void MemoryMap::add_allocation(const void* pointer, std::size_t size, Allocation::Sharing sharing,
                               std::string_view type) {
  AllocationPtr allocation = new_allocation(type, pointer, size);
  allocation->sharing = sharing;
  const Range range = allocation->name.range;
  // What was at this address has gone, whether or not that was seen.
  host_history_->forget(range);
  if (const AllocationPtr earlier = allocation_at(pointer))
    allocations_.erase(earlier->name.range.begin);
  allocations_.erase(allocations_.lower_bound(range.begin), allocations_.lower_bound(range.end));
  allocations_[range.begin] = std::move(allocation);
}

AllocationPtr MemoryMap::remove_allocation(const void* pointer) {
  const auto removed = allocations_.extract(address_of(pointer));
  if (removed.empty()) return nullptr;
  removed.mapped()->freed = true;
  return removed.mapped();
}

MemoryObjectPtr MemoryMap::object(const void* handle) const {
  const auto found = objects_.find(handle);
  return found != objects_.end() ? found->second : nullptr;
}

AllocationPtr MemoryMap::allocation_at(const void* pointer) const {
  const auto above = allocations_.upper_bound(address_of(pointer));
  if (above == allocations_.begin()) return nullptr;
  const AllocationPtr& below = std::prev(above)->second;
  return address_of(pointer) < below->name.range.end ? below : nullptr;
}

std::optional<Location> MemoryMap::locate(const Memory& side, const Operands& operands) const {
  using enum Memory::Kind;
  const Memory& image_side = operands.source.kind == image ? operands.source : operands.target;
  const MemoryObjectPtr its_image = image_side.kind == image ? object(image_side.address) : nullptr;
  if (image_side.kind == image && (its_image == nullptr || !its_image->image)) return std::nullopt;

  Location found;
  if (side.kind == buffer || side.kind == image) {
    found.object = object(side.address);
    if (found.object == nullptr || found.object->image.has_value() != (side.kind == image))
      return std::nullopt;
    found.allocation = found.object->allocation;
  } else {
    found.allocation = allocation_at(side.address);
  }
  const std::uint64_t base =
      (found.object != nullptr ? found.object->region.extent().begin : address_of(side.address)) +
      side.offset;
  if (operands.region == nullptr) {
    found.region = Region({base, base + operands.bytes});
  } else if (side.kind == image) {
    const MemoryObject::Image& layout = *found.object->image;
    found.region = box(base, side.origin, operands.region, layout.pixel_size, layout.row_pitch,
                       layout.slice_pitch);
  } else if (its_image == nullptr) {
    found.region = box(base, side.origin, operands.region, 1, side.row_pitch, side.slice_pitch);
  } else {
    // The layers of an array of lines are a slice's pitch apart.
    const MemoryObject::Image& layout = *its_image->image;
    const std::size_t row_pitch =
        layout.is_1d_array && side.slice_pitch != 0 ? side.slice_pitch : side.row_pitch;
    found.region = box(base, nullptr, operands.region, layout.pixel_size, row_pitch,
                       layout.is_1d_array ? 0 : side.slice_pitch);
  }
  // The driver will refuse a command that goes past the end.
  if (found.object != nullptr && !found.object->region.extent().contains(found.region.extent()))
    found.region = {};
  return found;
}

}  // namespace clpulse::check
