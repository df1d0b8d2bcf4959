#pragma once

#include <cstdint>
#include <memory>

#include "clpulse/command.hpp"
#include "common/guarded.hpp"
#include "poller/timestamps.hpp"

namespace clpulse::runtime {

/// Gives timestamps to the adopted commands of one queue: the layer's if it has any, otherwise the
/// driver's, repaired from when each command was adopted and seen to end.
///
/// Thread safety: any number of threads at once.
class Timeline {
 public:
  /// What was seen of one command. Only the Timeline looks inside.
  class Entry {
   public:
    explicit Entry(bool ended_already)
        : adopted_(poller::steady_now()), ended_unseen_(ended_already) {}

   private:
    friend class Timeline;
    poller::Instant adopted_;
    bool ended_unseen_;
    std::optional<poller::Times> raw_;
    poller::Evidence evidence_;
    std::shared_ptr<std::uint32_t> batch_size_;
    std::optional<Timestamps> result_;
  };

  Timeline(bool profiling, bool in_order) : profiling_(profiling), in_order_(in_order) {}

  /// Whether the driver has given a believable time. Until then, the host's may be needed.
  bool has_clock() { return history_.lock()->has_clock; }

  /// What the driver says of a complete command.
  struct Reading {
    cl_event event = nullptr;
    std::optional<poller::Times> raw;
    bool is_marker = false;
  };
  Reading read(cl_event event) const;
  /// Once for each entry. It makes no driver call.
  void saw_complete(Entry& entry, const Reading& reading, poller::Instant seen);
  /// After `saw_complete`. The same every time.
  Timestamps timestamps(Entry& entry, cl_event event);

 private:
  struct History {
    bool has_clock = false;
    /// Added to the host's clock, it gives the device's.
    std::int64_t offset = 0;
    cl_event last_event = nullptr;  ///< Only for comparing: it may be gone.
    std::optional<poller::Times> last_raw;
    std::optional<poller::Times> last_believed;
    poller::Instant last_seen;
    /// The commands that were seen to end together with the last one.
    poller::Instant batch_began;
    poller::Instant batch_seen;
    std::shared_ptr<std::uint32_t> batch_size;
  };

  const bool profiling_;
  const bool in_order_;
  Guarded<History> history_;  // Its lock also guards the entries.
};

}  // namespace clpulse::runtime
