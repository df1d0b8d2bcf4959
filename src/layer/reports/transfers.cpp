#include "layer/reports/transfers.hpp"

#include <bit>
#include <map>

#include "layer/reports/catalog.hpp"
#include "layer/reports/reporter.hpp"

namespace clpulse::layer::reports {
namespace {

struct Memory {
  /// What unmapping each pointer will move.
  std::multimap<const void*, Transfer> mappings;
  std::map<std::uintptr_t, std::size_t> svm_sizes;
};

auto memory() { return per_process<Guarded<Memory>>().lock(); }

// The size of the allocation that holds the pointer, or zero if none does.
std::size_t svm_size_at(const void* pointer) {
  const auto address = std::bit_cast<std::uintptr_t>(pointer);
  const auto known = memory();
  const auto above = known->svm_sizes.upper_bound(address);
  if (above == known->svm_sizes.begin()) return 0;
  const auto [begin, size] = *std::prev(above);
  return address - begin < size ? size : 0;
}

void* CL_API_CALL allocate_svm(cl_context context, cl_svm_mem_flags flags, size_t size,
                               cl_uint alignment) {
  void* pointer = inner.clSVMAlloc(context, flags, size, alignment);
  try {
    if (pointer != nullptr) memory()->svm_sizes[std::bit_cast<std::uintptr_t>(pointer)] = size;
  } catch (const std::bad_alloc&) {
    return pointer;  // Copies will take it for host memory.
  }
  return pointer;
}

void CL_API_CALL free_svm(cl_context context, void* pointer) {
  forget_svm({&pointer, 1});
  inner.clSVMFree(context, pointer);
}

// The table with the commands' hooks, which do not see what a map returns.
Driver recording{};

template <auto Slot, typename... Rest>
void* CL_API_CALL map_and_note(cl_command_queue queue, cl_mem object, cl_bool blocking,
                               cl_map_flags flags, Rest... rest) {
  void* pointer = (recording.*Slot)(queue, object, blocking, flags, rest...);
  if (pointer == nullptr) return pointer;
  const auto extent = std::get<1>(std::tuple(rest...));
  if constexpr (std::is_pointer_v<decltype(extent)>) {
    note_mapping(pointer, flags, bytes_in_image(object, extent));
  } else {
    note_mapping(pointer, flags, extent);
  }
  return pointer;
}

void post_creation(cl_context context, cl_mem object, std::string_view kind, Nanoseconds started,
                   cl_int error) noexcept try {
  Posted posted{.kind = kind,
                .called = started,
                .returned = now(),
                .status = error,
                .host_thread = this_thread_id(),
                .phase = report::Phase::upload};
  if (object != nullptr) posted.bytes = bytes_in({&object, 1});
  if (context != nullptr && error != CL_INVALID_CONTEXT) posted.device = first_device_of(context);
  post(std::move(posted));
} catch (const std::bad_alloc&) {
  warn_of_lost_record();
}

// Making a memory object from host data is an upload, though it is no command.
template <auto Slot, bool IsImage, std::size_t FlagsAt, typename... Args>
cl_mem CL_API_CALL create_and_time(Args... args) {
  std::tuple arguments(args...);
  if ((std::get<FlagsAt>(arguments) & CL_MEM_COPY_HOST_PTR) == 0) return (inner.*Slot)(args...);
  cl_int error = CL_SUCCESS;
  cl_int* output = std::exchange(std::get<sizeof...(Args) - 1>(arguments), &error);
  const Nanoseconds started = now();
  cl_mem object = std::apply(inner.*Slot, arguments);
  post_creation(std::get<0>(arguments), object, IsImage ? "create_image" : "create_buffer", started,
                error);
  set_error(output, error);
  return object;
}

}  // namespace

std::uint64_t volume_of(const std::size_t* region) {
  return region != nullptr ? std::uint64_t{region[0]} * region[1] * region[2] : 0;
}

std::uint64_t bytes_in_image(cl_mem image, const std::size_t* region) {
  return volume_of(region) *
         info_of<std::size_t>(driver().clGetImageInfo, image, CL_IMAGE_ELEMENT_SIZE);
}

Transfer mapping(cl_map_flags flags, std::uint64_t bytes) {
  const bool discards = (flags & CL_MAP_WRITE_INVALIDATE_REGION) != 0;
  return discards ? Transfer{} : Transfer{report::Phase::download, bytes};
}

void note_mapping(const void* pointer, cl_map_flags flags, std::uint64_t bytes) noexcept try {
  const bool writes = flags != CL_MAP_READ;
  memory()->mappings.emplace(pointer, writes ? Transfer{report::Phase::upload, bytes} : Transfer{});
} catch (const std::bad_alloc&) {
  warn_of_lost_record();
}

Transfer unmapping(const void* pointer) {
  const auto known = memory();
  const auto found = known->mappings.find(pointer);
  return found != known->mappings.end() ? known->mappings.extract(found).mapped() : Transfer{};
}

Transfer migration(cl_mem_migration_flags flags, std::uint64_t bytes) {
  if ((flags & CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED) != 0) return {};
  const bool to_host = (flags & CL_MIGRATE_MEM_OBJECT_HOST) != 0;
  return {to_host ? report::Phase::download : report::Phase::upload, bytes};
}

std::uint64_t bytes_in(std::span<const cl_mem> objects) {
  std::uint64_t bytes = 0;
  for (cl_mem object : objects) {
    bytes += info_of<std::size_t>(driver().clGetMemObjectInfo, object, CL_MEM_SIZE);
  }
  return bytes;
}

std::uint64_t bytes_in_svm(std::span<const void* const> pointers, const std::size_t* sizes) {
  std::uint64_t bytes = 0;
  for (std::size_t i = 0; i < pointers.size(); ++i) {
    bytes += sizes != nullptr && sizes[i] != 0 ? sizes[i] : svm_size_at(pointers[i]);
  }
  return bytes;
}

report::Phase direction_of_svm_copy(const void* to, const void* from) {
  const bool to_device = svm_size_at(to) != 0;
  if (to_device == (svm_size_at(from) != 0)) return report::Phase::other;
  return to_device ? report::Phase::upload : report::Phase::download;
}

void forget_svm(std::span<void* const> pointers) {
  const auto known = memory();
  for (void* pointer : pointers) known->svm_sizes.erase(std::bit_cast<std::uintptr_t>(pointer));
}

void hook_transfers(Driver& table) {
  recording = table;
  table.clEnqueueMapBuffer = map_and_note<&Driver::clEnqueueMapBuffer>;
  table.clEnqueueMapImage = map_and_note<&Driver::clEnqueueMapImage>;
  table.clSVMAlloc = allocate_svm;
  table.clSVMFree = free_svm;
  table.clCreateBuffer = create_and_time<&Driver::clCreateBuffer, false, 1>;
  table.clCreateBufferWithProperties =
      create_and_time<&Driver::clCreateBufferWithProperties, false, 2>;
  table.clCreateImage = create_and_time<&Driver::clCreateImage, true, 1>;
  table.clCreateImage2D = create_and_time<&Driver::clCreateImage2D, true, 1>;
  table.clCreateImage3D = create_and_time<&Driver::clCreateImage3D, true, 1>;
  table.clCreateImageWithProperties =
      create_and_time<&Driver::clCreateImageWithProperties, true, 2>;
}

}  // namespace clpulse::layer::reports
