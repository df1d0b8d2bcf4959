#include "report/renderer.hpp"

#include <cstring>

#include "os/message.hpp"
#include "os/wakeup.hpp"
#include "report/table.hpp"

namespace clpulse::report {
namespace {

using namespace std::chrono_literals;

constexpr Duration kFlushPause = 25ms;
constexpr Duration kSummaryPause = 400ms;
constexpr std::size_t kReadBytes = 32768;

// Takes a value off the front. It is zero if the record is too short.
template <typename Plain>
Plain take(std::string_view& record) {
  Plain value{};
  if (record.size() < sizeof value) return value;
  record.copy(reinterpret_cast<char*>(&value), sizeof value);
  record.remove_prefix(sizeof value);
  return value;
}

ProcessLabel process_of(const Request& request) {
  return {request.process, request.program.text(), request.rank, request.host.text(),
          request.boot_time_ms};
}

}  // namespace

Renderer::Renderer(Journal& journal, Outputs outputs)
    : journal_(journal),
      began_(journal.shared.request.began),
      reports_(process_of(journal.shared.request), journal.shared.request.prints_summary,
               std::move(outputs)) {}

bool Renderer::serve(FunctionRef<bool(Duration)> should_stop) {
  Journal::Shared& shared = journal_.shared;
  Instant last_work = steady_now();
  while (true) {
    const unsigned doorbell = shared.doorbell;
    const bool closing = shared.stage == Journal::closing;
    if (render_waiting_records()) last_work = steady_now();
    if (closing) break;
    flush_if_due();
    if (should_stop(steady_now() - last_work)) return false;
    os::sleep_while_equal(shared.doorbell, doorbell, kFlushPause.count());
  }
  shared.summary.assign(finish());
  journal_.set_stage(Journal::closed);
  return true;
}

std::string Renderer::finish_after_death() {
  render_waiting_records();
  facts_.unseen.insert("anything after the process was killed, or left by _exit or exec");
  return finish();
}

// It stops at what was waiting when it began, so that a fast writer cannot put off a flush.
bool Renderer::render_waiting_records() try {
  const std::size_t waiting = journal_.unread();
  for (std::size_t left = waiting; left != 0;) {
    buffer_.resize(std::max(buffer_.size(), buffered_ + kReadBytes));
    const std::size_t count = journal_.read({&buffer_[buffered_], std::min(left, kReadBytes)});
    if (count == 0) break;
    left -= count;
    std::string_view rest(buffer_.data(), std::exchange(buffered_, 0) + count);
    while (rest.size() >= sizeof(RecordHeader)) {
      std::string_view record = rest;
      const auto header = take<RecordHeader>(record);
      if (record.size() < header.size) break;
      rest = record.substr(header.size);
      render(header.type, record.substr(0, header.size));
    }
    std::memmove(buffer_.data(), rest.data(), rest.size());
    buffered_ = rest.size();
  }
  return waiting != 0;
} catch (const std::bad_alloc&) {
  warn_of_lost_row();
  return true;
}

void Renderer::render(RecordType type, std::string_view record) try {
  switch (type) {
    case RecordType::text: {
      const auto* address = take<const void*>(record);
      texts_.try_emplace(address, record);
      return;
    }
    case RecordType::device: {
      const auto* address = take<const void*>(record);
      const auto number = take<unsigned>(record);
      devices_.try_emplace(address, DeviceLabel{number, std::string(record)});
      return;
    }
    case RecordType::command: {
      Command& command = latest_ = take<Command>(record);
      for (std::string_view* text : {&command.kind, &command.kernel, &command.range})
        *text = own_text(*text);
      if (command.device != nullptr) command.device = &devices_[command.device];
      if (command.ready.enqueued != 0) ++commands_;
      return reports_.add(command, arrows_in(record));
    }
    case RecordType::repeats:
      repeats_.resize(record.size() / sizeof(CommandTimes));
      record.copy(reinterpret_cast<char*>(repeats_.data()), std::span(repeats_).size_bytes());
      commands_ += repeats_.size();
      return reports_.add_repeats(latest_, repeats_);
    case RecordType::span: {
      auto span = take<HostSpan>(record);
      for (std::string_view* text : {&span.name, &span.kernels}) *text = own_text(*text);
      return reports_.add(span, arrows_in(record));
    }
    case RecordType::released:
      return reports_.release(take<std::uint64_t>(record));
    case RecordType::unseen:
      facts_.unseen.emplace(record);
      return;
  }
} catch (const std::bad_alloc&) {
  warn_of_lost_row();
}

std::string_view Renderer::own_text(std::string_view writers) {
  return writers.empty() ? std::string_view() : texts_[writers.data()];
}

Arrows Renderer::arrows_in(std::string_view ids) {
  const auto own = take<std::uint64_t>(ids);
  waits_for_.clear();
  while (ids.size() >= sizeof own) waits_for_.push_back(take<std::uint64_t>(ids));
  return {own, waits_for_};
}

void Renderer::flush_if_due() try {
  const Instant now = steady_now();
  if (now < flush_due_) return;
  reports_.flush();
  flush_due_ = now + kFlushPause;
  if (now < summary_due_) return;
  reports_.flush_summary();
  summary_due_ = now + kSummaryPause;
} catch (const std::bad_alloc&) {
  warn_of_lost_row();
}

std::string Renderer::finish() try {
  const Counters& counters = journal_.shared.counters;
  facts_.wall_time = nanoseconds(steady_now()) - began_;
  facts_.peak_memory = counters.peak_memory;
  for (const Counters::Call& call : counters.calls) {
    // Only a call that has added its time has set its name.
    if (call.total != 0)
      facts_.calls.push_back({call.name.text(), call.count, call.total, call.waiting});
  }
  if (const std::uint64_t enqueued = counters.enqueued; enqueued > commands_) {
    facts_.unseen.insert(counted(enqueued - commands_, "command") + " whose end was not seen");
  }
  return reports_.close(std::move(facts_));
} catch (const std::bad_alloc&) {
  warn_of_lost_row();
  return {};
}

}  // namespace clpulse::report
