#include "report/reports.hpp"

#include <utility>

#include "os/message.hpp"
#include "report/csv.hpp"

namespace clpulse::report {
namespace {

constexpr std::size_t kMostUnwrittenRows = 65536;

}  // namespace

void warn_of_lost_row() noexcept {
  static std::atomic<bool> warned = false;
  if (!warned.exchange(true))
    say_unless_blocked("out of memory, or a file does not answer: the reports will be incomplete");
}

Reports::Reports(ProcessLabel process, bool prints_summary, Outputs outputs)
    : process_(std::move(process)),
      prints_summary_(prints_summary),
      summary_csv_(std::move(outputs[kSummaryCsv])),
      csv_(std::move(outputs[kCsv])) {
  if (csv_ != nullptr) csv_->append(kCommandHeader);
  if (outputs[kTrace] != nullptr) {
    timeline_.emplace(trace_.emplace(std::move(outputs[kTrace])), process_, process_.id);
    trace_->flush();
  }
  if (summary_csv_ != nullptr || prints_summary_) summary_.emplace();
  flush_summary();
}

void Reports::add(const Command& command, const Arrows& arrows) {
  if (summary_) summary_->add(command);
  summary_changed_ = true;
  write(command, arrows);
}

void Reports::add_repeats(Command launch, std::span<const CommandTimes> repeats) {
  if (summary_) summary_->add_repeats(launch, repeats);
  summary_changed_ = true;
  if (!timeline_ && csv_ == nullptr) return;
  for (const CommandTimes& times : repeats) {
    times.copy_to(launch);
    write(launch, {});
  }
}

void Reports::write(const Command& command, const Arrows& arrows) {
  if (timeline_) timeline_->add(command, arrows);
  if (csv_ == nullptr || csv_->failed()) return;
  put_row(rows_, process_, command);
  if (rows_.size() >= kMostUnwrittenRows) flush_rows();
}

void Reports::add(const HostSpan& span, const Arrows& arrows) {
  if (summary_) summary_->add(span);
  if (timeline_) timeline_->add(span, arrows);
}

void Reports::release(std::uint64_t id) {
  if (timeline_) timeline_->release(id);
}

void Reports::flush_rows() {
  if (rows_.size() != 0) csv_->append(view_of(rows_));
  rows_.clear();
}

void Reports::flush() {
  flush_rows();
  if (trace_) trace_->flush();
}

void Reports::flush_summary() {
  if (summary_csv_ != nullptr && !summary_csv_->is_stream()) write_summary_csv();
}

void Reports::write_summary_csv() {
  if (!summary_ || !std::exchange(summary_changed_, false)) return;
  Text text;
  put(text, kSummaryHeader);
  for (const SummaryRow& row : summary_->rows()) put_row(text, process_, row);
  if (summary_csv_->is_stream()) {
    summary_csv_->append(view_of(text));
    return;
  }
  // Blank lines first make the room, so that a full disk leaves the older rows whole.
  const std::size_t size = text.size();
  const std::size_t old_size = summary_csv_->size();
  if (size > old_size && !summary_csv_->append(std::string(size - old_size, '\n'))) return;
  if (size < old_size) put(text, std::string(old_size - size, '\n'));
  if (summary_csv_->write_at(0, view_of(text))) summary_csv_->truncate(size);
}

std::string Reports::close(RunFacts facts) {
  flush_rows();
  if (timeline_) timeline_->finish();
  if (trace_) trace_->close();
  if (summary_csv_ != nullptr) write_summary_csv();
  // Closed now, so that their readers need not wait for this object's end.
  csv_.reset();
  summary_csv_.reset();
  timeline_.reset();
  trace_.reset();
  if (!summary_ || !prints_summary_) return {};
  summary_->facts = std::move(facts);
  const std::string place =
      process_.rank ? fmt::format(", rank {} on {}", *process_.rank, process_.host) : "";
  return summary_text(
      *summary_, fmt::format("summary of {} (process {}{})", process_.program, process_.id, place));
}

}  // namespace clpulse::report
