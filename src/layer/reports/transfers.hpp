// How many bytes a command moves, and which way.
#pragma once

#include <span>
#include <tuple>

#include "layer/reports/hooks.hpp"

namespace clpulse::layer::reports {

struct Transfer {
  report::Phase phase = report::Phase::other;
  std::uint64_t bytes = 0;
};

std::uint64_t volume_of(const std::size_t* region);
std::uint64_t bytes_in_image(cl_mem image, const std::size_t* region);
Transfer mapping(cl_map_flags flags, std::uint64_t bytes);
void note_mapping(const void* pointer, cl_map_flags flags, std::uint64_t bytes) noexcept;
/// Also forgets the mapping.
Transfer unmapping(const void* pointer);
Transfer migration(cl_mem_migration_flags flags, std::uint64_t bytes);
std::uint64_t bytes_in(std::span<const cl_mem> objects);
/// Where a size is zero or not given, the pointer stands for its whole allocation.
std::uint64_t bytes_in_svm(std::span<const void* const> pointers, const std::size_t* sizes);
report::Phase direction_of_svm_copy(const void* to, const void* from);
void forget_svm(std::span<void* const> pointers);

/// From the arguments of a clEnqueue call. If it was rejected, its handles are not followed.
template <cl_command_type Type, typename Arguments>
Transfer transfer_of([[maybe_unused]] const Arguments& call, [[maybe_unused]] bool accepted) {
  using std::get;
  using enum report::Phase;
  [[maybe_unused]] const auto pixels = [&](cl_mem image, const std::size_t* region) {
    return accepted ? bytes_in_image(image, region) : 0;
  };
  if constexpr (Type == CL_COMMAND_NDRANGE_KERNEL || Type == CL_COMMAND_TASK ||
                Type == CL_COMMAND_NATIVE_KERNEL) {
    return {compute};
  } else if constexpr (Type == CL_COMMAND_WRITE_BUFFER || Type == CL_COMMAND_READ_BUFFER) {
    return {Type == CL_COMMAND_WRITE_BUFFER ? upload : download, get<4>(call)};
  } else if constexpr (Type == CL_COMMAND_WRITE_BUFFER_RECT ||
                       Type == CL_COMMAND_READ_BUFFER_RECT) {
    return {Type == CL_COMMAND_WRITE_BUFFER_RECT ? upload : download, volume_of(get<5>(call))};
  } else if constexpr (Type == CL_COMMAND_WRITE_IMAGE || Type == CL_COMMAND_READ_IMAGE) {
    return {Type == CL_COMMAND_WRITE_IMAGE ? upload : download, pixels(get<1>(call), get<4>(call))};
  } else if constexpr (Type == CL_COMMAND_COPY_BUFFER || Type == CL_COMMAND_FILL_BUFFER) {
    return {other, get<5>(call)};
  } else if constexpr (Type == CL_COMMAND_COPY_BUFFER_RECT) {
    return {other, volume_of(get<5>(call))};
  } else if constexpr (Type == CL_COMMAND_COPY_IMAGE) {
    return {other, pixels(get<1>(call), get<5>(call))};
  } else if constexpr (Type == CL_COMMAND_COPY_IMAGE_TO_BUFFER || Type == CL_COMMAND_FILL_IMAGE) {
    return {other, pixels(get<1>(call), get<4>(call))};
  } else if constexpr (Type == CL_COMMAND_COPY_BUFFER_TO_IMAGE) {
    return {other, pixels(get<2>(call), get<5>(call))};
  } else if constexpr (Type == CL_COMMAND_MAP_BUFFER) {
    return mapping(get<3>(call), get<5>(call));
  } else if constexpr (Type == CL_COMMAND_MAP_IMAGE) {
    return mapping(get<3>(call), pixels(get<1>(call), get<5>(call)));
  } else if constexpr (Type == CL_COMMAND_SVM_MAP) {
    if (accepted) note_mapping(get<3>(call), get<2>(call), get<4>(call));
    return mapping(get<2>(call), get<4>(call));
  } else if constexpr (Type == CL_COMMAND_UNMAP_MEM_OBJECT) {
    return accepted ? unmapping(get<2>(call)) : Transfer{};
  } else if constexpr (Type == CL_COMMAND_SVM_UNMAP) {
    return accepted ? unmapping(get<1>(call)) : Transfer{};
  } else if constexpr (Type == CL_COMMAND_SVM_MEMCPY) {
    return {direction_of_svm_copy(get<2>(call), get<3>(call)), get<4>(call)};
  } else if constexpr (Type == CL_COMMAND_SVM_MEMFILL) {
    return {other, get<4>(call)};
  } else if constexpr (Type == CL_COMMAND_MIGRATE_MEM_OBJECTS) {
    return migration(get<3>(call), accepted ? bytes_in({get<2>(call), get<1>(call)}) : 0);
  } else if constexpr (Type == CL_COMMAND_SVM_MIGRATE_MEM) {
    return migration(get<4>(call),
                     accepted ? bytes_in_svm({get<2>(call), get<1>(call)}, get<3>(call)) : 0);
  } else if constexpr (Type == CL_COMMAND_SVM_FREE) {
    if (accepted && get<2>(call) != nullptr) forget_svm({get<2>(call), get<1>(call)});
    return {};
  } else {
    return {};
  }
}

}  // namespace clpulse::layer::reports
