// `report` and `compare`, which read saved files.

#include <fcntl.h>
#include <fmt/format.h>

#include <charconv>
#include <cstring>
#include <filesystem>
#include <fstream>

#include "analysis/comparison.hpp"
#include "analysis/merged_timeline.hpp"
#include "analysis/saved_rows.hpp"
#include "cli/subcommands.hpp"
#include "os/message.hpp"
#include "report/table.hpp"

namespace clpulse::cli {
namespace {

// Not 1, which `compare` keeps for a slow-down.
constexpr int kBadInput = 2;

void with_file(const std::string& name, FunctionRef<void(std::istream&)> read) try {
  std::error_code ignored;
  if (std::filesystem::is_directory(name, ignored)) throw std::runtime_error("it is a folder");
  std::ifstream file(name, std::ios::binary);
  if (!file) throw std::runtime_error(std::strerror(errno));
  read(file);
} catch (const std::runtime_error& error) {
  throw std::runtime_error(report::printable(name + ": " + error.what()));
}

bool is_timeline(std::istream& file) { return file.peek() == '{'; }

void print_result(const analysis::SavedRows& rows, const std::string& text) {
  for (const std::string& warning : rows.warnings()) say("warning: " + warning);
  fmt::print("{}\n", text);
  if (std::fflush(stdout) != 0)
    throw std::runtime_error(std::string("cannot write the result: ") + std::strerror(errno));
}

// It takes the wanted name only when it is whole, so a bad input costs no older file.
class PendingFile {
 public:
  explicit PendingFile(const std::string& path)
      : path_(path), partial_(fmt::format("{}.{}.part", path, getpid())) {}
  PendingFile(const PendingFile&) = delete;
  PendingFile& operator=(const PendingFile&) = delete;
  ~PendingFile() { unlink(partial_.c_str()); }

