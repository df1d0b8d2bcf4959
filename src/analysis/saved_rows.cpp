#include "analysis/saved_rows.hpp"

#include <algorithm>
#include <limits>

#include "analysis/sheet.hpp"
#include "common/names.hpp"
#include "report/csv.hpp"
#include "report/table.hpp"

namespace clpulse::analysis {
namespace {

using report::Nanoseconds;

// In the order of report::kCommandHeader.
// clang-format off
enum class Column : std::uint8_t {
  process, device, device_name, queue, phase, kind, kernel, global_size, local_size, bytes, queued,
  submitted, started, ended, duration, status, time_source, batched, first_launch, compile_wait,
  range, host, rank, boot_time, enqueued, unblocked, dependencies_ended, flushed, waited, blocking,
  zero_copy
};
// clang-format on
constexpr auto kColumnsOfEveryRelease = static_cast<std::size_t>(Column::range);
constexpr std::size_t kAbsent = std::numeric_limits<std::size_t>::max();
// These keep the sums of any real file from overflowing: 30 years, and 30 days.
constexpr Nanoseconds kLatestTime = 1'000'000'000'000'000'000;
constexpr Nanoseconds kLongestCommand = 2'600'000'000'000'000;
// Spreadsheets keep 15 digits.
constexpr Nanoseconds kLastDigits = 10'000;

std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> parts;
  for (std::size_t begin = 0, end = 0; begin < text.size(); begin = end + 1) {
    end = std::min(text.find_first_of(separators, begin), text.size());
    parts.push_back(text.substr(begin, end - begin));
  }
  return parts;
}

bool same_word(std::string_view cell, std::string_view word) {
  return cell == word || (cell.size() == word.size() && sheet::lower_case(std::string(cell)) ==
                                                            sheet::lower_case(std::string(word)));
}

std::string column_name(const std::string& cell) {
  std::string name = sheet::lower_case(cell);
  std::ranges::replace(name, ' ', '_');
  return name;
}

}  // namespace

/// The cells of the row that is being read, by column.
class SavedRows::Cells {
 public:
  explicit Cells(const sheet::Row& header) : names_(split(report::kCommandHeader, ",\n")) {
    std::vector<std::string> given;
    std::ranges::transform(header.cells, std::back_inserter(given), column_name);
    if (std::ranges::count(given, "median_ns") != 0) {
      throw std::runtime_error(fmt::format(
          "line {}: this is a file of --summary-csv; save one with --csv instead", header.line));
    }
    for (const std::string_view name : names_) {
      const auto count = std::ranges::count(given, name);
      if (count > 1 || (count == 0 && places_.size() < kColumnsOfEveryRelease)) {
        throw std::runtime_error(fmt::format("line {}: the header has {} {}", header.line,
                                             count == 0 ? "no column" : "two columns", name));
      }
      places_.push_back(count != 0 ? std::ranges::find(given, name) - given.begin() : kAbsent);
    }
  }

  sheet::Row row;
  mutable bool has_rounded_number = false;

  bool has(Column column) const { return places_[static_cast<std::size_t>(column)] != kAbsent; }
  std::string_view operator[](Column column) const {
    return has(column) ? row.cells[places_[static_cast<std::size_t>(column)]] : std::string_view();
  }

  [[noreturn]] void refuse(Column column, std::string_view expected) const {
    const std::string_view cell = (*this)[column];
    throw std::runtime_error(fmt::format(
        "line {}: {} is {}, and must be {}", row.line, names_[static_cast<std::size_t>(column)],
        cell.empty() ? "empty" : '"' + report::name_text(cell) + '"', expected));
  }

