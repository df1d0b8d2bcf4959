#include "report/journal_writer.hpp"

#include <algorithm>
#include <bit>
#include <deque>

#include "common/guarded.hpp"
#include "os/message.hpp"
#include "os/process.hpp"
#include "os/thread.hpp"
#include "os/wakeup.hpp"
#include "report/opening.hpp"

namespace clpulse::report {
namespace {

using namespace std::chrono_literals;

constexpr Duration kIdleLinger = 1s;
constexpr Duration kBriefPatience = 250ms;
constexpr Duration kExitPatience = 5s;
constexpr Duration kWaitingPause = 500us;
constexpr std::size_t kFarBehind = Journal::kCapacity / 2;
constexpr std::size_t kSpillChunk = 65536;
constexpr std::size_t kMostChunksWhenStalled = 1024;

std::atomic<const Options*> wanted = nullptr;

template <typename Plain>
std::string_view bytes_of_all(std::span<const Plain> values) {
  return {reinterpret_cast<const char*>(values.data()), values.size_bytes()};
}

class Writer {
 public:
  void open() {
    auto state = state_.lock();
    open(state);
  }

  void post(const Command& command, const Arrows& arrows, std::span<const CommandTimes> repeats) {
    auto state = state_.lock();
    if (!admit(state)) return;
    for (const std::string_view text : {command.kind, command.kernel, command.range})
      define(state, text);
    if (const DeviceLabel* device = command.device; device != nullptr && !is_known(state, device)) {
      put(state, RecordType::device, bytes_of(device), bytes_of(device->number), device->name);
      known_slot(state, device) = device;
    }
    put(state, RecordType::command, bytes_of(command), bytes_of(arrows.own),
        bytes_of_all(arrows.waits_for));
    if (!repeats.empty()) put(state, RecordType::repeats, bytes_of_all(repeats));
  }

  void post(const HostSpan& span, const Arrows& arrows) {
    auto state = state_.lock();
    if (!admit(state)) return;
    for (const std::string_view text : {span.name, span.kernels}) define(state, text);
    put(state, RecordType::span, bytes_of(span), bytes_of(arrows.own),
        bytes_of_all(arrows.waits_for));
  }

  void post(RecordType type, std::string_view content) {
    auto state = state_.lock();
    if (admit(state)) put(state, type, content);
  }

  void catch_up() {
    auto state = state_.lock();
    far_behind = false;
    if (state->stage != Stage::open || is_stalled(state)) return;
    // Fixed now, so that other threads cannot keep this one waiting.
    const std::uint64_t posted = journal_->shared.written + state->spill.size() * kSpillChunk;
    const bool caught_up = wait_until(state, kBriefPatience, [&] {
      return journal_->shared.read + kFarBehind / 2 >= posted ||
             (state->spill.empty() && journal_->unread() == 0);
    });
    if (!caught_up) state->stalled_at = journal_->shared.read;
  }

  void close() {
    auto state = state_.lock();
    // The child of a fork that uses no OpenCL has no reports.
    if (std::exchange(state->stage, Stage::closed) != Stage::open) return;
    if (wait_until(state, kExitPatience, [&] { return state->spill.empty(); })) {
      journal_->set_stage(Journal::closing);
      journal_->ring_doorbell();
      if (!start_renderer(state)) renderer_->serve([](Duration) { return true; });
    }
    const Journal::Shared& shared = journal_->shared;
    if (shared.stage < Journal::closing ||
        !wait_until(state, kExitPatience, [&] { return shared.stage == Journal::closed; })) {
      return say_unless_blocked("the reports are incomplete: at exit, a file did not answer");
    }
    if (shared.summary.size != 0) say(shared.summary.text());
  }

  std::atomic<bool> far_behind = false;
  std::atomic<Counters*> counters = nullptr;

 private:
  enum class Stage : std::uint8_t { unopened, open, closed };
  struct State {
    Stage stage = Stage::unopened;
    bool has_thread = false;  ///< One that renders, or else one that empties the spill.
    /// What the journal had no room for. Posting never waits, because the poller does it.
    std::deque<std::string> spill;
    /// How much had been read when a wait for the renderer last failed.
    std::optional<std::uint64_t> stalled_at;
    /// Some of the addresses that have been defined. To define one again does no harm.
    std::array<const void*, 251> known{};
  };
  using Locked = Guarded<State>::Access;

  void open(Locked& state) {
    state->stage = Stage::closed;
    Opened opened = open_journal(*wanted);
    journal_ = std::move(opened.journal);
    renderer_ = std::move(opened.renderer);
    counters = &journal_->shared.counters;
    state->stage = Stage::open;
  }

  bool admit(Locked& state) {
    if (state->stage == Stage::unopened) open(state);
    if (state->stage != Stage::open) return false;
    start_renderer(state);
    if (state->spill.empty()) return true;
    move_spill(state);
    if (state->spill.size() < kMostChunksWhenStalled || !is_stalled(state)) return true;
    warn_of_lost_row();
    return false;
  }

  bool is_stalled(Locked& state) const { return state->stalled_at == journal_->shared.read; }

  static const void*& known_slot(Locked& state, const void* address) {
    return state->known[std::bit_cast<std::uintptr_t>(address) % state->known.size()];
  }
  static bool is_known(Locked& state, const void* address) {
    return known_slot(state, address) == address;
  }

