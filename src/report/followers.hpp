// Launches that have no records of their own (core/series.hpp). Any thread may call these.
#pragma once

#include "core/observer.hpp"
#include "report/records.hpp"

namespace clpulse::report {

/// Has launches join a series where they can. It goes outside time_calls, and counts those itself.
void hook_launches(cl_icd_dispatch& table);

/// Its row as it was enqueued.
Command command_of(const core::Queue& queue, const core::Follower& launch);

/// `slot` is the recorder's.
void post_followers(const core::Queue& queue, std::size_t slot,
                    std::span<const core::Follower> launches,
                    std::span<const core::Ending> endings) noexcept;

}  // namespace clpulse::report
