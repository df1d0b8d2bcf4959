#include "runtime/quarantine.hpp"

#include <deque>
#include <new>
#include <utility>

#include "common/guarded.hpp"
#include "runtime/backend.hpp"

namespace clpulse::runtime {
namespace {

// The driver touches a failed event until the call that failed it returns, which we cannot see.
constexpr poller::Duration kQuarantine = std::chrono::seconds(10);

// Takes over the reference. Each new failure lets the old ones go.
void CL_CALLBACK release_or_hold(cl_event event, cl_int status, void* /*data*/) try {
  if (status == CL_COMPLETE) {
    clReleaseEvent(event);
    return;
  }
  static auto* const failed = new Guarded<std::deque<std::pair<poller::Instant, cl_event>>>;
  const poller::Instant now = poller::steady_now();
  auto held = failed->lock();
  held->emplace_back(now, event);
  while (!held->empty() && now - held->front().first > kQuarantine) {
    cl_event old = held->front().second;
    held->pop_front();
    held.unlock();
    clReleaseEvent(old);
    held.lock();
  }
} catch (const std::bad_alloc&) {
  return;  // A leak is the safe way out.
}

}  // namespace

void release_when_safe(Owned<cl_event> event) noexcept {
  const cl_int status = poller::status_of(backend::loader(), event.get());
  if (status <= CL_COMPLETE) return release_or_hold(event.release(), status, nullptr);
  backend::watch({event.release(), poller::Listener::recorder, CL_COMPLETE, release_or_hold});
}

}  // namespace clpulse::runtime