  std::int64_t number(Column column, std::int64_t most = kLatestTime) const {
    const auto parsed = sheet::integer_in((*this)[column]);
    if (!parsed || parsed->value < 0 || parsed->value > most)
      refuse(column, fmt::format("a whole number from 0 to {}", most));
    // A time is long enough to show which mark stands between thousands.
    if (const char mark = parsed->doubtful_mark;
        mark != 0 && std::ranges::count((*this)[Column::queued], mark) < 2) {
      refuse(column, "saved without that mark, which may stand for decimals or for thousands");
    }
    has_rounded_number = has_rounded_number || parsed->may_be_rounded;
    return parsed->value;
  }
  std::int64_t number_or_zero(Column column, std::int64_t most = kLatestTime) const {
    return (*this)[column].empty() ? 0 : number(column, most);
  }
  int small_number(Column column) const {
    return static_cast<int>(number(column, std::numeric_limits<int>::max()));
  }
  bool flag(Column column) const {
    const std::string_view cell = (*this)[column];
    if (same_word(cell, "true") || same_word(cell, "false")) return same_word(cell, "true");
    return has(column) && number(column, 1) == 1;
  }

  // Without the apostrophe that kept a spreadsheet from taking it for a formula.
  std::string_view text(Column column) const {
    const std::string_view cell = (*this)[column];
    const bool escaped = cell.size() > 1 && cell[0] == '\'' &&
                         std::string_view("=+-@ \t\r").find(cell[1]) != std::string_view::npos;
    return cell.substr(escaped ? 1 : 0);
  }

  report::Sizes sizes(Column column) const {
    report::Sizes sizes{};
    std::string_view rest = (*this)[column];
    for (std::size_t i = 0; !rest.empty(); ++i) {
      const std::size_t end = std::min(rest.find_first_of("xX"), rest.size());
      const auto size = sheet::integer_in(rest.substr(0, end));
      // A launch that was rejected may have asked for any size.
      if (i == sizes.size() || (!size && !text(Column::status).starts_with("CL_")))
        refuse(column, "sizes such as 64 or 16x8");
      sizes[i] = size ? size->value : 0;
      rest.remove_prefix(std::min(end + 1, rest.size()));
    }
    return sizes;
  }

  template <typename Enum>
  Enum one_of(Column column, std::initializer_list<Enum> choices, std::string_view expected) const {
    for (const Enum choice : choices) {
      if (same_word((*this)[column], report::name_of(choice))) return choice;
    }
    refuse(column, expected);
  }

  cl_int status() const {
    constexpr cl_int kLeastNamed = -1200;
    const std::string_view cell = (*this)[Column::status];
    if (cell == status_name(CL_COMPLETE)) return CL_COMPLETE;
    for (cl_int status = CL_QUEUED; status >= kLeastNamed; --status) {
      if (same_word(cell, status_name(status))) return status;
    }
    if (!cell.starts_with("CL_")) refuse(Column::status, "complete, a state or an error's name");
    return kLeastNamed;
  }

 private:
  std::vector<std::string_view> names_;
  std::vector<std::size_t> places_;
};

std::string_view SavedRows::lasting(std::string_view text) {
  if (text.empty()) return {};
  constexpr std::string_view kNoBreakSpace = "\u00a0";
  if (const std::size_t at = text.find(kNoBreakSpace); at != std::string_view::npos) {
    std::string spaced(text);
    for (std::size_t next = at; next != std::string::npos; next = spaced.find(kNoBreakSpace, next))
      spaced.replace(next, kNoBreakSpace.size(), " ");
    return *texts_.insert(std::move(spaced)).first;
  }
  const auto found = texts_.find(text);
  return found != texts_.end() ? *found : *texts_.emplace(text).first;
}

