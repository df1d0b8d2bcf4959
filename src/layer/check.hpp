// --check: what the program relied on the layer for, or left behind.
//
// A flush that is missing and one that is yet to come look the same. So with --check the layer
// waits for the program's own flush for a while before it steps in, and blames the program only if
// the flush never comes, or comes right after the layer has stepped in.
#pragma once

#include <span>

#include "layer/callbacks.hpp"

namespace clpulse::layer {

/// Does nothing without --check. The others must not be called without it.
void note_blocking_call(const char* name);

void note_enqueue(const Queue& queue);
void note_cross_queue_wait(const std::shared_ptr<Queue>& queue, Ticket order, cl_event event);
/// Also marks the queue as flushed.
void note_program_flush(Queue& queue);
/// The program is about to block on these events, and on all of `drained` unless that is null.
void note_program_wait(const Queue* drained, std::span<const cl_event> events);

/// Takes the callback if its command could not start without the layer.
bool hold_until_flushed(std::unique_ptr<Callback>& callback);
/// Registers those that have waited long enough. True while others are still held.
bool release_overdue_callbacks();
void note_delivery(const Record& record);

/// At exit: adds findings for the flushes that never came.
void find_missing_flushes();

}  // namespace clpulse::layer
