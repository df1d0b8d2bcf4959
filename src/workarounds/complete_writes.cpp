// Fault::writes_return_early. The write is made non-blocking, and the core then waits for it.

#include "core/enqueue.hpp"
#include "workarounds/stack.hpp"

namespace clpulse::workarounds {
namespace {

class CompleteWrites final : public core::Workaround {
 public:
  using Workaround::Workaround;

  cl_int enqueue(core::Enqueue& request) override {
    if (is_write(request.call.type)) request.submission.blocking = CL_FALSE;
    return Workaround::enqueue(request);
  }
};

}  // namespace

DriverPtr with_complete_writes(DriverPtr next) {
  return std::make_unique<CompleteWrites>(std::move(next));
}

}  // namespace clpulse::workarounds
