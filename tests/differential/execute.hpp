#pragma once

#include <chrono>
#include <memory>

#include "differential/device.hpp"
#include "differential/plan.hpp"

namespace clpulse::differential {

/// Runs the program, and fails the process if it goes wrong or takes longer than `limit`.
/// Keeping the result for a while lets a callback that comes a second time be reported as that.
std::shared_ptr<void> execute(const Device& device, const Plan& plan, std::chrono::seconds limit);

}  // namespace clpulse::differential