const report::ProcessLabel& SavedRows::process_in(const Cells& cells) {
  const int id = cells.small_number(Column::process);
  const std::string_view host = lasting(cells.text(Column::host));
  std::optional<int> rank;
  if (!cells[Column::rank].empty()) rank = cells.small_number(Column::rank);
  const auto [place, is_new] = processes_.try_emplace({files_, host, id, rank});
  if (is_new) {
    cells.has_rounded_number = false;
    const std::int64_t boot_time = cells.number_or_zero(Column::boot_time, kLatestTime / 200'000);
    place->second = {id, "", rank, std::string(host), cells.has_rounded_number ? 0 : boot_time};
  }
  return place->second;
}

void SavedRows::read_times(const Cells& cells, report::Command& command) {
  using enum Column;
  cells.has_rounded_number = false;
  command.queued = cells.number(queued);
  if (!command.timed()) return;
  command.submitted = cells.number(submitted);
  command.started = cells.number(started);
  command.ended = command.started + cells.number(duration, kLongestCommand);
  if (std::abs(cells.number(ended) - command.ended) > kLastDigits && !cells.has_rounded_number)
    cells.refuse(duration, "ended_ns less started_ns");
  // A few whole numbers may be written with an exponent and lose nothing.
  if (cells.has_rounded_number && cells.number(ended) != command.ended) file_is_rounded_ = true;
  command.ready = {cells.has(enqueued) ? cells.number_or_zero(enqueued) : command.queued,
                   cells.number_or_zero(unblocked), cells.number_or_zero(dependencies_ended),
                   cells.number_or_zero(flushed)};
  command.waited = cells.number_or_zero(waited);
}

report::Command SavedRows::command_in(const Cells& cells) {
  using report::Phase;
  if (cells[Column::kind].empty()) cells.refuse(Column::kind, "a kind of command");
  report::Command command{.kind = lasting(sheet::lower_case(std::string(cells[Column::kind]))),
                          .kernel = lasting(cells.text(Column::kernel)),
                          .range = lasting(cells.text(Column::range)),
                          .global = cells.sizes(Column::global_size),
                          .local = cells.sizes(Column::local_size),
                          .status = cells.status()};
  if (command.status >= 0) command.bytes = cells.number(Column::bytes);
  if (!cells[Column::device].empty()) {
    const unsigned number = cells.small_number(Column::device);
    const std::string_view name = lasting(cells.text(Column::device_name));
    const auto [place, is_new] = devices_.try_emplace({number, name});
    if (is_new) place->second = {number, std::string(name)};
    command.device = &place->second;
  }
  if (!cells[Column::queue].empty()) command.queue = cells.small_number(Column::queue);
  if (command.kind.starts_with("create_"))
    command.host_thread = cells.small_number(Column::process);
  command.phase =
      cells.one_of(Column::phase, {Phase::upload, Phase::compute, Phase::download, Phase::other},
                   "upload, compute, download or other");
  command.source = cells.one_of(
      Column::time_source,
      {TimeSource::driver, TimeSource::repaired, TimeSource::host, TimeSource::unknown},
      "driver, repaired or host");
  if (!command.timed() && !cells[Column::duration].empty())
    cells.refuse(Column::time_source, "driver, repaired or host");
  if (cells.flag(Column::batched) && command.timed()) command.source = TimeSource::batch;
  command.first_launch = cells.flag(Column::first_launch);
  command.blocking = cells.flag(Column::blocking);
  command.zero_copy = cells.flag(Column::zero_copy);
  command.compile_wait = cells.number(Column::compile_wait, kLongestCommand);
  if (command.compile_wait < report::kLeastCompileWait) command.compile_wait = 0;
  read_times(cells, command);
  return command;
}

void SavedRows::read(std::istream& file, const std::string& name, Visit visit) {
  ++files_;
  file_is_rounded_ = false;
  sheet::Reader reader(file, "phase");
  Cells cells(reader.header());
  while (reader.next(cells.row)) {
    if (same_word(cells[Column::phase], "phase")) continue;  // Several files were joined.
    if (cells.row.cut != sheet::Row::Cut::no) {
      warnings_.push_back(fmt::format("{}: line {}: the last row is cut short, and is left out",
                                      name, cells.row.line));
      continue;
    }
    const report::Command command = command_in(cells);
    visit(command, process_in(cells));
  }
  if (!file_is_rounded_) return;
  has_exact_times_ = false;
  warnings_.push_back(name +
                      ": the times of starts and ends were rounded, as in 1.23457E+13, so only the "
                      "commands' lengths are used; save those columns as whole numbers");
}

}  // namespace clpulse::analysis
