#include "layer/check.hpp"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <deque>
#include <map>
#include <thread>

#include "layer/hangs.hpp"
#include "layer/verdict.hpp"

namespace clpulse::layer {
namespace {

using namespace std::chrono_literals;

constexpr Duration kGrace = 600ms;
// How soon after the layer's help a call of the program's shows that it was waiting for it. A
// thread that was working or napping is given the benefit of the doubt, unless it moves at once.
constexpr Duration kReactionOfBlocked = 500ms;
constexpr Duration kReactionOfBusy = 15ms;

// The command at `order` waits for `needed`, which was on another queue and not flushed.
struct Debt {
  const Queue* queue = nullptr;
  Ticket order{};
  RecordPtr needed;
};

// A queue's callbacks that wait for a flush.
struct Holding {
  std::deque<std::unique_ptr<Callback>> callbacks;
  Instant last_enqueue;
  RecordPtr helped;  // The newest whose callback went ahead unflushed.
  Instant delivered = poller::kNever;
  pid_t thread = 0;  // The last to register.
  Duration reaction{};
  bool blamed = false;
};

struct Books {
  std::vector<Debt> debts;
  std::map<const Queue*, Holding> holdings;
};

auto books() { return per_process<Guarded<Books>>().lock(); }

bool is_flushed(const Record& record) {
  return record.queue == nullptr || !record.queue->seen_created() ||
         !earlier(record.queue->flushed.load(), record.order);
}

bool is_blocked(pid_t thread) {
  std::array<char, 16> call{};
  const int file = open(("/proc/self/task/" + std::to_string(thread) + "/syscall").c_str(),
                        O_RDONLY | O_CLOEXEC);
  const bool known = file >= 0 && read(file, call.data(), call.size() - 1) > 0;
  if (file >= 0) close(file);
  char* end = nullptr;
  const long number = std::strtol(call.data(), &end, 10);  // Or the word "running".
  return known && end != call.data() && number >= 0 && number != SYS_nanosleep &&
         number != SYS_clock_nanosleep;
}

// A command on another queue that the one at `order` needs, and that was never flushed. With
// `and_earlier`, also those needed by the commands before it on an out-of-order queue.
const Record* unflushed_need(const Books& state, const Queue* queue, Ticket order,
                             bool and_earlier = false) {
  struct Place {
    const Queue* queue;
    Ticket order;
    bool and_earlier;
  };
  std::vector<Place> reached{{queue, order, and_earlier || queue->in_order}};
  // Newest first: a command waits only on older ones.
  for (auto debt = state.debts.rbegin(); debt != state.debts.rend(); ++debt) {
    if (std::ranges::none_of(reached, [&](const auto& place) {
          return place.queue == debt->queue &&
                 (place.order == debt->order ||
                  (place.and_earlier && earlier(debt->order, place.order)));
        })) {
      continue;
    }
    if (!is_flushed(*debt->needed)) return debt->needed.get();
    reached.push_back(
        {debt->needed->queue.get(), debt->needed->order, debt->needed->queue->in_order});
  }
  return nullptr;
}

bool can_start(const Books& state, const Record& record) {
  return is_flushed(record) && unflushed_need(state, record.queue.get(), record.order) == nullptr;
}

void blame_wait_on(const Record& needed) {
  add_finding("a command waited on " + needed.description() + " in queue " +
              std::to_string(needed.queue->number) + ", which the program had not flushed");
}

void blame(const Books& state, Holding& holding, const Record& record) {
  holding.blamed = true;
  if (const Record* needed = unflushed_need(state, record.queue.get(), record.order)) {
    blame_wait_on(*needed);
  } else {
    add_finding("a callback waited on " + record.description() + " in queue " +
                std::to_string(record.queue->number) + ", which the program had not flushed");
  }
}

// The program has made a call on the queue. If that follows the layer's help at once, it was
// waiting for the callback.
void judge_reaction(const Books& state, Holding& holding) {
  if (in_callback()) return;
  const Instant delivered = std::exchange(holding.delivered, poller::kNever);
  if (holding.helped != nullptr && !holding.blamed && delivered != poller::kNever &&
      poller::steady_now() - delivered < holding.reaction) {
    blame(state, holding, *holding.helped);
  }
}

// One thread at a time, so that callbacks reach the engine in the order of their registration.
std::unique_lock<std::recursive_mutex> registering_turn() {
  struct Turn : std::recursive_mutex {};
  return std::unique_lock<std::recursive_mutex>(per_process<Turn>());
}

// True if any are still held.
bool release_callbacks(FunctionRef<bool(const Holding&)> overdue) {
  std::vector<std::unique_ptr<Callback>> free;
  std::vector<RecordPtr> dropped;  // After the locks.
  bool any_held = false;
  const auto turn = registering_turn();
  {
    auto state = books();
    for (auto& [queue, holding] : state->holdings) {
      auto& held = holding.callbacks;
      const bool helping = !held.empty() && overdue(holding);
      if (helping) {
        dropped.push_back(std::exchange(holding.helped, held.back()->record));
        holding.reaction = is_blocked(holding.thread) ? kReactionOfBlocked : kReactionOfBusy;
      }
      while (!held.empty() && (helping || can_start(*state, *held.front()->record))) {
        free.push_back(std::move(held.front()));
        held.pop_front();
      }
      if (holding.helped != nullptr && can_start(*state, *holding.helped)) {
        dropped.push_back(std::move(holding.helped));
      }
      any_held = any_held || !held.empty();
    }
    std::erase_if(state->holdings, [](const auto& entry) {
      return entry.second.callbacks.empty() && entry.second.helped == nullptr;
    });
  }
  for (auto& callback : free) register_callback(callback);
  return any_held;
}

// Another thread may be about to flush, so it is given the time to.
void await_flushes(FunctionRef<const Record*(const Books&)> find_unflushed) {
  static std::atomic<bool> blamed = false;
  const Instant deadline = poller::steady_now() + (blamed ? 0s : kGrace);
  while (true) {
    {
      const auto state = books();
      const Record* needed = find_unflushed(*state);
      if (needed == nullptr) return;
      if (poller::steady_now() >= deadline) {
        blamed = true;
        blame_wait_on(*needed);
        break;
      }
    }
    std::this_thread::sleep_for(1ms);
  }
  release_callbacks([](const Holding&) { return true; });  // The wait is to cover them.
}

}  // namespace

void note_blocking_call(const char* name) {
  if (settings().check && in_callback())
    add_finding(std::string(name) + " blocked inside a callback");
}

void note_enqueue(const Queue& queue) {
  auto state = books();
  const auto found = state->holdings.find(&queue);
  if (found == state->holdings.end()) return;
  found->second.last_enqueue = poller::steady_now();
  judge_reaction(*state, found->second);
}

void note_cross_queue_wait(const std::shared_ptr<Queue>& queue, Ticket order, cl_event event) {
  const RecordPtr needed = Records::find(event);
  if (needed == nullptr || needed->queue == nullptr) return;
  auto state = books();
  if (!can_start(*state, *needed)) state->debts.push_back({queue.get(), order, needed});
}

void note_program_flush(Queue& queue) {
  std::vector<Debt> paid;  // After the lock.
  {
    auto state = books();
    for (auto& [held_on, holding] : state->holdings) {
      if (held_on == &queue) judge_reaction(*state, holding);
    }
    queue.flushed = queue.newest.load();
    auto& debts = state->debts;
    const auto unpaid =
        std::ranges::find_if(debts, [](const Debt& debt) { return !is_flushed(*debt.needed); });
    paid.assign(std::make_move_iterator(debts.begin()), std::make_move_iterator(unpaid));
    debts.erase(debts.begin(), unpaid);
  }
  release_callbacks([](const Holding&) { return false; });
}

void note_program_wait(const Queue* drained, std::span<const cl_event> events) {
  std::vector<RecordPtr> listed;
  for (cl_event event : events) listed.push_back(Records::find(event));
  const Ticket newest = drained != nullptr ? drained->newest.load() : Ticket{};
  await_flushes([&](const Books& state) -> const Record* {
    for (const RecordPtr& record : listed) {
      if (record == nullptr || record->queue == nullptr) continue;
      if (!is_flushed(*record)) return record.get();
      if (const Record* needed = unflushed_need(state, record->queue.get(), record->order))
        return needed;
    }
    return drained != nullptr ? unflushed_need(state, drained, newest, true) : nullptr;
  });
}

bool hold_until_flushed(std::unique_ptr<Callback>& callback) {
  const Record& record = *callback->record;
  if (record.queue == nullptr) return false;
  {
    const auto turn = registering_turn();
    auto state = books();
    // Others may be free but not yet passed on, and must not be overtaken.
    const auto known = state->holdings.find(record.queue.get());
    const bool behind_others = known != state->holdings.end() && !known->second.callbacks.empty() &&
                               can_start(*state, *known->second.callbacks.back()->record);
    if (can_start(*state, record) && !behind_others) return false;
    Holding& holding = state->holdings[record.queue.get()];
    if (holding.blamed) return false;
    holding.last_enqueue = poller::steady_now();
    holding.thread = gettid();
    holding.callbacks.push_back(std::move(callback));
  }
  watch_for_hangs();
  return true;
}

bool release_overdue_callbacks() {
  const Instant now = poller::steady_now();
  return release_callbacks([&](const Holding& holding) {
    return holding.blamed || now - holding.last_enqueue > kGrace;
  });
}

void note_delivery(const Record& record) {
  auto state = books();
  const auto found = state->holdings.find(record.queue.get());
  if (found == state->holdings.end() || can_start(*state, record)) return;
  found->second.delivered = poller::steady_now();
}

void find_missing_flushes() {
  auto state = books();
  for (auto& [queue, holding] : state->holdings) {
    const Record* record =
        holding.callbacks.empty() ? holding.helped.get() : holding.callbacks.back()->record.get();
    if (record != nullptr && !holding.blamed && !can_start(*state, *record)) {
      blame(*state, holding, *record);
    }
  }
  for (const Debt& debt : state->debts) {
    if (!is_flushed(*debt.needed)) return blame_wait_on(*debt.needed);
  }
}

}  // namespace clpulse::layer
