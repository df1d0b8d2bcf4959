#include "core/cleanups.hpp"

#include <map>
#include <utility>

#include "core/callbacks.hpp"
#include "core/model.hpp"
#include "poller/delivery.hpp"

namespace clpulse::core {
namespace {

struct Pending {
  CommandRef command;  // Keeps alive the queue that the cleanup may use.
  Cleanup cleanup;
};

struct Cleanups {
  std::multimap<cl_event, Pending> pending;
  bool dropped = false;
};

Cleanups& cleanups(Locked& /*state*/) { return os::per_process<Cleanups>(); }

// At exit the driver may be the caller.
void CL_CALLBACK run_cleanup(cl_event event, cl_int status, void* /*data*/) {
  Locked state = lock();
  if (state->stopped || !poller::this_thread().is_ours) return;
  auto taken = cleanups(state).pending.extract(event);
  if (taken.empty()) return;
  const poller::Releasing releasing(*state);
  state.unlock();
  taken.mapped().cleanup(status);
  taken = {};
  state.lock();
}

}  // namespace

void clean_up_after(Command& command, Cleanup cleanup) {
  decltype(Cleanups::pending) made;
  made.emplace(command.event, Pending{share(command), std::move(cleanup)});
  Locked state = lock();
  if (cleanups(state).dropped) return;
  cleanups(state).pending.merge(made);
  state.unlock();
  if (register_callback(command, {run_cleanup}) == CL_SUCCESS) return;
  state.lock();
  made.insert(cleanups(state).pending.extract(command.event));
}

bool is_cleanup(const Callback& callback) { return callback.notify == run_cleanup; }

void drop_cleanups() {
  decltype(Cleanups::pending) dropped;
  Locked state = lock();
  cleanups(state).dropped = true;
  dropped.swap(cleanups(state).pending);
}

}  // namespace clpulse::core
