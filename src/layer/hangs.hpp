// --hang-after: a thread of its own, since the engine's may be the ones that hang. It sleeps while
// nothing is pending.
#pragma once

#include "layer/record.hpp"

namespace clpulse::layer {

/// Something that could hang, or that --check holds back, has begun.
void watch_for_hangs();

/// Spans a program's callback.
class RunningCallback : public poller::Link {
 public:
  explicit RunningCallback(const Record& of);
  RunningCallback(const RunningCallback&) = delete;
  RunningCallback& operator=(const RunningCallback&) = delete;
  ~RunningCallback();

  const Record& record;
  Instant began;
  bool reported = false;
};

}  // namespace clpulse::layer
