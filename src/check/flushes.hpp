// --check: work that the program waited for and never flushed.
//
// A flush that is missing and one that is yet to come look the same. So with --check the layer
// waits for the program's own flush for a while before it steps in, and blames the program only if
// the flush never comes, or comes right after the layer has stepped in.
#pragma once

#include "core/observer.hpp"

namespace clpulse::check {

/// Whether this thread is in a callback from clSetEventCallback.
inline thread_local bool in_callback = false;

void note_enqueue(const core::Queue& queue);
void note_wait_list(core::Command& command, std::span<const core::CommandRef> wait_list);
void note_flush(const core::Queue& queue);
void note_wait(const core::Wait& wait);

/// Takes the callback if its command could not start without the layer.
bool hold_until_flushed(core::Command& command, const core::Callback& callback);
/// Registers those that have waited long enough. True while others are still held.
bool release_overdue_callbacks();
void note_delivery(const core::Command& command);

/// At exit: adds findings for the flushes that never came.
void find_missing_flushes();

}  // namespace clpulse::check
