#include "report/trace_file.hpp"

#include <algorithm>
#include <utility>

namespace clpulse::report {
namespace {

constexpr std::string_view kClosing = "\n]}\n";
constexpr std::string_view kNoClosing = "    ";
constexpr std::size_t kPage = 4096;
constexpr std::size_t kMostUnwritten = 16 * kPage;
constexpr std::size_t kMostSpare = 256 * kPage;

}  // namespace

TraceFile::TraceFile(std::unique_ptr<Output> output, std::string_view opening)
    : output_(std::move(output)), end_(opening.size()), closing_(opening.size()) {
  output_->append(std::string(opening).append(output_->is_stream() ? "" : kClosing));
}

void TraceFile::add(std::string_view element) {
  if (!std::exchange(has_events_, true)) element.remove_prefix(1);
  const std::size_t left = kPage - (end_ + unwritten_.size()) % kPage;
  if (element.size() > left) put(unwritten_, std::string(left, ' '));
  put(unwritten_, element);
  if (unwritten_.size() >= kMostUnwritten) flush();
}

void TraceFile::flush() {
  if (unwritten_.size() == 0) return;
  if (output_->is_stream() || make_room(end_ + unwritten_.size())) {
    output_->write_at(end_, view_of(unwritten_));
    end_ += unwritten_.size();
  }
  unwritten_.clear();
}

bool TraceFile::make_room(std::size_t needed) {
  if (needed <= closing_) return true;
  const std::size_t size = (needed + std::min(needed / 8, kMostSpare)) / kPage * kPage + 2 * kPage;
  const std::string blanks(kMostUnwritten, ' ');
  while (output_->size() < size) {
    if (!output_->append(std::string_view(blanks).substr(0, size - output_->size()))) return false;
  }
  return move_closing(size - kClosing.size());
}

bool TraceFile::move_closing(std::size_t to) {
  return output_->write_at(std::exchange(closing_, to), kNoClosing) &&
         output_->write_at(to, kClosing);
}

void TraceFile::close() {
  flush();
  if (output_->is_stream()) {
    output_->append(kClosing);
  } else if (move_closing(end_)) {
    output_->truncate(end_ + kClosing.size());
  }
}

}  // namespace clpulse::report
