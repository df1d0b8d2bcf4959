#include "core/series.hpp"

#include <algorithm>

#include "core/model.hpp"
#include "core/times.hpp"

namespace clpulse::core {
namespace {

constexpr std::size_t kFewFollowers = 8;
constexpr std::size_t kMostFollowers = 256;
constexpr std::size_t kMostSpares = 8;

Observer& sole_observer() { return *observers().front(); }

// It takes over the follower's event, and is not yet watched. Throws std::bad_alloc.
CommandRef give_record(Queue& queue, const Follower& follower) {
  CommandRef command;
  Locked state = lock();
  command = make_command(state, follower.event, queue, follower.position);
  Details& details = details_of(state, *command, CL_COMMAND_NDRANGE_KERNEL,
                                Details::Known::since_enqueue, follower.enqueued);
  details.returned = steady_now();
  state.unlock();
  sole_observer().follower_recorded(*command, follower);
  details.announced = true;
  return command;
}

// Without memory their rows are lost, which the summary says.
void watch_as_series(Queue& queue, std::span<const Follower> launches) try {
  const CommandRef first = give_record(queue, launches.front());
  first->details()->followers.assign(launches.begin() + 1, launches.end());
  Locked state = lock();
  follow(state, *first, poller::Interest::record);
  engine().alert_and_unlock(state);
} catch (const std::bad_alloc&) {
  return;
}

// A large block from malloc would make it merge the driver's small ones, so some are used again.
void make_room(std::vector<std::vector<Follower>>& spares, std::vector<Follower>& followers) {
  if (followers.empty() || spares.empty())
    return followers.reserve(followers.empty() ? kFewFollowers : kMostFollowers);
  spares.back().assign(followers.begin(), followers.end());
  followers.swap(spares.back());
  spares.pop_back();
}

void keep_as_spare(std::vector<Follower> followers) try {
  if (followers.capacity() < kMostFollowers) return;
  Locked state = lock();
  auto& spares = tables(state).spare_followers;
  if (spares.size() < kMostSpares) spares.push_back(std::move(followers));
} catch (const std::bad_alloc&) {
  return;
}

bool append(Queue& queue, const Follower& follower) try {
  Locked state = lock();
  if (queue.series_first == nullptr) return false;
  std::vector<Follower>& followers = queue.series_first->details()->followers;
  if (followers.size() == followers.capacity()) make_room(tables(state).spare_followers, followers);
  followers.push_back(follower);
  // The next one's place is cold, and the unlock would wait for it.
  for (const int offset : {0, 64})
    __builtin_prefetch(reinterpret_cast<const char*>(followers.data() + followers.size()) + offset,
                       1);
  queue.series_last.store(followers.size() < kMostFollowers ? follower.position : Position::none,
                          std::memory_order_relaxed);
  return true;
} catch (const std::bad_alloc&) {
  return false;
}

// How many have ended. The queue is in order, so one that is complete speaks for those ahead.
std::size_t count_ended(std::span<const Follower> launches) {
  const auto is_complete = [](const Follower& launch) {
    return status_of(launch.event) == CL_COMPLETE;
  };
  if (is_complete(launches.back())) return launches.size();
  return std::ranges::find_if_not(launches, is_complete) - launches.begin();
}

// Tells of those that have ended, as far as the first that failed, and returns how many.
std::size_t tell_of_ends(Queue& queue, std::span<const Follower> launches) {
  const auto ended = static_cast<std::uint32_t>(count_ended(launches));
  const Instant seen = steady_now();
  Details details{.type = CL_COMMAND_NDRANGE_KERNEL};
  std::array<Ending, kMostEndedTogether> endings;
  std::uint32_t told = 0;
  for (; told < ended; ++told) {
    const Follower& launch = launches[told];
    // The first is always judged in full, which follows the clock's drift.
    if (told == 0 || !time_like_previous(queue, launch.event, endings[told - 1], endings[told])) {
      if (status_of(launch.event) != CL_COMPLETE) break;
      Command command(launch.event, queue, launch.position);
      details.enqueued = launch.enqueued;
      details.returned = told + 1 < ended ? launches[told + 1].enqueued : seen;
      command.attach(details);
      endings[told] = time_end(command, {.at = seen, .together = ended, .index = told});
    }
    cl().clReleaseEvent(launch.event);
  }
  sole_observer().followers_ended(queue, launches.first(told), std::span(endings).first(told));
  return told;
}

// Each that has ended gets a record, which the workarounds for failures need. Returns the others.
std::span<const Follower> tell_after_failure(Queue& queue, std::span<const Follower> rest) try {
  for (; !rest.empty(); rest = rest.subspan(1)) {
    const Follower& launch = rest.front();
    cl_int status = status_of(launch.event);
    if (status > CL_COMPLETE) break;
    if (status == CL_COMPLETE) status = queue.confirm({&launch.event, 1});
    queue.observe_end(*give_record(queue, launch), status, {steady_now()});
  }
  return rest;
} catch (const std::bad_alloc&) {
  return {};
}

}  // namespace

void begin_series(Locked& /*state*/, Enqueue& request) {
  Queue& queue = request.queue;
  // A query that blocked would hold up the callbacks of the commands ahead.
  if (queue.may_block || request.call.type != CL_COMMAND_NDRANGE_KERNEL ||
      observers().size() != 1 || !queue.passes_workarounds ||
      request.placement != Placement::exact || !suits_series(queue)) {
    return;
  }
  queue.series_first = request.command.get();
  queue.series_last.store(request.command->position, std::memory_order_relaxed);
}

void add_follower(Queue& queue, const Follower& follower) noexcept {
  if (!append(queue, follower)) watch_as_series(queue, {&follower, 1});
}

std::vector<Follower> take_followers(Locked& /*state*/, Command& first) {
  if (Queue& queue = first.queue(); queue.series_first == &first) {
    queue.series_first = nullptr;
    queue.series_last.store(Position::none, std::memory_order_relaxed);
  }
  return std::exchange(first.details()->followers, {});
}

void settle_followers(Command& first, cl_int status, std::vector<Follower> followers) {
  Queue& queue = first.queue();
  std::span<const Follower> rest = followers;
  while (status == CL_COMPLETE) {
    const std::size_t count = std::min(rest.size(), kMostEndedTogether);
    const std::size_t told = tell_of_ends(queue, rest.first(count));
    rest = rest.subspan(told);
    if (rest.empty()) return keep_as_spare(std::move(followers));
    if (told != count) status = status_of(rest.front().event);
  }
  if (status < 0) rest = tell_after_failure(queue, rest);
  if (!rest.empty()) watch_as_series(queue, rest);
}

}  // namespace clpulse::core
