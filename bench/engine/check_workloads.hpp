// Workloads for the cost of `clpulse check`. All are correct programs.
#pragma once

#include "engine/stage.hpp"
#include "engine/workloads.hpp"

namespace clpulse::bench {

/// Microseconds for each 16 MB that one queue uploads and downloads while another computes.
Figures pipeline(Stage& stage);
/// spread QUEUES BUFFERS: microseconds for each tiny launch, dealt among those.
Figures spread(Stage& stage);
/// The heap after a million commands that hand a buffer between two queues, less the heap after a
/// tenth of them, in kB.
Figures crossing(Stage& stage);

}  // namespace clpulse::bench
