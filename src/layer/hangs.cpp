#include "layer/hangs.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <thread>

#include "common/names.hpp"
#include "layer/check.hpp"
#include "layer/verdict.hpp"
#include "os/message.hpp"
#include "poller/thread.hpp"

namespace clpulse::layer {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kMostLinksShown = 6;

struct Watch {
  struct Shared {
    poller::List<RunningCallback> callbacks;
    bool started = false;
    bool called = false;
  };
  Guarded<Shared> shared;
  std::condition_variable bell;
};

std::string place_of(const Record& record) {
  if (record.queue == nullptr) return "a user event";
  const Queue& queue = *record.queue;
  return queue.seen_created() ? fmt::format("{} on queue {}", record.description(), queue.number)
                              : record.description() + " on an extension's queue";
}

double seconds(Duration duration) { return std::chrono::duration<double>(duration).count(); }

// A failure explains the most, then a gate.
RecordPtr main_dependency(Records& records, Record& record) {
  RecordPtr chosen;
  for (const RecordPtr& other : records.progress(record).waits_for) {
    const cl_int status = records.progress(*other).status;
    if (status < 0) return other;
    if (status > CL_COMPLETE && (chosen == nullptr || records.gated(*other))) chosen = other;
  }
  return chosen;
}

struct Hang {
  std::vector<RecordPtr> chain;  // From the command to the root of its trouble.
  cl_int root_status = CL_QUEUED;
  std::map<std::string, std::size_t> behind;  // Further commands with the same root.
};

std::vector<Hang> find_hangs(Instant enqueued_before) {
  std::vector<Hang> hangs;
  std::unordered_map<const Record*, std::size_t> hang_of;
  Records records;
  records.for_each_pending([&](const RecordPtr& record) {
    if (record->enqueued > enqueued_before ||
        std::exchange(records.progress(*record).hang_reported, true)) {
      return;
    }
    Hang hang{.chain = {record}};
    while (RecordPtr next = main_dependency(records, *hang.chain.back())) {
      if (const auto known = hang_of.find(next.get()); known != hang_of.end()) {
        const std::size_t index = known->second;
        ++hangs[index].behind[place_of(*record)];
        hang_of[record.get()] = index;
        return;
      }
      hang.chain.push_back(std::move(next));
    }
    hang.root_status = records.progress(*hang.chain.back()).status;
    for (const RecordPtr& link : hang.chain) hang_of[link.get()] = hangs.size();
    hangs.push_back(std::move(hang));
  });
  return hangs;
}

std::string cause_of(const Hang& hang) {
  const Record& root = *hang.chain.back();
  if (hang.root_status < 0) {
    return fmt::format("a failed dependency: {} ended with status {}", place_of(root),
                       hang.root_status);
  }
  if (root.queue == nullptr) return "a user event that was never set";
  const bool unflushed = earlier(root.queue->flushed.load(), root.order) &&
                         poller::status_of(driver(), root.event) == CL_QUEUED;
  return fmt::format("the device has not ended {}{}", place_of(root),
                     unflushed ? ", and the program has not flushed that queue" : "");
}

std::string report_of(const Hang& hang, Instant now) {
  const auto state_of = [](const Record& record) {
    return status_name(poller::status_of(driver(), record.event));
  };
  const Record& command = *hang.chain.front();
  std::string text =
      fmt::format("hang: {} has been pending for {:.1f} s, in state {}", place_of(command),
                  seconds(now - command.enqueued), state_of(command));
  for (std::size_t i = 1; i < hang.chain.size(); ++i) {
    if (i < kMostLinksShown || i + 1 == hang.chain.size()) {
      text +=
          fmt::format("\n  waits for {} ({})", place_of(*hang.chain[i]), state_of(*hang.chain[i]));
    } else if (i == kMostLinksShown) {
      text += fmt::format("\n  waits for {} more", hang.chain.size() - kMostLinksShown - 1);
    }
  }
  text += "\n  cause: " + cause_of(hang);
  for (const auto& [place, count] : hang.behind) {
    text += fmt::format("\n  also held up: {} x {}", count, place);
  }
  return text;
}

// True if it reported anything.
bool report_hangs(Watch& watch, Duration limit) {
  const Instant now = poller::steady_now();
  std::vector<std::string> reports;
  for (const Hang& hang : find_hangs(now - limit)) {
    // The engine polls lazily for these, and may not have seen the end yet.
    if (poller::status_of(driver(), hang.chain.front()->event) <= CL_COMPLETE) continue;
    reports.push_back(report_of(hang, now));
  }
  auto shared = watch.shared.lock();
  for (RunningCallback* callback = shared->callbacks.front(); callback != nullptr;
       callback = shared->callbacks.after(*callback)) {
    if (now - callback->began < limit || std::exchange(callback->reported, true)) continue;
    reports.push_back(fmt::format("hang: a callback of {} has been running for {:.1f} s",
                                  place_of(callback->record), seconds(now - callback->began)));
  }
  shared.unlock();
  for (const std::string& report : reports) say(report);
  return !reports.empty();
}

void* keep_watch(void* data) {
  auto& watch = *static_cast<Watch*>(data);
  poller::this_thread().is_client = true;
  const std::optional<Duration> limit = settings().hang_after;
  const Duration longest = settings().check ? 50ms : 1s;
  const Duration tick = std::clamp<Duration>(limit.value_or(1s) / 8, 1ms, longest);
  while (true) {
    std::this_thread::sleep_for(tick);
    watch.shared.lock()->called = false;
    bool holding = false;
    try {
      if (engine().stopped()) continue;  // The driver may be gone.
      holding = settings().check && release_overdue_callbacks();
      if (limit && report_hangs(watch, *limit) && settings().check) end_hung_program();
    } catch (const std::bad_alloc&) {
      continue;
    }
    if (holding || (limit && !Records().none_pending())) continue;
    auto shared = watch.shared.lock();
    watch.bell.wait(shared.native(), [&] { return shared->called || !shared->callbacks.empty(); });
  }
}

}  // namespace

void watch_for_hangs() {
  auto& watch = per_process<Watch>();
  auto shared = watch.shared.lock();
  shared->started = shared->started || poller::start_thread(keep_watch, &watch, "clpulse-watch");
  if (!std::exchange(shared->called, true)) watch.bell.notify_one();
}

RunningCallback::RunningCallback(const Record& of) : record(of) {
  if (!settings().hang_after) return;
  began = poller::steady_now();
  per_process<Watch>().shared.lock()->callbacks.push_back(*this);
  watch_for_hangs();
}

RunningCallback::~RunningCallback() {
  if (!settings().hang_after) return;
  const auto shared = per_process<Watch>().shared.lock();
  unlink();
}

}  // namespace clpulse::layer
