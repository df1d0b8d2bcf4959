#include "cli/checked_run.hpp"

#include <cstdlib>
#include <cstring>
#include <fstream>

#include "cli/check_report.hpp"
#include "cli/layer_options.hpp"
#include "cli/supervisor.hpp"
#include "os/message.hpp"
#include "os/report_file.hpp"

namespace clpulse::cli {
namespace {

bool write_json(const std::string& path, const std::string& text) {
  std::ofstream file(path);
  file << text << std::flush;
  if (!file) say("cannot write '" + path + "': " + std::strerror(errno));
  return file.good();
}

}  // namespace

int run_checked(const CheckedRun& run, const Command& command) {
  Ending ending;
  bool failed = false;
  {
    ReportChannel channel;
    channel.publish();
    setenv(check::kCheckVariable, "1", 1);
    setenv(check::kKindsVariable, run.kinds.c_str(), 1);
    setenv(check::kStrictVariable, run.strict ? "1" : "0", 1);
    setenv(report_file::kFindingsVariable, channel.path().c_str(), 1);
    ending = supervise(
        command, channel,
        {.keeps_error_stream = !run.is_brief, .keeps_output = run.json_file.starts_with("/dev/")});

    const ReportChannel::Report told = channel.read();
    const CheckReport report(read_check_records(channel.text()), run.suppressions);
    report.print_findings(!run.is_brief);
    if (ending.started && !told.layer_loaded) say(never_loaded_warning());
    const bool written = run.json_file.empty() || write_json(run.json_file, report.json());
    if (told.layer_loaded && !run.is_brief) report.print_summary();
    // A script between this command and one that encloses it may ignore the status.
    if (report.has_findings()) report_file::append(channel.path(), report_file::kCheckFailed);
    failed = !told.layer_loaded || told.check_failed || report.has_findings() || !written;
  }
  const int status = pass_on(ending);
  return status == 0 && failed ? EXIT_FAILURE : status;
}

}  // namespace clpulse::cli