  void define(Locked& state, std::string_view text) {
    const void* address = text.data();
    if (text.empty() || is_known(state, address)) return;
    put(state, RecordType::text, bytes_of(address), text);
    known_slot(state, address) = address;
  }

  void put(Locked& state, RecordType type, std::string_view first, std::string_view second = {},
           std::string_view third = {}) {
    const RecordHeader header{
        type, static_cast<std::uint32_t>(first.size() + second.size() + third.size())};
    const std::size_t size = sizeof header + header.size;
    const std::size_t backlog = journal_->unread() + size;
    const bool fits = state->spill.empty() && backlog <= Journal::kCapacity;
    if (!fits || backlog > kFarBehind) far_behind.store(true, std::memory_order_relaxed);
    if (fits) return journal_->write({bytes_of(header), first, second, third});
    if (state->spill.empty() || state->spill.back().size() + size > kSpillChunk)
      state->spill.emplace_back();
    std::string& chunk = state->spill.back();
    chunk.reserve(std::max(kSpillChunk, size));  // So that no record is left in part.
    chunk.append(bytes_of(header)).append(first).append(second).append(third);
    start_mover(state);
  }

  // The command cannot reach the spill, and the program may post nothing more before it dies.
  void start_mover(Locked& state) {
    if (renderer_ != nullptr || state->has_thread || is_stalled(state)) return;
    state->has_thread = os::start_thread("clpulse-report", [this] {
      auto locked = state_.lock();
      if (!wait_until(locked, kExitPatience, [&] { return locked->spill.empty(); }))
        locked->stalled_at = journal_->shared.read;
      locked->has_thread = false;
    });
  }

  void move_spill(Locked& state) {
    while (!state->spill.empty()) {
      std::string& chunk = state->spill.front();
      const std::size_t room = Journal::kCapacity - journal_->unread();
      if (room < std::min(chunk.size(), kSpillChunk)) return;
      journal_->write({std::string_view(chunk).substr(0, room)});
      if (chunk.erase(0, room).empty()) state->spill.pop_front();
    }
  }

  // False if the renderer has read nothing for that long. It drops the lock meanwhile.
  bool wait_until(Locked& state, Duration patience, FunctionRef<bool()> done) {
    const os::NoCancellation no_cancellation;
    Journal::Shared& shared = journal_->shared;
    std::uint64_t read = shared.read;
    Instant deadline = steady_now() + patience;
    for (move_spill(state); !done(); move_spill(state)) {
      const std::uint64_t read_before = std::exchange(read, shared.read);
      if (read != read_before) deadline = steady_now() + patience;
      if (steady_now() > deadline) return false;
      start_renderer(state);
      state.unlock();
      journal_->ring_doorbell();
      if (const unsigned stage = shared.stage; stage != Journal::closed)
        os::sleep_while_equal(shared.stage, stage, kWaitingPause.count());
      state.lock();
    }
    return true;
  }

  // False if there should be a thread, and none can be had.
  bool start_renderer(Locked& state) {
    if (renderer_ == nullptr || state->has_thread) return true;
    return state->has_thread = os::start_thread("clpulse-report", [this] {
             renderer_->serve([this](Duration idle_for) {
               auto locked = state_.lock();
               move_spill(locked);
               locked->has_thread = idle_for < kIdleLinger || journal_->unread() != 0 ||
                                    locked->stage != Stage::open;
               return !locked->has_thread;
             });
           });
  }

  Guarded<State> state_;
  // Fixed once the stage is open.
  std::unique_ptr<Journal> journal_;
  std::unique_ptr<Renderer> renderer_;  ///< Null if the command renders.
};

Writer& writer() { return os::per_process<Writer>(); }

template <typename... Parts>
void post_or_warn(const Parts&... parts) noexcept try {
  writer().post(parts...);
} catch (const std::bad_alloc&) {
  warn_of_lost_row();
}

}  // namespace

void open_reports(const Options& options) {
  wanted = &options;
  writer().open();
}

bool is_recording() { return wanted != nullptr; }

Counters* counters() { return writer().counters.load(std::memory_order_acquire); }

void count_enqueue() {
  if (Counters* all = counters()) all->enqueued.fetch_add(1, std::memory_order_relaxed);
}

void post(const Command& command, const Arrows& arrows,
          std::span<const CommandTimes> repeats) noexcept {
  post_or_warn(command, arrows, repeats);
}

void post(const HostSpan& span, const Arrows& arrows) noexcept { post_or_warn(span, arrows); }

void post_release(std::uint64_t arrow_id) noexcept {
  post_or_warn(RecordType::released, bytes_of(arrow_id));
}

void post_unseen(std::string_view sentence) noexcept { post_or_warn(RecordType::unseen, sentence); }

HostSpan span_since(Instant started, Activity activity, std::string_view name) {
  return {activity, os::thread_id(), name, nanoseconds(started), nanoseconds(steady_now())};
}

bool is_far_behind() { return writer().far_behind.load(std::memory_order_relaxed); }

void wait_if_behind() {
  if (is_far_behind()) writer().catch_up();
}

void close_reports() { writer().close(); }

}  // namespace clpulse::report
