#include "report/writer_thread.hpp"

#include <condition_variable>

#include "common/guarded.hpp"
#include "os/message.hpp"
#include "os/process.hpp"
#include "os/report_file.hpp"
#include "os/thread.hpp"
#include "report/reports.hpp"

namespace clpulse::report {
namespace {

using namespace std::chrono_literals;

constexpr Duration kFlushPause = 25ms;
constexpr Duration kSummaryPause = 400ms;
constexpr Duration kIdleLinger = 1s;
constexpr Duration kBriefPatience = 250ms;
constexpr Duration kExitPatience = 5s;
constexpr std::size_t kBacklog = 512;
constexpr std::size_t kFarBehind = 8 * kBacklog;

const Options* wanted = nullptr;

struct Batch {
  std::vector<std::pair<Command, Arrows>> commands;
  std::vector<std::pair<HostSpan, Arrows>> spans;

  std::size_t size() const { return commands.size() + spans.size(); }
};

class Writer {
 public:
  void open() {
    inbox_.lock()->used = true;
    reports();
  }

  template <typename Row>
  void post(std::vector<std::pair<Row, Arrows>> Batch::* list, const Row& row, Arrows& arrows) {
    auto inbox = inbox_.lock();
    if (inbox->stage != Stage::running) return;
    (inbox->posted.*list).emplace_back(row, std::move(arrows));
    const std::size_t size = inbox->posted.size();
    if (size >= kFarBehind) far_behind.store(true, std::memory_order_relaxed);
    const bool wake = std::exchange(inbox->dormant, false) || size == kBacklog;
    start(inbox);
    inbox.unlock();
    if (wake) wakeup_.notify_one();
  }

  void await_pass() {
    const os::NoCancellation no_cancellation;
    auto inbox = inbox_.lock();
    if (inbox->stalled || !inbox->has_thread || inbox->dormant) return;
    const std::uint64_t pass = inbox->passes_wanted = inbox->passes_begun + 1;
    wakeup_.notify_one();
    inbox->stalled = !passed_.wait_for(inbox.native(), kBriefPatience, [&] {
      return inbox->passes_ended >= pass || inbox->stage != Stage::running;
    });
  }

  void close() {
    auto inbox = inbox_.lock();
    // The child of a fork that uses no OpenCL has no reports.
    if (!inbox->used || inbox->stage != Stage::running) return;
    inbox->stage = Stage::closing;
    if (!start(inbox)) return write(inbox);
    wakeup_.notify_one();
    if (!passed_.wait_for(inbox.native(), kExitPatience,
                          [&] { return inbox->stage == Stage::closed; })) {
      say("the reports are incomplete: at exit, a file did not answer");
    }
  }

  std::atomic<bool> far_behind = false;

 private:
  enum class Stage { running, closing, closed };
  struct Inbox {
    Batch posted;
    Stage stage = Stage::running;
    bool used = false;
    bool has_thread = false;  ///< Whoever sets this owns the members below the lock.
    bool dormant = false;     ///< The thread has nothing to write, and must be woken.
    bool stalled = false;     ///< A wait for the thread has failed, and it has not moved since.
    std::uint64_t passes_wanted = 0;
    std::uint64_t passes_begun = 0;
    std::uint64_t passes_ended = 0;
  };
  using Locked = Guarded<Inbox>::Access;

  Reports& reports() {
    return reports_ ? *reports_ : reports_.emplace(*wanted, report_file::path());
  }

  bool start(Locked& inbox) {
    inbox->used = true;
    inbox->has_thread =
        inbox->has_thread || os::start_thread("clpulse-report", [this] { serve(); });
    return inbox->has_thread;
  }

  void serve() {
    auto inbox = inbox_.lock();
    flush_due_ = steady_now() + kFlushPause;
    while (await_work(inbox)) write(inbox);
    inbox->has_thread = inbox->dormant = false;
  }

  // False if the thread should end.
  bool await_work(Locked& inbox) {
    const auto urgent = [&] {
      return inbox->stage != Stage::running || inbox->passes_wanted > inbox->passes_begun ||
             inbox->posted.size() >= kBacklog;
    };
    if (inbox->posted.size() == 0 && !unwritten_) {
      inbox->dormant = true;
      if (!wakeup_.wait_for(inbox.native(), kIdleLinger,
                            [&] { return !inbox->dormant || urgent(); })) {
        return false;
      }
      inbox->dormant = false;
      flush_due_ = steady_now() + kFlushPause;
    }
    wakeup_.wait_until(inbox.native(), flush_due_, urgent);
    return inbox->stage != Stage::closed;
  }

  void write(Locked& inbox) {
    const bool closing = inbox->stage == Stage::closing;
    const bool asked = inbox->passes_wanted > inbox->passes_begun;
    const std::uint64_t pass = ++inbox->passes_begun;
    std::swap(batch_, inbox->posted);
    far_behind.store(false, std::memory_order_relaxed);
    inbox.unlock();
    try {
      for (const auto& [span, arrows] : batch_.spans) reports().add(span, arrows);
      for (const auto& [command, arrows] : batch_.commands) reports().add(command, arrows);
      closing ? reports().close() : flush(asked);
    } catch (const std::bad_alloc&) {
      warn_of_lost_row();
    }
    batch_.commands.clear();
    batch_.spans.clear();
    inbox.lock();
    inbox->passes_ended = pass;
    inbox->stalled = false;
    if (closing) inbox->stage = Stage::closed;
    passed_.notify_all();
  }

  void flush(bool asked) {
    const Instant now = steady_now();
    unwritten_ = true;
    if (!asked && now < flush_due_) return;
    reports().flush();
    flush_due_ = now + kFlushPause;
    if (now < summary_due_) return;
    reports().flush_summary();
    summary_due_ = now + kSummaryPause;
    unwritten_ = false;
  }

  Guarded<Inbox> inbox_;
  std::condition_variable wakeup_;
  std::condition_variable passed_;
  std::optional<Reports> reports_;
  Batch batch_;
  Instant flush_due_;
  Instant summary_due_;
  bool unwritten_ = false;
};

Writer& writer() { return os::per_process<Writer>(); }

}  // namespace

void open_reports(const Options& options) {
  wanted = &options;
  writer().open();
}

void post(const Command& command, Arrows arrows) noexcept try {
  writer().post(&Batch::commands, command, arrows);
} catch (const std::bad_alloc&) {
  warn_of_lost_row();
}

void post_span(Activity activity, std::string_view name, Instant started, Arrows arrows) noexcept
    try {
  const HostSpan span{activity, os::thread_id(), name, nanoseconds(started),
                      nanoseconds(steady_now())};
  writer().post(&Batch::spans, span, arrows);
} catch (const std::bad_alloc&) {
  warn_of_lost_row();
}

void warn_of_lost_row() noexcept {
  static std::atomic<bool> warned = false;
  if (!warned.exchange(true)) say("out of memory: the reports will be incomplete");
}

void wait_if_behind() {
  if (writer().far_behind.load(std::memory_order_relaxed)) writer().await_pass();
}

void wait_until_written() { writer().await_pass(); }

void close_reports() { writer().close(); }

}  // namespace clpulse::report
