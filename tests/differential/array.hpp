// Device memory of each kind, behind one set of commands.
#pragma once

#include "differential/device.hpp"

namespace clpulse::differential {

/// The arguments that all commands share.
struct Enqueue {
  cl_command_queue queue = nullptr;
  cl_bool blocking = CL_FALSE;
  cl_uint wait_count = 0;
  const cl_event* wait_list = nullptr;
  cl_event* event = nullptr;
};

cl_int launch(const Enqueue& call, cl_kernel kernel, std::size_t items, cl_uint value);

class Array {
 public:
  /// A sub-buffer is the part of `parent` at `offset`. The contents are undefined until written.
  Array(const Device& device, Storage storage, cl_mem parent = nullptr, std::size_t offset = 0);
  ~Array();
  Array(const Array&) = delete;
  Array& operator=(const Array&) = delete;

  cl_int mix(const Enqueue& call, cl_uint value) const;
  /// The same as a finalized command buffer, which the caller releases.
  void* record_mix(cl_command_queue queue, cl_uint value) const;
  cl_int fill(const Enqueue& call, const cl_uint& value) const;
  cl_int copy_from(const Enqueue& call, const Array& source) const;
  cl_int write(const Enqueue& call, const Words& words) const;
  cl_int read(const Enqueue& call, Words& words) const;
  void* map(const Enqueue& call) const;
  cl_int unmap(const Enqueue& call, void* mapped) const;

 private:
  cl_int copy_pointers(const Enqueue& call, void* to, const void* from) const;

  const Device& device_;
  Storage storage_;
  cl_kernel kernel_;
  cl_mem buffer_ = nullptr;
  void* pointer_ = nullptr;
};

}  // namespace clpulse::differential
