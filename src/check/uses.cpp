#include "check/uses.hpp"

#include <algorithm>

namespace clpulse::check {
namespace {

using Sharing = Allocation::Sharing;

class UseResolver {
 public:
  UseResolver(Tracker& tracker, const OperationPtr& operation, const Operands& operands)
      : tracker_(tracker), operation_(operation), operands_(operands) {}

  Uses uses;

  void add_side(const Memory& side, Access::Mode mode) {
    if (side.kind == Memory::Kind::none) return;
    if (std::optional<Location> location = tracker_.memory.locate(side, operands_)) {
      add(std::move(*location), mode, Kind::race);
    } else {
      count_unchecked(Unchecked::unknown_memory);
    }
  }

  // The host may write a mapped region at any time from the map to the unmap.
  void add_map() {
    std::optional<Location> location = tracker_.memory.locate(operands_.source, operands_);
    if (!location || location->allocation == nullptr ||
        location->allocation->sharing >= Sharing::fine)
      return;
    const bool writes = (operands_.flags & (CL_MAP_WRITE | CL_MAP_WRITE_INVALIDATE_REGION)) != 0;
    add(std::move(*location), writes ? Access::Mode::write : Access::Mode::read, Kind::mapping);
  }

  void add_unmap() {
    const void* pointer = operands_.source.address;
    const MemoryObjectPtr object = tracker_.memory.object(operands_.target.address);
    const AllocationPtr allocation = operands_.target.kind == Memory::Kind::pointer
                                         ? tracker_.memory.allocation_at(pointer)
                                     : object != nullptr ? object->allocation
                                                         : nullptr;
    // What was mapped there may now go. How far that reaches is not known for an image.
    tracker_.sources.before_write(
        {address_of(pointer), object != nullptr && !object->image
                                  ? address_of(pointer) + object->region.bytes()
                                  : UINT64_MAX});
    if (allocation == nullptr) return;
    const auto map =
        std::ranges::find(allocation->open_maps, pointer, &Allocation::OpenMap::pointer);
    if (map == allocation->open_maps.end()) return;
    const AccessPtr mapped = map->access;
    allocation->open_maps.erase(map);
    if (mapped->mode == Access::Mode::write)
      add({allocation, object, mapped->region}, Access::Mode::write, Kind::mapping);
  }

  void add_frees() {
    for (const void* pointer : operands_.pointers) {
      if (const AllocationPtr freed = tracker_.memory.remove_allocation(pointer))
        add({freed, nullptr, Region(freed->name.range)}, Access::Mode::write, Kind::lifetime);
    }
  }

  void add_kernel(cl_kernel handle) {
    const Kernel* kernel = tracker_.kernels.find(handle);
    uses.is_opaque = kernel == nullptr;
    if (kernel != nullptr) add_launch(Launch(*kernel, operands_));
  }

  void add_command_buffer() {
    const auto found = tracker_.kernels.command_buffers.find(operands_.command_buffer);
    uses.is_opaque =
        !tracker_.kernels.knows_command_buffers || found == tracker_.kernels.command_buffers.end();
    if (uses.is_opaque) return;
    for (const RecordedLaunch& recorded : found->second) add_launch(recorded.launch);
  }

 private:
  Use* add(Location location, Access::Mode mode, Kind kind) {
    if (location.region.empty()) return nullptr;
    auto access = std::make_shared<Access>(
        Access{operation_, location.region,
               location.allocation != nullptr ? location.allocation->name
                                              : MemoryName{.range = location.region.extent()},
               mode, kind});
    return &uses.all.emplace_back(Use{std::move(access), std::move(location)});
  }

  static Location location_of(const KernelArgument& argument) {
    if (argument.object != nullptr)
      return {argument.object->allocation, argument.object, argument.object->region};
    const bool is_live = argument.allocation != nullptr && !argument.allocation->freed;
    return is_live ? Location{argument.allocation, nullptr, Region(argument.allocation->name.range)}
                   : Location{};
  }

  void add_launch(const Launch& launch) {
    const Kernel& kernel = *launch.kernel;
    uses.is_opaque = uses.is_opaque || kernel.follows_pointers;
    const std::size_t first = uses.all.size();
    std::size_t writable = kernel.follows_pointers ? 1 : 0;
    bool may_synchronize = false;
    for (unsigned index = 0; index < kernel.arguments.size(); ++index) {
      const KernelArgument& argument = kernel.arguments[index];
      if (argument.is_unknown_memory) count_unchecked(Unchecked::unknown_memory);
      Use* use = add(location_of(argument), Access::Mode::argument, Kind::race);
      if ((use != nullptr || argument.is_unknown_memory) &&
          !kernel.function->parameter(index).is_const)
        ++writable;
      if (use == nullptr) continue;
      use->signature = launch.signature;
      use->access->function = kernel.function;
      use->access->argument = index;
      use->access->work_items = launch.work_items;
      may_synchronize =
          may_synchronize || use->location.allocation->sharing == Sharing::fine_with_atomics;
    }
    for (Use& use : std::span(uses.all).subspan(first)) {
      use.is_only_writable =
          writable == 1 && !kernel.function->parameter(use.access->argument).is_const;
      use.access->may_synchronize = may_synchronize;
      kernel.function->expect(*use.access, use.signature, use.is_only_writable);
    }
  }

  Tracker& tracker_;
  const OperationPtr& operation_;
  const Operands& operands_;
};

}  // namespace

Uses resolve_uses(Tracker& tracker, const OperationPtr& operation, const EnqueueCall& call,
                  const Operands& operands) {
  UseResolver resolver(tracker, operation, operands);
  switch (call.type) {
    case CL_COMMAND_NDRANGE_KERNEL:
    case CL_COMMAND_TASK:
      resolver.add_kernel(call.kernel);
      break;
    case kCommandBuffer:
      resolver.add_command_buffer();
      break;
    case CL_COMMAND_MAP_BUFFER:
    case CL_COMMAND_MAP_IMAGE:
    case CL_COMMAND_SVM_MAP:
      resolver.add_map();
      break;
    case CL_COMMAND_UNMAP_MEM_OBJECT:
    case CL_COMMAND_SVM_UNMAP:
      resolver.add_unmap();
      break;
    case CL_COMMAND_SVM_FREE:
      resolver.add_frees();
      break;
    case CL_COMMAND_MIGRATE_MEM_OBJECTS:
    case CL_COMMAND_SVM_MIGRATE_MEM:
      resolver.uses.is_opaque = (operands.flags & CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED) != 0;
      break;
    case CL_COMMAND_NATIVE_KERNEL:
    case kExtensionCommand:
      resolver.uses.is_opaque = true;
      break;
    default:
      resolver.add_side(operands.source, Access::Mode::read);
      resolver.add_side(operands.target, Access::Mode::write);
  }
  return std::move(resolver.uses);
}

}  // namespace clpulse::check
