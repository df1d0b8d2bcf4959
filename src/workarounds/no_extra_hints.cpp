// Fault::callbacks_spin. The driver gets a callback of ours only where the program asked for one.

#include "core/queue.hpp"
#include "workarounds/stack.hpp"

namespace clpulse::workarounds {
namespace {

class NoExtraHints final : public core::Workaround {
 public:
  using Workaround::Workaround;

  void prepare(core::Queue& queue) override {
    queue.hints_allowed = false;
    Workaround::prepare(queue);
  }
};

}  // namespace

DriverPtr with_no_extra_hints(DriverPtr next) {
  return std::make_unique<NoExtraHints>(std::move(next));
}

}  // namespace clpulse::workarounds
