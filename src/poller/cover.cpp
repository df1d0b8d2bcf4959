#include "poller/cover.hpp"

namespace clpulse::poller {

bool Scope::includes(const Command& command) const {
  if (command.undelivered == 0 || !earlier(command.born, began)) return false;
  if (everything_due) return command.finished();
  if (skips_gated && command.gated && !command.finished() && !command.ending &&
      command.event != event) {
    return false;
  }
  if (event == nullptr) return command.track->queue == queue;
  return command.event == event ||
         (command.track->queue == queue && command.track->in_order && order &&
          command.order_known && !earlier(*order, command.order));
}

bool Scope::outstanding(Ledger& ledger) const {
  // The first command usually settles it, since callbacks are delivered oldest first.
  const auto any_in = [&](const List<Command>& list) {
    for (const Command* command = list.front(); command != nullptr;
         command = list.after(*command)) {
      if (includes(*command)) return true;
      if (order && command->order_known && earlier(*order, command->order)) break;
    }
    return false;
  };
  if (everything_due) {
    bool any = false;
    ledger.for_each_track([&](const Track& track) { any = any || any_in(track.finished); });
    return any;
  }
  if (event != nullptr) {
    const Command* command = ledger.find(event);
    if (command != nullptr && includes(*command)) return true;
  }
  const Track* track = ledger.find(queue);
  if (track == nullptr || (event != nullptr && !(track->in_order && order))) return false;
  return any_in(track->finished) || any_in(track->hot) || any_in(track->pending);
}

}  // namespace clpulse::poller
