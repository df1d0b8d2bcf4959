#include "report/reports.hpp"

#include <unistd.h>

#include <cerrno>
#include <utility>

#include "os/message.hpp"
#include "os/variables.hpp"
#include "report/csv.hpp"
#include "report/file_name.hpp"

namespace clpulse::report {
namespace {

constexpr std::size_t kMostUnwrittenRows = 65536;

std::string pattern_variable(const char* name) try {
  const std::string pattern = text_variable(name);
  return pattern.empty() ? pattern : absolute_pattern(pattern);
} catch (const std::runtime_error& error) {
  say(fmt::format("ignoring {}: {}", name, error.what()));
  return {};
}

}  // namespace

Options Options::from_environment() {
  return {.summary = switch_variable("CLPULSE_SUMMARY"),
          .summary_csv = pattern_variable("CLPULSE_SUMMARY_CSV"),
          .csv = pattern_variable("CLPULSE_CSV"),
          .trace = pattern_variable("CLPULSE_TRACE")};
}

Reports::Reports(const Options& options, const std::string& claims)
    : process_(getpid()), prints_summary_(options.summary) {
  const auto claim = [&](const std::string& pattern) {
    return pattern.empty() ? nullptr : Output::claim(pattern, claims);
  };
  csv_ = claim(options.csv);
  if (csv_ != nullptr) csv_->append(kCommandHeader);
  if (auto output = claim(options.trace)) {
    timeline_.emplace(std::move(output), process_, program_invocation_short_name);
  }
  summary_csv_ = claim(options.summary_csv);
  if (summary_csv_ != nullptr || prints_summary_) summary_.emplace();
  summary_changed_ = true;
  flush_summary();
}

void Reports::add(const Command& command, const Arrows& arrows) {
  if (summary_) summary_->add(command);
  summary_changed_ = true;
  if (timeline_) timeline_->add(command, arrows);
  if (csv_ == nullptr || csv_->failed()) return;
  put_row(rows_, process_, command);
  if (rows_.size() >= kMostUnwrittenRows) flush_rows();
}

void Reports::add(const HostSpan& span, const Arrows& arrows) {
  if (summary_) summary_->add(span);
  if (timeline_) timeline_->add(span, arrows);
}

void Reports::flush_rows() {
  if (rows_.size() != 0) csv_->append(view_of(rows_));
  rows_.clear();
}

void Reports::flush() {
  flush_rows();
  if (timeline_) timeline_->flush();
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

void Reports::close() {
  flush_rows();
  if (timeline_) timeline_->close();
  if (summary_csv_ != nullptr) write_summary_csv();
  if (!summary_ || !prints_summary_) return;
  say(summary_text(*summary_, fmt::format("summary of {} (process {})",
                                          program_invocation_short_name, process_)));
}

}  // namespace clpulse::report
