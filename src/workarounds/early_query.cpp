// Fault::batches_until_asked. A command is asked about when it gets a callback, which ends its
// batch just where the callback would without us. The poller's own query would come too late.

#include "core/queue.hpp"
#include "workarounds/stack.hpp"

namespace clpulse::workarounds {
namespace {

class EarlyQuery final : public core::Workaround {
 public:
  using Workaround::Workaround;

  void prepare(core::Queue& queue) override {
    queue.asks_at_registration = true;
    Workaround::prepare(queue);
  }
};

}  // namespace

DriverPtr with_early_query(DriverPtr next) { return std::make_unique<EarlyQuery>(std::move(next)); }

}  // namespace clpulse::workarounds