  std::unique_ptr<report::Output> open() const {
    std::error_code ignored;
    if (std::filesystem::exists(path_, ignored) &&
        !std::filesystem::is_regular_file(path_, ignored))
      throw std::runtime_error("--trace: '" + path_ + "' is not a plain file");
    const int file = ::open(partial_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (file < 0) throw std::runtime_error("cannot write '" + path_ + "': " + std::strerror(errno));
    return std::make_unique<report::Output>(file, path_, false);
  }
  void commit() const { std::filesystem::rename(partial_, path_); }

 private:
  std::string path_;
  std::string partial_;
};

struct ReportRequest {
  std::vector<std::string> files;
  std::string trace;
};

// `--trace *.json` would otherwise take the first input for the output.
void refuse_to_replace_a_report(const ReportRequest& request) {
  std::error_code ignored;
  std::string start(64, '\0');
  if (std::filesystem::is_regular_file(request.trace, ignored))
    std::ifstream(request.trace).read(start.data(), std::ssize(start));
  const bool is_input = std::ranges::any_of(request.files, [&](const std::string& file) {
    return std::filesystem::equivalent(file, request.trace, ignored);
  });
  if (is_input || (start[0] != '\0' && !start.starts_with(report::TraceFile::kMergedOpening))) {
    throw std::runtime_error("--trace: '" + request.trace +
                             "' is an input, or is no merged timeline, and is not replaced");
  }
}

int report_on(const ReportRequest& request) {
  const PendingFile output(request.trace);
  std::optional<analysis::MergedTimeline> timeline;
  if (!request.trace.empty()) {
    refuse_to_replace_a_report(request);
    timeline.emplace(output.open());
  }
  analysis::SavedRows rows;
  report::Summary summary;
  std::vector<std::string> summed;
  for (const std::string& name : request.files) {
    with_file(name, [&](std::istream& file) {
      if (is_timeline(file)) {
        if (!timeline) throw std::runtime_error("it is JSON; to merge timelines, add --trace FILE");
        return timeline->add_trace(file);
      }
      summed.push_back(name);
      rows.read(file, name,
                [&](const report::Command& command, const report::ProcessLabel& process) {
                  summary.add(command, &process);
                  if (timeline) timeline->add(command, process);
                });
      summary.compact();
    });
  }
  if (timeline && !timeline->close()) return kBadInput;
  if (timeline) output.commit();
  if (summed.empty()) return 0;
  summary.facts.has_exact_times = rows.has_exact_times();
  summary.facts.unseen.insert("builds, callbacks, calls and memory, which have no rows");
  print_result(
      rows, summary_text(summary, "summary of " + (summed.size() == 1
                                                       ? summed.front()
                                                       : report::counted(summed.size(), "file"))));
  return 0;
}

struct CompareRequest {
  std::array<std::string, 2> files;
  std::optional<double> limit;  ///< A fraction.
};

double parse_percent(const std::string& text) {
  double percent = -1;
  const auto [rest, error] = std::from_chars(text.data(), text.data() + text.size(), percent);
  const std::string_view unit = rest;
  if (!std::isfinite(percent) || percent < 0 || (!unit.empty() && unit != "%" && unit != " %"))
    throw CLI::ValidationError("--fail-above", "'" + text + "' is not a percentage, such as 20%");
  return percent / 100;
}

int compare_runs(const CompareRequest& request) {
  using analysis::Comparison;
  analysis::SavedRows rows;
  Comparison comparison;
  for (const Comparison::Run run : {Comparison::kBase, Comparison::kNext}) {
    with_file(request.files[run], [&](std::istream& file) {
      if (is_timeline(file)) throw std::runtime_error("it is JSON; compare takes files of --csv");
      bool any_timed = false;
      rows.read(file, request.files[run],
                [&](const report::Command& command, const report::ProcessLabel& process) {
                  comparison.add(run, command, process);
                  any_timed = any_timed || command.timed();
                });
      // Or a run that did nothing would pass.
      if (!any_timed) throw std::runtime_error("it has no timed command to compare");
    });
  }
  print_result(rows, comparison.text(rows.has_exact_times()));
  int status = 0;
  for (const analysis::Change& change : comparison.changes()) {
    if (!request.limit || change.verdict != analysis::Change::Verdict::slower ||
        change.change <= *request.limit) {
      continue;
    }
    say(fmt::format("{} is {:.0f}% slower, which is above {:g}% and the noise",
                    report::name_text(change.name), 100 * change.change, 100 * *request.limit));
    status = 1;
  }
  return status;
}

template <typename Request>
void run_on_parse(CLI::App& subcommand, const std::shared_ptr<Request>& request,
                  int (*run)(const Request&), int& status) {
  subcommand.final_callback([request, run, &status] {
    try {
      status = run(*request);
    } catch (const std::runtime_error& error) {
      say(error.what());
      status = kBadInput;
    }
  });
}

}  // namespace

void add_report(CLI::App& app, int& status) {
  auto request = std::make_shared<ReportRequest>();
  CLI::App& report = *app.add_subcommand("report", "Print one summary of files saved with --csv");
  report.add_option("FILE", request->files, "Files of --csv; with --trace, also files of --trace")
      ->required();
  report.add_option("--trace", request->trace, "Also write one timeline of them all")
      ->type_name("FILE");
  run_on_parse(report, request, report_on, status);
}

void add_compare(CLI::App& app, int& status) {
  auto request = std::make_shared<CompareRequest>();
  CLI::App& compare =
      *app.add_subcommand("compare", "List what changed between two files saved with --csv");
  compare.add_option("BASE", request->files[0], "The earlier run")->required();
  compare.add_option("NEW", request->files[1], "The later run")->required();
  compare
      .add_option_function<std::string>(
          "--fail-above",
          [request](const std::string& text) { request->limit = parse_percent(text); },
          "Exit with 1 if a command is slower by more than both this and the noise")
      ->type_name("PERCENT");
  run_on_parse(compare, request, compare_runs, status);
}

}  // namespace clpulse::cli
