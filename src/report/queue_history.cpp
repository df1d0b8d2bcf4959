#include "report/queue_history.hpp"

#include <algorithm>

#include "report/renderer.hpp"

namespace clpulse::report {

QueueHistory::Access::Access(const core::Queue& queue, std::size_t slot)
    : lock_(os::per_process<Guarded<AllHistories>>().lock()) {
  std::unique_ptr<core::Note>& note = queue.notes[slot];
  if (note == nullptr) note = std::make_unique<QueueHistory>();
  history_ = static_cast<QueueHistory*>(note.get());
}

void QueueHistory::add_flush(core::Position through) {
  constexpr std::size_t kMostFlushes = 65536;
  if (through <= flushed_through_) return;
  if (flushes_.size() == kMostFlushes) flushes_.pop_front();
  flushes_.emplace_back(through, nanoseconds(steady_now()));
  flushed_through_ = through;
}

Nanoseconds QueueHistory::take_flush_of(core::Position position, bool in_order) {
  while (in_order && !flushes_.empty() && flushes_.front().first < position) flushes_.pop_front();
  const auto flush = in_order ? flushes_.begin()
                              : std::ranges::lower_bound(flushes_, position, {},
                                                         &decltype(flushes_)::value_type::first);
  return flush != flushes_.end() ? flush->second : 0;
}

}  // namespace clpulse::report
