#include "layer/reports/reporter.hpp"

#include <unistd.h>

#include <condition_variable>
#include <cstdlib>

#include "layer/reports/reports.hpp"
#include "os/message.hpp"
#include "poller/thread.hpp"

namespace clpulse::layer::reports {
namespace {

using namespace std::chrono_literals;
using Depth = Collector::Depth;

constexpr Duration kRoutinePause = 25ms;
constexpr Duration kSummaryPause = 400ms;
constexpr Duration kLinger = 1s;
constexpr Duration kBriefPatience = 250ms;
constexpr Duration kExitPatience = 5s;
constexpr std::size_t kBacklog = 256;
constexpr std::size_t kMostPosted = 8 * kBacklog;
constexpr int kMostRenewals = 256;

thread_local bool is_reporting = false;
thread_local bool is_exiting = false;

enum class Stage {
  running,
  last_look,  ///< Exit has begun, and the driver is still there.
  parked,     ///< It may be gone.
  closing,
  closed,
};

struct Batch {
  std::vector<Posted> commands;
  std::vector<PostedSpan> spans;
  std::vector<Holdings> spent;

  std::size_t size() const { return commands.size() + spans.size(); }
};

struct Inbox {
  Batch posted;
  Stage stage = Stage::running;
  bool has_thread = false;  ///< Whoever sets this owns the Desk, until it is cleared.
  bool dormant = false;     ///< The thread has nothing pending, and must be woken.
  bool has_exit_handler = false;
  bool stalled = false;  ///< A wait for the thread has failed, and it has not moved since.
  std::uint64_t passes_wanted = 0;
  std::uint64_t passes_begun = 0;
  std::uint64_t passes_ended = 0;
};

struct Desk {
  std::optional<Collector> collector;
  Batch batch;
  Instant routine_due;
  Instant summary_due;
  bool unwritten = false;
};

void at_exit();

class Reporter {
 public:
  void open() { desk_.collector.emplace(); }

  template <typename Item>
  void post(std::vector<Item> Batch::* list, Item& item) {
    auto inbox = inbox_.lock();
    if (inbox->stage >= Stage::closing) return;
    (inbox->posted.*list).push_back(std::move(item));
    // A later exit handler is using OpenCL. Ours will run again as soon as that one returns.
    if (inbox->stage == Stage::parked && is_exiting) {
      inbox->stage = Stage::running;
      inbox->has_exit_handler = false;
    }
    if (inbox->stage != Stage::running) return;
    const std::size_t size = inbox->posted.size();
    if (size >= kMostPosted) await_pass(inbox, kBriefPatience);
    const bool needs_handler = !std::exchange(inbox->has_exit_handler, true);
    const bool wake = std::exchange(inbox->dormant, false) || size == kBacklog;
    start(inbox);
    inbox.unlock();
    if (wake) bell_.notify_one();
    if (needs_handler) std::atexit(at_exit);
  }

  void catch_up() {
    auto inbox = inbox_.lock();
    if (inbox->stage == Stage::running && inbox->has_thread && !inbox->dormant) {
      await_pass(inbox, kBriefPatience);
    }
  }

  /// Has the thread do what `stage` asks for. False if it did not in time.
  bool advance_to(Stage stage) {
    auto inbox = inbox_.lock();
    if (inbox->stage >= stage) return true;
    inbox->stage = stage;
    if (!is_reporting && start(inbox)) {
      bell_.notify_one();
      return passed_.wait_for(inbox.native(), kExitPatience, [&] { return inbox->stage != stage; });
    }
    pass(inbox);
    return true;
  }

 private:
  using Locked = Guarded<Inbox>::Access;

  bool start(Locked& inbox) {
    inbox->has_thread = inbox->has_thread || poller::start_thread(serve, this, "clpulse-report");
    return inbox->has_thread;
  }

  void await_pass(Locked& inbox, Duration patience) {
    if (is_reporting || inbox->stalled || !inbox->has_thread) return;
    const std::uint64_t wanted = inbox->passes_wanted = inbox->passes_begun + 1;
    bell_.notify_one();
    inbox->stalled = !passed_.wait_for(inbox.native(), patience, [&] {
      return inbox->passes_ended >= wanted || inbox->stage != Stage::running;
    });
  }

  static void* serve(void* reporter) {
    auto& self = *static_cast<Reporter*>(reporter);
    is_reporting = true;
    poller::this_thread().is_client = true;
    auto inbox = self.inbox_.lock();
    self.desk_.routine_due = poller::steady_now() + kRoutinePause;
    while (self.await_work(inbox)) self.pass(inbox);
    inbox->has_thread = inbox->dormant = false;
    return nullptr;
  }

