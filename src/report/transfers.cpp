#include "report/transfers.hpp"

#include <algorithm>
#include <map>

#include "core/model.hpp"
#include "report/allocations.hpp"

namespace clpulse::report {
namespace {

using Kind = Memory::Kind;

// What unmapping each pointer will move.
struct Mappings : std::multimap<const void*, Transfer> {};

auto mappings() { return os::per_process<Guarded<Mappings>>().lock(); }

bool on_host(const Memory& memory) {
  return memory.kind == Kind::host ||
         (memory.kind == Kind::pointer && allocation_at(memory.address).location == Location::host);
}

std::uint64_t bytes_moved(const Operands& operands, bool accepted) {
  const std::size_t* region = operands.region;
  if (region == nullptr) return operands.bytes;
  const std::uint64_t volume = std::uint64_t{region[0]} * region[1] * region[2];
  const Memory& image = operands.source.kind == Kind::image ? operands.source : operands.target;
  if (image.kind != Kind::image) return volume;
  auto* handle = static_cast<cl_mem>(const_cast<void*>(image.address));
  return accepted ? volume * info_of<std::size_t>(core::cl().clGetImageInfo, handle,
                                                  CL_IMAGE_ELEMENT_SIZE)
                  : 0;
}

Transfer mapping(const Operands& operands, bool accepted) {
  const std::uint64_t bytes = bytes_moved(operands, accepted);
  if (accepted) {
    mappings()->emplace(operands.target.address, operands.flags != CL_MAP_READ
                                                     ? Transfer{Phase::upload, bytes}
                                                     : Transfer{});
  }
  const bool discards = (operands.flags & CL_MAP_WRITE_INVALIDATE_REGION) != 0;
  return discards ? Transfer{} : Transfer{Phase::download, bytes};
}

Transfer unmapping(const void* pointer) {
  const auto known = mappings();
  const auto found = known->find(pointer);
  return found != known->end() ? known->extract(found).mapped() : Transfer{};
}

Transfer migration(const Operands& operands, bool accepted) {
  if ((operands.flags & CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED) != 0) return {};
  Transfer transfer{
      (operands.flags & CL_MIGRATE_MEM_OBJECT_HOST) != 0 ? Phase::download : Phase::upload,
      operands.bytes};
  if (!accepted) return transfer;
  for (cl_mem object : operands.objects) {
    transfer.bytes += info_of<std::size_t>(core::cl().clGetMemObjectInfo, object, CL_MEM_SIZE);
  }
  // Where a size is zero or not given, the pointer stands for its whole allocation.
  const std::size_t* sizes = operands.pointer_sizes;
  for (std::size_t i = 0; i < operands.pointers.size(); ++i) {
    transfer.bytes +=
        sizes != nullptr && sizes[i] != 0 ? sizes[i] : allocation_at(operands.pointers[i]).size;
  }
  return transfer;
}

}  // namespace

Transfer transfer_of(cl_command_type type, const Operands& operands, bool accepted) {
  switch (type) {
    case CL_COMMAND_NDRANGE_KERNEL:
    case CL_COMMAND_TASK:
    case CL_COMMAND_NATIVE_KERNEL:
    case kCommandBuffer:
      return {Phase::compute};
    case CL_COMMAND_MAP_BUFFER:
    case CL_COMMAND_MAP_IMAGE:
    case CL_COMMAND_SVM_MAP:
      return mapping(operands, accepted);
    case CL_COMMAND_UNMAP_MEM_OBJECT:
    case CL_COMMAND_SVM_UNMAP:
      return accepted ? unmapping(operands.source.address) : Transfer{};
    case CL_COMMAND_MIGRATE_MEM_OBJECTS:
    case CL_COMMAND_SVM_MIGRATE_MEM:
      return migration(operands, accepted);
    case CL_COMMAND_SVM_FREE:
      if (accepted) note_frees(operands.pointers);
      return {};
    default:
      break;
  }
  const bool from_host = on_host(operands.source);
  const bool crosses = operands.source.kind != Kind::none && from_host != on_host(operands.target);
  return {crosses ? (from_host ? Phase::upload : Phase::download) : Phase::other,
          bytes_moved(operands, accepted)};
}

bool may_copy_nothing(cl_command_type type) {
  constexpr std::array<cl_command_type, 6> kTypes{
      CL_COMMAND_MAP_BUFFER, CL_COMMAND_UNMAP_MEM_OBJECT,    CL_COMMAND_SVM_MAP,
      CL_COMMAND_SVM_UNMAP,  CL_COMMAND_MIGRATE_MEM_OBJECTS, CL_COMMAND_SVM_MIGRATE_MEM};
  return std::ranges::find(kTypes, type) != kTypes.end();
}

}  // namespace clpulse::report
