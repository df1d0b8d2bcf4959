// Fault::batches_until_asked. A command is asked about when it gets a callback, even in a stream.

#include "core/queue.hpp"
#include "workarounds/stack.hpp"

namespace clpulse::workarounds {
namespace {

class EarlyQuery final : public core::Workaround {
 public:
  using Workaround::Workaround;

  void prepare(core::Queue& queue) override {
    queue.early_query = core::Queue::EarlyQuery::always;
    Workaround::prepare(queue);
  }
};

}  // namespace

DriverPtr with_early_query(DriverPtr next) { return std::make_unique<EarlyQuery>(std::move(next)); }

}  // namespace clpulse::workarounds
