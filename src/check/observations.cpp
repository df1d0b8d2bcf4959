#include "check/observations.hpp"

#include <algorithm>

namespace clpulse::check {
namespace {

using State = Observation::State;

constexpr std::size_t kMostOpen = 64;
constexpr std::uint64_t kLargestArgument = 256 << 20;
constexpr std::uint64_t kMostBytesOpen = 2 * kLargestArgument;

bool share_memory(const Tracker& tracker, const Location& one, const AllocationPtr& allocation,
                  Range range) {
  return &tracker.memory.history_of(one.allocation) == &tracker.memory.history_of(allocation) &&
         one.region.extent().overlaps(range);
}

// The host must not be able to write it meanwhile.
bool can_be_observed(const Location& location) {
  const auto writes = [](const Allocation::OpenMap& map) {
    return map.access->mode == Access::Mode::write;
  };
  return location.allocation->sharing < Allocation::Sharing::fine &&
         location.region.bytes() <= kLargestArgument &&
         (location.object == nullptr || !location.object->released_by) &&
         std::ranges::none_of(location.allocation->open_maps, writes);
}

// False if one of them waits for a user event, and so could start at any time.
bool find_earlier_writers(Tracker& tracker, Observation& observation) {
  const Use& use = observation.use;
  bool all_free = true;
  tracker.memory.history_of(use.location.allocation)
      .for_each_possible_writer(use.location.region.extent(), [&](const Access& other) {
        if (other.operation == use.access->operation || tracker.order.is_over(*other.operation) ||
            other.operation->ended)
          return true;
        observation.earlier_writers.push_back(other.operation);
        return all_free = !other.operation->blocked;
      });
  return all_free;
}

void evict_oldest(Tracker& tracker, Observations& evicted) {
  std::uint64_t bytes = 0;
  for (std::size_t newer = 0; newer < tracker.observations.size(); ++newer) {
    const ObservationPtr& observation =
        *(tracker.observations.rbegin() + static_cast<std::ptrdiff_t>(newer));
    bytes += observation->use.location.region.bytes();
    if ((newer >= kMostOpen || bytes > kMostBytesOpen) && observation->state == State::open)
      evicted.push_back(observation);
  }
}

// It may be waiting for the program, as a native kernel can, so it is not waited for.
bool any_opaque_command_pending() {
  std::vector<OperationPtr> opaque;
  for (const auto tracker = lock_tracker();
       const auto& [chain, operation] : tracker->opaque_commands) {
    if (!operation->ended) opaque.push_back(operation);
  }
  return !std::ranges::all_of(opaque,
                              [](const OperationPtr& operation) { return has_ended(*operation); });
}

void finish(const ObservationPtr& observation) {
  observation->before.reset();
  observation->source.reset();
  std::erase(lock_tracker()->observations, observation);
  observation->state = State::closed;
}

// True if this thread is to close it. Otherwise it is closed, or else spoiled.
bool claim(Observation& observation) {
  bool claimed = false;
  const auto settled = [&] {
    State found = State::open;
    claimed = observation.state.compare_exchange_strong(found, State::closing);
    return claimed || found == State::closed;
  };
  if (!await_condition(settled)) observation.spoiled = true;
  return claimed;
}

// On a CPU, programs get away with writing or freeing such memory once they have waited.
bool is_the_hosts_again(const Tracker& tracker, const Use& use) {
  return tracker.memory.is_on_host(use.location.allocation) &&
         use.location.allocation->sharing != Allocation::Sharing::device_only &&
         tracker.order.is_retired(*use.access->operation);
}

void record_footprint(Observation& observation, std::span<const char> after) {
  const Use& use = observation.use;
  Access& access = *use.access;
  const auto& image = use.location.object != nullptr ? use.location.object->image : std::nullopt;
  auto changed = std::make_unique<Footprint>(
      access.region, std::span(observation.before.get(), after.size()), after,
      image ? image->pixel_size : access.function->parameter(access.argument).element_size);
  const auto tracker = lock_tracker();
  if (observation.spoiled || is_the_hosts_again(*tracker, use) || access.operation->is_void) return;
  access.changed = std::move(changed);
  if (observation.teaches) access.function->learn(access, use.signature);
  access.expected = Access::Expected::nothing;
  if (!access.has_changed()) access.function->expect(access, use.signature, use.is_only_writable);
  if (access.is_writer() && !tracker->order.is_over(*access.operation) &&
      !use.location.allocation->freed)
    tracker->memory.history_of(use.location.allocation).note_change(use.access);
}

}  // namespace

Observations plan_observations(Tracker& tracker, const Uses& uses, Observations& evicted) {
  if (uses.all.empty() || uses.all.front().access->mode != Access::Mode::argument) return {};
  const Access& first = *uses.all.front().access;
  std::uint64_t bytes = 0;
  for (const Use& use : uses.all)
    bytes += can_be_observed(use.location) ? use.location.region.bytes() : 0;
  const bool possible =
      bytes != 0 && !uses.is_opaque && !first.operation->blocked && can_take_snapshots();
  if (std::ranges::any_of(uses.all, [](const Use& use) {
        return use.location.allocation->sharing >= Allocation::Sharing::fine;
      }))
    count_unchecked(Unchecked::fine_grained_memory);
  if (!possible || !first.function->takes_observation(bytes)) {
    count_unchecked(Unchecked::unobserved_launch);
    return {};
  }
  Observations planned;
  for (const Use& use : uses.all) {
    auto observation = std::make_shared<Observation>(use);
    if (!can_be_observed(use.location) || !find_earlier_writers(tracker, *observation)) continue;
    observation->teaches = std::ranges::none_of(uses.all, [&](const Use& other) {
      return &other != &use && share_memory(tracker, other.location, use.location.allocation,
                                            use.location.region.extent());
    });
    planned.push_back(std::move(observation));
  }
  if (planned.empty()) count_unchecked(Unchecked::unobserved_launch);
  tracker.observations.insert(tracker.observations.end(), planned.begin(), planned.end());
  evict_oldest(tracker, evicted);
  return planned;
}

Observations observations_of(Tracker& tracker, const AllocationPtr& allocation, Range range) {
  Observations found;
  for (const ObservationPtr& observation : tracker.observations) {
    if (share_memory(tracker, observation->use.location, allocation, range))
      found.push_back(observation);
  }
  return found;
}

void open_observations(const Observations& planned, const core::Queue& queue) {
  if (planned.empty()) return;
  if (any_opaque_command_pending()) return count_unchecked(Unchecked::unobserved_launch);
  for (const ObservationPtr& observation : planned) {
    const std::vector<OperationPtr> writers = std::move(observation->earlier_writers);
    if (!std::ranges::all_of(writers,
                             [](const OperationPtr& writer) { return await_operation(*writer); }))
      return count_unchecked(Unchecked::unobserved_launch);
    observation->before = observation->source.emplace(queue, observation->use.location).read();
  }
}

void start_observations(const Observations& planned, bool accepted) {
  for (const ObservationPtr& observation : planned) {
    if (observation->state != State::opening) continue;
    if (accepted && observation->before != nullptr && !observation->spoiled &&
        !observation->use.access->operation->blocked) {
      observation->state = State::open;
    } else {
      finish(observation);
    }
  }
}

void close_observation(const ObservationPtr& observation) {
  if (!claim(*observation)) return;
  if (is_the_hosts_again(*lock_tracker(), observation->use)) observation->spoiled = true;
  try {
    if (!observation->spoiled && await_operation(*observation->use.access->operation)) {
      if (const std::unique_ptr<char[]> after = observation->source->read())
        record_footprint(*observation, {after.get(), observation->use.location.region.bytes()});
    }
  } catch (const std::bad_alloc&) {
    count_unchecked(Unchecked::unobserved_launch);
  }
  finish(observation);
}

void abandon_observation(const ObservationPtr& observation) {
  observation->spoiled = true;
  close_observation(observation);
}

}  // namespace clpulse::check
