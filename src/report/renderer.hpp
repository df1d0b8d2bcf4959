#pragma once

#include <unordered_map>

#include "common/function_ref.hpp"
#include "os/clock.hpp"
#include "report/journal.hpp"
#include "report/reports.hpp"

namespace clpulse::report {

inline Nanoseconds nanoseconds(Instant time) { return time.time_since_epoch().count(); }

/// Reads a journal, and makes the reports that it asks for. It runs in the command, or else on a
/// thread of the program's process.
///
/// Thread safety: none.
class Renderer {
 public:
  Renderer(Journal& journal, Outputs outputs);

  /// Renders until the writer closes the journal, and then returns true. Returns false once
  /// `should_stop` says so, which is asked with the time for which there has been nothing to do.
  bool serve(FunctionRef<bool(Duration idle_for)> should_stop);
  /// For a writer that died. Completes the files, and returns the summary if one was asked for.
  std::string finish_after_death();

 private:
  bool render_waiting_records();
  void render(RecordType type, std::string_view record);
  std::string_view own_text(std::string_view writers);
  Arrows arrows_in(std::string_view ids);
  void flush_if_due();
  std::string finish();

  Journal& journal_;
  const Nanoseconds began_;
  Reports reports_;
  RunFacts facts_;
  std::vector<char> buffer_;
  std::size_t buffered_ = 0;
  Command latest_;
  std::vector<CommandTimes> repeats_;
  std::vector<std::uint64_t> waits_for_;
  /// By their addresses in the writer.
  std::unordered_map<const void*, std::string> texts_;
  std::unordered_map<const void*, DeviceLabel> devices_;
  std::uint64_t commands_ = 0;
  Instant flush_due_;
  Instant summary_due_;
};

}  // namespace clpulse::report
