// How a process begins its reports: it claims the files, makes a journal, and offers both to the
// command. Each side's half of that is here.
#pragma once

#include "os/shared_memory.hpp"
#include "report/options.hpp"
#include "report/renderer.hpp"

namespace clpulse::report {

struct Opened {
  std::unique_ptr<Journal> journal;
  std::unique_ptr<Renderer> renderer;
};

/// In the program. There is no renderer if the command took the offer, for which this waits two
/// seconds at most. Throws std::bad_alloc.
Opened open_journal(const Options& options);

/// In the command. Closes or takes over the descriptors. With no `accept`, or if the offer no
/// longer stands, there is no renderer.
Opened answer_offer(const os::Delivery& offer, bool accept);

}  // namespace clpulse::report
