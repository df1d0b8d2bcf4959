#include "runtime/failure.hpp"

#include <cxxabi.h>

#include "clpulse/error.hpp"
#include "os/message.hpp"

namespace clpulse::runtime {

std::exception_ptr failure_of(cl_int status) {
  if (status == kRecorderLost) {
    return std::make_exception_ptr(RecorderLostError(
        public_status(status),
        "the process that recorded an interprocess event ended before the recorded work did; "
        "discard that work's results, and record the event again"));
  }
  return std::make_exception_ptr(CommandError(
      status, "a command, or one that it waited for, failed with status " + std::to_string(status) +
                  "; discard its results, and make a new context if failures go on"));
}

// The sanitizer takes the reference to __forced_unwind, which has no object, for a null one.
__attribute__((no_sanitize("null"))) void call_reporting(const std::function<void()>& function) {
  try {
    function();
  } catch (const abi::__forced_unwind&) {
    throw;  // pthread_exit, which must not be stopped.
  } catch (const std::exception& error) {
    say(std::string("a callback threw an exception: ") + error.what());
  } catch (...) {
    say("a callback threw an exception that is not a std::exception");
  }
}

}  // namespace clpulse::runtime
