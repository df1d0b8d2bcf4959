#include "clpulse/tuning.hpp"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <ostream>

#include "tune/record.hpp"

namespace clpulse {

std::string tune::one_line(std::string text, std::size_t most) {
  std::ranges::replace_if(text, [](unsigned char c) { return c < ' ' || c == 0x7f; }, ' ');
  if (text.size() <= most) return text;
  while (most > 0 && (text[most] & 0xc0) == 0x80) --most;  // Not inside a UTF-8 character.
  return text.substr(0, most);
}

namespace {

using tune::one_line;

std::string text_cell(std::string_view text) {
  if (text.empty()) return "";
  // A spreadsheet would take these for the start of a formula.
  std::string cell =
      std::string_view("=+-@\t\r").find(text[0]) == std::string_view::npos ? "\"" : "\"'";
  for (const char c : text) cell.append(c == '"' ? 2 : 1, c);
  return cell + '"';
}

std::size_t terminal_columns(int descriptor) {
  winsize size{};
  return ioctl(descriptor, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

void draw_progress(int descriptor, const TuneProgress& progress) {
  const bool terminal = isatty(descriptor) != 0;
  if (!terminal && !progress.finished) return;
  constexpr int width = 16;
  const auto filled = static_cast<int>(std::clamp(progress.fraction, 0.0, 1.0) * width);
  std::string line = fmt::format("clpulse: tuning {} [{:<{}}] {}/{} {:.0f} s", progress.name,
                                 std::string(filled, '#'), width, progress.tried, progress.total,
                                 progress.seconds);
  if (!progress.best.empty())
    line += fmt::format(", {:.4f} ms: {}", progress.best_ms, progress.best);
  // A line that wraps cannot be drawn over.
  line = one_line(line, progress.finished ? line.size() : terminal_columns(descriptor) - 1);
  line = (terminal ? "\r\x1b[K" : "") + line + (progress.finished ? "\n" : "");
  [[maybe_unused]] const auto written = write(descriptor, line.data(), line.size());
}

}  // namespace

Tuning::Tuning(std::shared_ptr<const tune::Record> record, std::size_t benchmarked) noexcept
    : record_(std::move(record)), benchmarked_(benchmarked) {}

const Trial& Tuning::winner() const noexcept { return record_->trials.front(); }
const std::vector<Trial>& Tuning::trials() const noexcept { return record_->trials; }
Match Tuning::match() const noexcept { return record_->match; }
const std::string& Tuning::origin() const noexcept { return record_->origin; }

std::ostream& operator<<(std::ostream& stream, const Trial& trial) {
  std::string text = trial.name;
  if (trial.time_ms) text += fmt::format(" ({:.4f} ms)", *trial.time_ms);
  if (!trial.failure.empty()) text += fmt::format(" (failed: {})", trial.failure);
  return stream << text;
}

std::ostream& operator<<(std::ostream& stream, const Tuning& tuning) {
  stream << tuning.winner();
  return tuning.match() == Match::exact ? stream : stream << ", " << tuning.origin();
}

std::string Tuning::table(std::size_t rows) const {
  constexpr std::size_t longest = 200;
  rows = std::min(rows, trials().size());
  std::string text = fmt::format("{:>12}  {:>8}  {}\n", "time, ms", "relative", "choice");
  std::map<std::string_view, std::string_view> first_with_failure;
  for (std::size_t row = 0; row < rows; ++row) {
    const auto& [name, configuration, time_ms, failure] = trials()[row];
    if (time_ms) {
      const double best = winner().time_ms.value_or(0);
      text += fmt::format("{:>12.4f}  {:>8.2f}  {}\n", *time_ms, best > 0 ? *time_ms / best : 1,
                          one_line(name, longest));
    } else if (failure.empty()) {
      text += fmt::format("{:>12}  {:>8}  {}\n", "", "", one_line(name, longest));
    } else {
      const auto [first, is_new] = first_with_failure.emplace(failure, name);
      text +=
          fmt::format("{:>12}  {:>8}  {}: {}\n", "failed", "", one_line(name, longest),
                      one_line(is_new ? failure : fmt::format("as {}", first->second), longest));
    }
  }
  if (rows < trials().size()) text += fmt::format("and {} more\n", trials().size() - rows);
  return text;
}

std::string Tuning::csv() const {
  const std::vector<std::string>& parameters = record_->parameter_names;
  std::string text = parameters.empty() ? "candidate," : "";
  for (const std::string& parameter : parameters) text += parameter + ',';
  text += "time_ms,failure\n";
  for (const auto& [name, configuration, time_ms, failure] : trials()) {
    if (parameters.empty()) text += text_cell(name) + ',';
    for (const std::string& parameter : parameters) {
      const std::string value = configuration.text(parameter);
      const bool is_integer =
          value.find_first_not_of("0123456789", value[0] == '-' ? 1 : 0) == std::string::npos;
      text += (is_integer ? value : text_cell(value)) + ',';
    }
    if (time_ms) text += fmt::format("{:.6f}", *time_ms);
    if (!time_ms && !failure.empty()) text += "failed";
    text += ',' + text_cell(failure) + '\n';
  }
  return text;
}

std::function<void(const TuneProgress&)> progress_bar(int descriptor) {
  return [descriptor](const TuneProgress& progress) { draw_progress(descriptor, progress); };
}

}  // namespace clpulse
