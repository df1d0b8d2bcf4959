#include "poller/delivery.hpp"

#include <cxxabi.h>
#include <dlfcn.h>

#include <cstdlib>
#include <exception>
#include <utility>

#include "os/message.hpp"

namespace clpulse::poller {
namespace {

// Swallowing the exception would leave the program waiting for work that the callback never did.
[[noreturn]] void end_process(const char* what) {
  say("an exception escaped from an event callback; terminating, as a driver would");
  if (what != nullptr) say(what);
  // The layer has a C++ runtime of its own. The program's handler is in the other one.
  if (void* terminate = dlsym(RTLD_DEFAULT, "_ZSt9terminatev")) {
    reinterpret_cast<void (*)()>(terminate)();
  }
  std::abort();
}

void conclude(Locked& state, const Driver& driver, Clock clock, Call& call) {
  Ledger& ledger = state->ledger;
  const Ledger::References references = ledger.returned(call);
  if (references.event != nullptr && !state->stopped) {
    ++state->releasing;
    this_thread().is_releasing = true;
    state.unlock();
    driver.clReleaseEvent(references.event);
    if (references.queue != nullptr) driver.clReleaseCommandQueue(references.queue);
    state.lock();
    this_thread().is_releasing = false;
    --state->releasing;
    if (state->stopped) state->quieter.notify_all();
  }

  List<Cover>& covers = state->covers;
  for (Cover* cover = covers.front(); cover != nullptr; cover = covers.after(*cover)) {
    if (cover->scope.includes(*call.command)) cover->last_progress = clock();
  }
  ledger.delivered(call, references);
  for (Cover* cover = covers.front(); cover != nullptr; cover = covers.after(*cover)) {
    if (!cover->scope.outstanding(ledger)) cover->changed.notify_one();
  }
}

}  // namespace

// The sanitizer takes the reference to __forced_unwind, which has no object, for a null one.
__attribute__((no_sanitize("null"))) void deliver_one(Locked& state, const Driver& driver,
                                                      Clock clock) {
  Call& call = *state->ledger.take_ready();
  if (const Notify notify = call.notify) {
    const Command& command = *call.command;
    cl_event event = command.event;
    const cl_int status = command.status < 0 ? command.status : call.trigger;
    void* data = call.data;
    state.unlock();
    Call* const outer = std::exchange(this_thread().call, &call);
    try {
      notify(event, status, data);
    } catch (const abi::__forced_unwind&) {
      // pthread_exit, which Python calls on a thread that wants the interpreter after its end.
      this_thread().call = outer;
      state.lock();
      conclude(state, driver, clock, call);
      throw;
    } catch (const std::exception& error) {
      end_process(error.what());
    } catch (...) {
      end_process(nullptr);
    }
    this_thread().call = outer;
    state.lock();
  }
  conclude(state, driver, clock, call);
}

}  // namespace clpulse::poller
