// The first device, and what all the programs of one process share on it.
#pragma once

#include <string>

#include "differential/features.hpp"
#include "differential/program.hpp"

namespace clpulse::differential {

/// Declared here because the headers' names for these types change with their version. Of the calls
/// that record a command, only the kernel's is the same in every revision of cl_khr_command_buffer.
struct Extensions {
  cl_command_queue (*create_queue)(cl_context, cl_device_id, const cl_ulong*, cl_int*);

  void* (*usm_allocate)(cl_context, cl_device_id, const cl_ulong*, size_t, cl_uint, cl_int*);
  cl_int (*usm_free)(cl_context, void*);
  cl_int (*usm_set_argument)(cl_kernel, cl_uint, const void*);
  cl_int (*usm_copy)(cl_command_queue, cl_bool, void*, const void*, size_t, cl_uint,
                     const cl_event*, cl_event*);
  cl_int (*usm_fill)(cl_command_queue, void*, const void*, size_t, size_t, cl_uint, const cl_event*,
                     cl_event*);

  void* (*create_command_buffer)(cl_uint, const cl_command_queue*, const cl_ulong*, cl_int*);
  cl_int (*record_kernel)(void*, cl_command_queue, const cl_ulong*, cl_kernel, cl_uint,
                          const size_t*, const size_t*, const size_t*, cl_uint, const cl_uint*,
                          cl_uint*, void**);
  cl_int (*finalize_command_buffer)(void*);
  cl_int (*enqueue_command_buffer)(cl_uint, cl_command_queue*, void*, cl_uint, const cl_event*,
                                   cl_event*);
  cl_int (*release_command_buffer)(void*);
};

struct Device {
  Device();
  ~Device();
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;

  cl_command_queue create_queue(const QueueKind& kind) const;
  /// `mix_words` or `record_order`. Both take one pointer, and their value as the global offset of
  /// the second dimension, so that threads can share a kernel without setting its arguments.
  cl_kernel create_kernel(const char* name) const;

  cl_device_id id = nullptr;
  cl_context context = nullptr;
  cl_program program = nullptr;
  std::string description;
  Features offered;
  Extensions extensions{};
  std::size_t sub_buffer_alignment = 0;
};

}  // namespace clpulse::differential
