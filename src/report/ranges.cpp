#include "report/ranges.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "common/guarded.hpp"
#include "os/process.hpp"
#include "os/thread.hpp"
#include "report/journal_writer.hpp"

namespace clpulse::report {
namespace {

// Names last as long as the process, and a program may put a frame's number in them.
constexpr std::size_t kMostRangeNames = 4096;
constexpr std::size_t kLongestRangePath = 4096;
constexpr std::string_view kOtherRanges = "(other ranges)";

struct OpenRange {
  std::string_view path;
  Nanoseconds began;
};

struct Ranges {
  std::set<std::string, std::less<>> paths;
  /// By handle, which is the thread's id above a count, so that a thread's newest comes last.
  std::map<std::uint64_t, OpenRange> open;
  std::uint64_t begun = 0;
};

constexpr int kCountBits = 40;
std::atomic<bool> any_range = false;

auto lock_ranges() { return os::per_process<Guarded<Ranges>>().lock(); }

std::uint64_t first_handle_of(int thread) {
  return static_cast<std::uint64_t>(thread) << kCountBits;
}

const std::pair<const std::uint64_t, OpenRange>* innermost(const Ranges& ranges, int thread) {
  const auto above = ranges.open.lower_bound(first_handle_of(thread + 1));
  if (above == ranges.open.begin()) return nullptr;
  const auto& newest = *std::prev(above);
  return newest.first >= first_handle_of(thread) ? &newest : nullptr;
}

std::uint64_t begin_range(const char* name, std::size_t length) noexcept try {
  const int thread = os::thread_id();
  any_range.store(true, std::memory_order_relaxed);
  const auto ranges = lock_ranges();
  const auto* outer = innermost(*ranges, thread);
  std::string path(outer != nullptr ? outer->second.path : "");
  if (outer != nullptr) path += kRangeSeparator;
  path += length != 0 ? std::string_view(name, length) : "(unnamed)";
  const bool has_room = path.size() <= kLongestRangePath &&
                        (ranges->paths.size() < kMostRangeNames || ranges->paths.contains(path));
  const std::string_view lasting =
      has_room ? std::string_view(*ranges->paths.insert(std::move(path)).first) : kOtherRanges;
  const std::uint64_t handle = first_handle_of(thread) + ++ranges->begun;
  ranges->open[handle] = {lasting, nanoseconds(steady_now())};
  return handle;
} catch (const std::bad_alloc&) {
  warn_of_lost_row();
  return 0;
}

void post_range(std::uint64_t handle, const OpenRange& range) {
  post(HostSpan{Activity::range, static_cast<int>(handle >> kCountBits), range.path, range.began,
                nanoseconds(steady_now())});
}

void end_range(std::uint64_t handle) noexcept try {
  const auto ended = lock_ranges()->open.extract(handle);
  if (!ended || !is_recording()) return;
  wait_if_behind();
  post_range(handle, ended.mapped());
} catch (const std::bad_alloc&) {
  warn_of_lost_row();
}

}  // namespace

const clpulse_range_service& range_service() {
  static constexpr clpulse_range_service kService{begin_range, end_range};
  return kService;
}

std::pair<std::string_view, unsigned> current_range() {
  if (!any_range.load(std::memory_order_relaxed)) return {};
  const auto ranges = lock_ranges();
  const auto* range = innermost(*ranges, os::thread_id());
  if (range == nullptr) return {};
  return {range->second.path, static_cast<unsigned>(range->first)};
}

void end_open_ranges() {
  const auto open = std::exchange(lock_ranges()->open, {});
  for (const auto& [handle, range] : open) post_range(handle, range);
}

}  // namespace clpulse::report