  // False if the thread should end.
  bool await_work(Locked& inbox) {
    const auto urgent = [&] {
      return inbox->stage != Stage::running || inbox->passes_wanted > inbox->passes_begun ||
             inbox->posted.size() >= kBacklog;
    };
    if (inbox->posted.size() == 0 && !desk_.unwritten &&
        (!desk_.collector || desk_.collector->pending() == 0)) {
      inbox->dormant = true;
      if (!bell_.wait_for(inbox.native(), kLinger, [&] { return !inbox->dormant || urgent(); })) {
        return false;
      }
      inbox->dormant = false;
      desk_.routine_due = poller::steady_now() + kRoutinePause;
    }
    bell_.wait_until(inbox.native(), desk_.routine_due, urgent);
    return inbox->stage != Stage::parked && inbox->stage != Stage::closed;
  }

  void pass(Locked& inbox) {
    const Stage stage = inbox->stage;
    const bool wanted = inbox->passes_wanted > inbox->passes_begun;
    const std::uint64_t number = ++inbox->passes_begun;
    Batch batch = std::exchange(inbox->posted, std::move(desk_.batch));
    inbox.unlock();
    try {
      report(batch, stage, wanted);
    } catch (const std::bad_alloc&) {
      warn_of_lost_record();
    }
    // Releasing an event can run the program's destructor callbacks, which may even call exit.
    if (stage != Stage::closing) batch.commands.clear();
    batch.spent.clear();
    batch.spans.clear();
    desk_.batch = std::move(batch);
    inbox.lock();
    inbox->passes_ended = number;
    inbox->stalled = false;
    if (stage == Stage::closing) inbox->stage = Stage::closed;
    if (stage == Stage::last_look && inbox->stage == stage) inbox->stage = Stage::parked;
    passed_.notify_all();
  }

  void report(Batch& batch, Stage stage, bool wanted) {
    Collector& collector = desk_.collector ? *desk_.collector : desk_.collector.emplace();
    report::Reports& reports = collector.reports();
    for (const auto& [span, arrows] : batch.spans) reports.add(span, arrows);
    if (stage == Stage::closing) {
      collector.report_unfinished(batch.commands);
      return reports.close();
    }
    const Instant began = poller::steady_now();
    const bool routine = wanted || began >= desk_.routine_due;
    collector.collect(batch.commands,
                      stage == Stage::last_look ? Depth::last_look
                      : routine                 ? Depth::routine
                                                : Depth::backlog,
                      batch.spent);
    desk_.unwritten = true;
    if (!routine && stage == Stage::running) return;
    reports.flush();
    if (began >= desk_.summary_due || stage == Stage::last_look) {
      reports.flush_summary();
      desk_.summary_due = began + kSummaryPause;
      desk_.unwritten = false;
    }
    // However many commands are pending, looking at them takes a small share of the time.
    const Instant ended = poller::steady_now();
    desk_.routine_due = ended + std::clamp(20 * (ended - began), kRoutinePause, kSummaryPause);
  }

  Guarded<Inbox> inbox_;
  std::condition_variable bell_;
  std::condition_variable passed_;
  Desk desk_;
};

// The child of a fork that uses no OpenCL has no reports.
std::atomic<pid_t> reporting_process = 0;
std::atomic<unsigned> reporting_generation = 0;

Reporter& reporter() {
  const unsigned current = generation.load(std::memory_order_relaxed) + 1;
  if (reporting_generation.load(std::memory_order_relaxed) != current) [[unlikely]] {
    reporting_process = getpid();
    reporting_generation = current;
  }
  return per_process<Reporter>();
}

bool has_reports() { return reporting_process == getpid(); }

std::atomic<bool> gave_up = false;

void advance_at_exit(Stage stage) {
  if (!has_reports() || gave_up || reporter().advance_to(stage)) return;
  gave_up = true;
  say("the reports are incomplete: at exit, the driver or a file did not answer");
}

void at_exit() {
  is_exiting = true;
  advance_at_exit(Stage::last_look);
}

}  // namespace

void open_reports() { reporter().open(); }

void post(Posted&& command) { reporter().post(&Batch::commands, command); }
void post(PostedSpan&& span) { reporter().post(&Batch::spans, span); }

void warn_of_lost_record() noexcept {
  static std::atomic<bool> warned = false;
  if (!warned.exchange(true)) say("out of memory: the reports will be incomplete");
}

void catch_up() noexcept {
  if (has_reports()) reporter().catch_up();
}

void renew_exit_handler() noexcept {
  static std::atomic<int> renewals = 0;
  if (renewals >= kMostRenewals) return;
  ++renewals;
  std::atexit(at_exit);
}

}  // namespace clpulse::layer::reports

void clpulse::layer::close_reports() noexcept { reports::advance_at_exit(reports::Stage::closing); }
