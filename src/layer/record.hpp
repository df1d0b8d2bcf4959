// Records of single commands. The common case needs none. They are kept where the driver is
// confined, where timestamps need evidence, and for reports.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "common/function_ref.hpp"
#include "layer/queue.hpp"

namespace clpulse::layer {

struct Record;
using RecordPtr = std::shared_ptr<Record>;

/// A command or a user event. It holds a reference to its event, and keeps its queue alive.
/// Never let the last pointer to one go while holding a lock.
struct Record : poller::Link {
  Record() = default;
  Record(const Record&) = delete;
  Record& operator=(const Record&) = delete;
  ~Record();

  // Fixed once it is published.
  cl_event event = nullptr;
  std::shared_ptr<Queue> queue;  ///< Null for a user event.
  cl_command_type type = CL_COMMAND_USER;
  std::string kernel_name;
  Ticket order{};
  Instant enqueued;
  /// The engine tells it when it ends. If not, it is a marker kept for `work_ahead`.
  bool watched = false;
  /// It was enqueued behind a failed event.
  bool doomed = false;
  /// Holds a reference.
  cl_event work_ahead = nullptr;

  /// What changes. Reach it through Records.
  struct Progress {
    cl_int status = CL_QUEUED;  ///< Until it has ended.
    std::optional<poller::Times> times;
    std::size_t program_references = 0;
    /// What it waits for, listed or implied, that had not completed. Emptied when it ends.
    std::vector<RecordPtr> waits_for;
    /// It is an unset user event, or waits for one however indirectly.
    bool gated = false;
    bool hang_reported = false;

    bool ended() const { return status <= CL_COMPLETE; }
  };

  /// Such as "kernel 'blur'" or "read_buffer".
  std::string description() const;

 private:
  friend class Records;
  Progress progress_;
  RecordPtr while_pending_;
  RecordPtr while_referenced_;
};

struct RecordTable {
  std::unordered_map<cl_event, std::weak_ptr<Record>> by_event;
  poller::List<Record> pending;  ///< Watched commands, oldest first.
  bool gates_moved = false;      ///< `gated` is out of date.
};

/// The table of records, locked for as long as this object lives.
class Records {
 public:
  Records();

  /// Whether any record exists. Takes no lock.
  static bool any();
  static RecordPtr find(cl_event event);

  /// Enters a record whose event the program has, or not. `listed` is its wait list. A watched one
  /// is handed to the engine.
  static void publish(const RecordPtr& record, std::span<const cl_event> listed, bool given_out);
  /// For user events: the engine reports the rest.
  static void end(Record& record, cl_int status, const std::optional<poller::Times>& times);
  static void note_retain(cl_event event);
  /// The caller holds a pointer to the record.
  static void note_release(Record& record);

  Record::Progress& progress(Record& record) { return record.progress_; }
  bool gated(Record& record);
  /// Oldest first.
  void for_each_pending(FunctionRef<void(const RecordPtr&)> visit);
  void for_each_referenced(FunctionRef<void(const Record&)> visit);
  bool none_pending() const;

 private:
  friend struct Record;
  void link_dependencies(const RecordPtr& record, std::vector<RecordPtr>& candidates);

  Guarded<RecordTable>::Access table_;
};

}  // namespace clpulse::layer
