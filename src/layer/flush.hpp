// A command starts only once its queue is flushed, and every queue that it waits on.
#pragma once

#include "layer/queue.hpp"

namespace clpulse::layer {

/// A command of `queue` waits on `event`, which belongs to the queue `other`.
void note_upstream(Queue& queue, cl_command_queue other, cl_event event);

/// Whether any queue ever waited on another. Takes no lock.
bool any_upstream();

/// The engine's flush. It never blocks on a user event.
cl_int flush_for_progress(cl_command_queue handle);

/// The program is making a call that flushes the queue. Flushes what the queue waits on, and with
/// `itself` the queue too.
cl_int flush_as_program(Queue& queue, bool itself);

}  // namespace clpulse::layer
