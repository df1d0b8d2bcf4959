#include "check/history.hpp"

namespace clpulse::check {
namespace {

constexpr std::size_t kMostEntries = 4096;
constexpr std::size_t kMostUnordered = 8;
// A thousand queues may share an input. No launch can afford to look at all their uses.
constexpr std::size_t kMostVisitsOfLesserChance = 16;

Range indexed_range(const Access& access) {
  const bool partly = access.has_changed() && access.expected != Access::Expected::writes_all &&
                      !access.changed->unchanged_of_whole();
  return partly ? access.changed->extent() : access.region.extent();
}

// An access stands for an earlier one of its chain with the same range and the same tag.
std::uint64_t tag_of(const Access& access) {
  const bool has_gaps = access.region.bytes() != access.region.extent().size();
  return std::uint64_t{access.operation->place.chain} << 8 |
         static_cast<unsigned>(access.mode) << 4 | static_cast<unsigned>(access.expected) << 2 |
         (access.has_changed() ? 2U : 0U) | (has_gaps ? 1U : 0U);
}

}  // namespace

AccessHistory::Index& AccessHistory::index_for(const Access& access) {
  return access.is_writer() ? writes_ : access.mode == Access::Mode::read ? reads_ : arguments_;
}

AccessPtr AccessHistory::put(const AccessPtr& access) {
  return index_for(*access).put(indexed_range(*access), tag_of(*access), {access, ++added_}).access;
}

void AccessHistory::add(const AccessPtr& access, const Order& order,
                        FunctionRef<void(const AccessPtr&)> unordered,
                        FunctionRef<void(AccessPtr)> displaced) {
  const Operation& operation = *access->operation;
  const bool overwrites = access->mode == Access::Mode::write && !operation.blocked;
  const auto search = [&](Index& index, std::size_t visits_left) {
    std::size_t unordered_left = kMostUnordered;
    index.for_each_overlapping(access->region.extent(), [&](const Entry& entry) {
      const Access& earlier = *entry.access;
      if (order.is_over(*earlier.operation)) return Visit::erase;
      if (earlier.operation.get() == &operation) return Visit::keep;
      if (order.precedes(*earlier.operation, operation)) {
        // Whatever races with that one races with this one too.
        if (overwrites && access->region.covers(earlier.region)) {
          displaced(entry.access);
          return Visit::erase;
        }
      } else if (first_shared_run(earlier.region, access->region)) {
        unordered(entry.access);
        if (--unordered_left == 0) return Visit::stop;
      }
      return --visits_left != 0 ? Visit::keep : Visit::stop;
    });
  };
  const std::size_t visits =
      access->mode == Access::Mode::write ? SIZE_MAX : kMostVisitsOfLesserChance;
  search(writes_, SIZE_MAX);
  search(arguments_, visits);
  if (access->mode != Access::Mode::read) search(reads_, visits);
  make_room(index_for(*access), order);
  if (AccessPtr replaced = put(access)) displaced(std::move(replaced));
}

void AccessHistory::note_change(const AccessPtr& access) {
  if (writes_.size() < 2 * kMostEntries) put(access);
}

void AccessHistory::make_room(Index& index, const Order& order) {
  if (index.size() < kMostEntries) return;
  index.erase_if([&](const Entry& entry) { return order.is_over(*entry.access->operation); });
  const std::size_t before = index.size();
  if (before < kMostEntries / 2) return;
  std::erase_if(forgotten_writers_,
                [&](const auto& entry) { return order.is_over(*entry.second->operation); });
  index.erase_if([&](const Entry& entry) {
    if (entry.age + kMostEntries / 2 > added_) return false;
    if (&index == &reads_) return true;
    const Place place = entry.access->operation->place;
    AccessPtr& newest = forgotten_writers_[place.chain];
    if (newest == nullptr || newest->operation->place.number < place.number) newest = entry.access;
    return true;
  });
  count_unchecked(Unchecked::forgotten_command, before - index.size());
}

void AccessHistory::for_each_possible_writer(Range range, FunctionRef<bool(const Access&)> visit) {
  const auto each = [&](const Entry& entry) {
    return visit(*entry.access) ? Visit::keep : Visit::stop;
  };
  if (!writes_.for_each_overlapping(range, each) || !arguments_.for_each_overlapping(range, each))
    return;
  for (const auto& [chain, writer] : forgotten_writers_) {
    if (!visit(*writer)) return;
  }
}

void AccessHistory::for_each(Range range, FunctionRef<bool(const Access&)> visit) {
  const auto each = [&](const Entry& entry) {
    return visit(*entry.access) ? Visit::keep : Visit::stop;
  };
  for (Index* index : {&writes_, &arguments_, &reads_}) {
    if (!index->for_each_overlapping(range, each)) return;
  }
}

void AccessHistory::forget(Range range) {
  for (Index* index : {&writes_, &reads_, &arguments_})
    index->for_each_overlapping(range, [](const Entry&) { return Visit::erase; });
}

}  // namespace clpulse::check
