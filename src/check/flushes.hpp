// flush: work that the program waited for and never flushed.
//
// A flush that is missing and one that is yet to come look the same. So the layer behaves like a
// driver that needs the flush: it holds back the callback, or answers a poll with CL_QUEUED. At a
// random moment it gives way. A program that was only slow takes no notice; one that goes on at
// that very moment was waiting. Even then it is cleared if another thread flushes that queue later.
//
// Thread safety: any thread, with no lock held but a queue's.
#pragma once

#include "core/observer.hpp"

namespace clpulse::check {

/// The calling thread begins or ends a call. It does not throw.
void note_call(std::string_view name, bool begins) noexcept;
void note_enqueue(core::Command& command, std::span<const core::CommandRef> wait_list);
void note_flush(const core::Queue& queue);
void note_wait(const core::Wait& wait);

/// Takes the callback if its command could not start without the layer.
bool hold_until_flushed(core::Command& command, const core::Callback& callback);
/// Registers those that have waited long enough. True while others are still held.
bool release_overdue_callbacks();
/// Before and after a callback. It does not throw.
void note_delivery(const core::Command& command, bool begins) noexcept;

/// Whether a poll should find the command still queued.
bool hides_status(core::Command& command);

/// At exit: adds findings for the flushes that never came.
void find_missing_flushes();

}  // namespace clpulse::check
