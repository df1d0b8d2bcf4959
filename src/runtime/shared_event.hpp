#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "clpulse/event.hpp"
#include "common/guarded.hpp"
#include "runtime/segment.hpp"

namespace clpulse::runtime {

/// The records of an interprocess event, in memory that the processes share. It takes no lock
/// there, so a process may die at any point. It makes no OpenCL call.
///
/// Thread safety: any number of threads and processes at once. Always owned by a shared_ptr.
class SharedEvent : public std::enable_shared_from_this<SharedEvent> {
 public:
  /// Numbers the records from 1. Zero stands for none, and is complete.
  using Serial = std::uint64_t;
  static constexpr std::size_t kMostPending = 4096;

  explicit SharedEvent(bool blocking);
  /// Throws HandleError.
  explicit SharedEvent(const IpcHandle& handle);

  IpcHandle handle() const;
  bool blocking() const;

  /// Makes a pending record of this process the latest. Throws Error beyond kMostPending.
  Serial begin_record();
  void end_record(Serial serial, cl_int status);
  Serial latest() const;

  /// CL_QUEUED while pending, else the final status: kRecorderLost if its process is gone.
  cl_int status(Serial serial);
  /// Returns the final status, or CL_QUEUED if the time runs out.
  cl_int wait(Serial serial, Timeout timeout = Timeout::max());
  /// Tells `listener` the final status, from a thread that lasts while there are listeners.
  void listen(Serial serial, std::function<void(cl_int)> listener);

 private:
  struct Memory;
  struct Relay {
    std::vector<std::pair<Serial, std::function<void(cl_int)>>> listeners;
    /// The process in which the thread runs, if it does. A fork leaves it behind.
    int process = 0;
  };

  Memory& memory() const;
  cl_int recorded_status(Serial serial) const;
  void announce();
  void relay();

  Segment segment_;
  Guarded<Relay> relay_;
};

}  // namespace clpulse::runtime
