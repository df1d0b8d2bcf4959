// Fault::queries_block. The driver's own callback tells of a command's end, as it would without us,
// and the poller asks only if that fails to come.

#include "core/queue.hpp"
#include "workarounds/stack.hpp"

namespace clpulse::workarounds {
namespace {

class AwaitedHints final : public core::Workaround {
 public:
  using Workaround::Workaround;

  void prepare(core::Queue& queue) override {
    queue.awaits_hints = queue.may_block = queue.handle != nullptr;
    queue.early_query = core::Queue::EarlyQuery::never;
    Workaround::prepare(queue);
  }
};

}  // namespace

DriverPtr with_awaited_hints(DriverPtr next) {
  return std::make_unique<AwaitedHints>(std::move(next));
}

}  // namespace clpulse::workarounds
