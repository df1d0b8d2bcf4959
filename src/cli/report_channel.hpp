#pragma once

#include <string>

namespace clpulse::cli {

/// The temporary file where the layer, in any process of the command, says that it loaded and what
/// the checks found.
class ReportChannel {
 public:
  struct Report {
    bool exists = false;
    bool layer_loaded = false;
    bool check_failed = false;
  };

  /// Throws std::runtime_error if no folder has room for the file.
  ReportChannel();
  ReportChannel(const ReportChannel&) = delete;
  ReportChannel& operator=(const ReportChannel&) = delete;
  ~ReportChannel() { remove(); }

  const std::string& path() const { return path_; }

  /// Names this file in the environment. A `run` that this one is nested in reads it too.
  void publish();
  /// What this run, and those nested in it, have reported so far.
  Report read() const;
  /// This run's own lines.
  std::string text() const;
  /// Appends the lines to the enclosing run's file, if there is one, and deletes this one.
  void remove() const noexcept;

 private:
  std::string path_;
  std::string enclosing_path_;
};

}  // namespace clpulse::cli
