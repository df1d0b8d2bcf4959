// host-memory: whether the source of a transfer changes before the program has waited for it. The
// source is hashed when the transfer could first start, and again when the program learns of its
// end.
#pragma once

#include <deque>
#include <unordered_map>

#include "check/access.hpp"
#include "check/range_index.hpp"

namespace clpulse::check {

/// Thread safety: none.
class Sources {
 public:
  /// `read` is the transfer's, and nothing that is pending may write those bytes.
  void watch(const AccessPtr& read);
  /// A command that may rightly write the range is being enqueued. What is watched there is
  /// compared now, and no longer afterwards.
  void before_write(Range range);
  void retired(Place place);

 private:
  struct Watched {
    AccessPtr read;
    bool sampled = false;
    std::vector<std::uint64_t> hashes;  ///< One for each block. Empty once it is not watched.
  };
  using WatchedPtr = std::shared_ptr<Watched>;

  static void compare(Watched& watched);

  std::unordered_map<std::uint32_t, std::deque<WatchedPtr>> by_chain_;  // Oldest first.
  RangeIndex<WatchedPtr> by_range_;
  std::unordered_map<const Site*, unsigned> large_transfers_;
};

}  // namespace clpulse::check
