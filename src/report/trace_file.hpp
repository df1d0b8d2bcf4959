#pragma once

#include "report/output.hpp"
#include "report/text.hpp"

namespace clpulse::report {

/// The JSON of a trace, with its growing array of events. It is whole whenever its process dies.
///
/// The kernel may end a killed process's write at any page boundary. So the file is the elements,
/// then blanks, then the closing brackets; new elements replace blanks, and none straddles a page.
/// The brackets are missing only between the two small writes that move them further on.
///
/// Thread safety: none.
class TraceFile {
 public:
  static constexpr std::string_view kOpening = R"({"displayTimeUnit":"ns","traceEvents":[)";
  static constexpr std::string_view kMergedOpening =
      R"({"merged":true,"displayTimeUnit":"ns","traceEvents":[)";

  explicit TraceFile(std::unique_ptr<Output> output, std::string_view opening = kOpening);

  /// `element` begins with its comma.
  void add(std::string_view element);
  void flush();
  /// Drops the blanks. Nothing may be added afterwards.
  void close();
  bool failed() const { return output_->failed(); }

 private:
  bool make_room(std::size_t needed);
  bool move_closing(std::size_t to);

  std::unique_ptr<Output> output_;
  Text unwritten_;
  bool has_events_ = false;
  std::size_t end_ = 0;      ///< Of the elements in the file.
  std::size_t closing_ = 0;  ///< Where the brackets are.
};

}  // namespace clpulse::report
