// Reads an argument's contents, to see what a launch changes.
//
// It gives no command of the program's a new dependency, and every wait here has a limit: a kernel
// may be waiting for something that the program does only after this call returns.
//
// Thread safety: any thread, with no lock held.
#pragma once

#include "check/memory.hpp"
#include "core/queue.hpp"

namespace clpulse::check {

/// An argument's memory, which is kept for as long as this lives.
class SnapshotSource {
 public:
  SnapshotSource(const core::Queue& queue, const Location& location);
  SnapshotSource(const SnapshotSource&) = delete;
  SnapshotSource& operator=(const SnapshotSource&) = delete;
  ~SnapshotSource();

  /// Null if that fails or takes too long.
  std::unique_ptr<char[]> read() const;

 private:
  cl_int submit_read(const Submission& submission, char* into, cl_mem staging) const;

  const core::Device& device_;
  cl_context const context_;
  const Location location_;
};

/// False if it takes too long.
bool await_condition(FunctionRef<bool()> condition);
/// The same until the command has ended, or was refused. Its queue is flushed.
bool await_operation(const Operation& operation);
/// Asks the driver, since the poller may be some milliseconds behind.
bool has_ended(const Operation& operation);
/// Through such memory, a kernel can wait for the host.
void note_memory_with_atomics();
/// False once waits have run out too often.
bool can_take_snapshots();

}  // namespace clpulse::check
