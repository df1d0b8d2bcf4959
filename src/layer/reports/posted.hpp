// What the program's threads hand to the reporter.
#pragma once

#include "layer/record.hpp"
#include "layer/reports/catalog.hpp"

namespace clpulse::layer::reports {

struct ReleaseEvent {
  void operator()(cl_event event) const { driver().clReleaseEvent(event); }
};

/// What a command holds on to. Never let one go while holding a lock.
struct Holdings {
  struct Extras {
    report::Arrows arrows;
    /// Takes the place of the event. It costs several times more, so there is one only if the layer
    /// needed it in any case.
    RecordPtr record;
  };

  /// Null if there is a record, or if the command is already final.
  std::unique_ptr<_cl_event, ReleaseEvent> event;
  std::unique_ptr<Extras> extras;

  Record* record() const { return extras != nullptr ? extras->record.get() : nullptr; }
  Extras& make_extras() {
    if (extras == nullptr) extras = std::make_unique<Extras>();
    return *extras;
  }
};

/// A command on its way to the reports. Every enqueue makes one, so it is kept small.
struct Posted {
  Holdings held;
  Device* device = nullptr;
  const Launch* launch = nullptr;  ///< For a kernel.
  std::string_view kind;
  report::Sizes global{};
  std::uint64_t bytes = 0;
  /// The start and end of the program's call. Both are zero if the reports do not need them.
  Nanoseconds called = 0;
  Nanoseconds returned = 0;
  unsigned queue = 0;
  cl_int status = CL_QUEUED;
  /// Set if the call itself, on this thread, did the work.
  int host_thread = 0;
  report::Phase phase = report::Phase::other;
  bool first_launch : 1 = false;
  bool in_order : 1 = false;
  bool is_marker : 1 = false;
  bool has_wait_list : 1 = false;
  bool gated : 1 = false;
};

struct PostedSpan {
  report::HostSpan span;
  report::Arrows arrows;
};

}  // namespace clpulse::layer::reports
