// Callbacks and user events. These throw std::bad_alloc.
#pragma once

#include "core/command.hpp"

namespace clpulse::core {

/// clSetEventCallback.
cl_int set_event_callback(cl_event event, cl_int trigger, poller::Notify notify, void* data);
/// Passes the callback to the engine, or to the driver, without asking the observers.
cl_int register_callback(Command& command, const Callback& callback);
/// Calls it now, within the observers.
void run_callback(Command& command, const Callback& callback, cl_int status);

/// Empty, with the driver's error, if that fails. With `for_program` the reference is the
/// program's.
CommandRef create_user_event(cl_context context, bool for_program, cl_int& error);
/// clSetUserEventStatus.
cl_int set_user_event(cl_event event, cl_int status);

}  // namespace clpulse::core
