#pragma once

#include "layer/placement.hpp"

namespace clpulse::layer {

/// A program's callback, when the layer has something to do around it.
struct Callback {
  cl_int trigger = CL_COMPLETE;
  poller::Notify notify = nullptr;
  void* data = nullptr;
  /// Kept, because the callback may ask for timestamps after the program has released the event.
  RecordPtr record;
};

/// Passes the callback to the engine, or to the driver, and takes it over if that succeeds.
cl_int register_callback(std::unique_ptr<Callback>& callback);

/// Whether this thread is in a callback. Known only with Settings::records_all.
bool in_callback();

}  // namespace clpulse::layer
