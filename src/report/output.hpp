#pragma once

#include <memory>
#include <string>
#include <string_view>

namespace clpulse::report {

/// A report's file, which no other process writes, or else a stream such as a pipe. The first write
/// that fails gives a warning, and all later ones do nothing. Writing raises no signal.
///
/// Thread safety: none.
class Output {
 public:
  /// Opens and empties the file that the pattern names. If that is another process's, this one adds
  /// its id to the name. `claims` is a file, if there is one, in which the processes of one run
  /// list what they took. Warns and returns null if nothing can be opened.
  static std::unique_ptr<Output> claim(const std::string& pattern, const std::string& claims);

  Output(int descriptor, std::string path, bool is_stream);
  Output(const Output&) = delete;
  Output& operator=(const Output&) = delete;
  ~Output();

  int descriptor() const { return descriptor_; }
  const std::string& path() const { return path_; }
  bool is_stream() const { return is_stream_; }
  bool failed() const { return failed_; }
  std::size_t size() const { return size_; }

  /// If it fails, a file is left as it was.
  bool append(std::string_view text);
  /// These two are not for streams.
  bool write_at(std::size_t offset, std::string_view text);
  void truncate(std::size_t size);

 private:
  bool still_ours() const;

  const int descriptor_;
  const std::string path_;
  const bool is_stream_;
  const std::string identity_;
  std::size_t size_ = 0;
  bool failed_ = false;
};

}  // namespace clpulse::report
