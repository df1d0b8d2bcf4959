#include "check/sources.hpp"

#include <utility>

#include "check/conflicts.hpp"
#include "os/process.hpp"

namespace clpulse::check {
namespace {

constexpr std::size_t kMostWatched = 4096;
constexpr std::uint64_t kBlock = 16 << 10;
// A larger source is hashed whole only in a site's first transfers, and now and then afterwards.
constexpr std::uint64_t kLargeSource = 256 << 10;
constexpr unsigned kWholeAtFirst = 2;
constexpr unsigned kWholeEvery = 64;
constexpr std::uint64_t kSamples = 32;
constexpr std::uint64_t kSampleSize = 1024;

// Blocks are numbered by the region's own bytes. Samples include the first byte and the last.
std::uint64_t count_blocks(std::uint64_t bytes, bool sampled) {
  return sampled ? kSamples : (bytes + kBlock - 1) / kBlock;
}

Range block_at(std::uint64_t number, std::uint64_t bytes, bool sampled) {
  if (!sampled) return {number * kBlock, std::min(bytes, (number + 1) * kBlock)};
  const std::uint64_t begin = (bytes - kSampleSize) * number / (kSamples - 1);
  return {begin, begin + kSampleSize};
}

os::Peek hash_block(const Region& region, Range block, std::uint64_t& hash) {
  static std::array<char, kBlock> bytes;  // Not on the stack, which may be a small one.
  for (std::uint64_t done = 0; done < block.size();) {
    const Range run = region.run_at_index(block.begin + done);
    const std::uint64_t count = std::min(run.size(), block.size() - done);
    const os::Peek result = os::peek(run.begin, std::span(bytes).subspan(done, count));
    if (result != os::Peek::copied) return result;
    done += count;
  }
  hash = std::hash<std::string_view>()({bytes.data(), block.size()});
  return os::Peek::copied;
}

void report_change(const Access& read, Range block, bool freed) {
  const Actor& transfer = read.operation->actor;
  add_finding({Kind::host_memory, "changed", transfer}, [&](Finding& finding) {
    finding.message = "the source of " + transfer.where() + " was " +
                      (freed ? "freed" : "changed") +
                      " before the program waited for that transfer";
    finding.bytes = bytes_of(read.memory, {read.region.run_at_index(block.begin).begin,
                                           read.region.run_at_index(block.end - 1).begin + 1});
    finding.parties = {transfer.party("reads it, at any time until it ends")};
    finding.fix =
        "wait for the transfer's event before reusing its source, or make the transfer blocking";
  });
}

}  // namespace

void Sources::watch(const AccessPtr& read) {
  const Operation& transfer = *read->operation;
  if (by_range_.size() >= kMostWatched) return count_unchecked(Unchecked::unverified_source);
  const std::uint64_t bytes = read->region.bytes();
  auto watched = std::make_shared<Watched>(Watched{read});
  if (bytes > kLargeSource) {
    const unsigned earlier = large_transfers_[transfer.actor.site]++;
    watched->sampled = earlier >= kWholeAtFirst && earlier % kWholeEvery != 0;
    if (watched->sampled) count_unchecked(Unchecked::sampled_source);
  }
  for (std::uint64_t number = 0; number < count_blocks(bytes, watched->sampled); ++number) {
    if (hash_block(read->region, block_at(number, bytes, watched->sampled),
                   watched->hashes.emplace_back()) != os::Peek::copied)
      return count_unchecked(Unchecked::unverified_source);
  }
  // Threads, and user events, can bring a chain's transfers here out of turn.
  std::deque<WatchedPtr>& chain = by_chain_[transfer.place.chain];
  while (!chain.empty() && chain.front()->hashes.empty()) chain.pop_front();
  if (chain.size() >= kMostWatched) return count_unchecked(Unchecked::unverified_source);
  auto place = chain.end();
  while (place != chain.begin() &&
         (*std::prev(place))->read->operation->place.number > transfer.place.number)
    --place;
  chain.insert(place, watched);
  by_range_.put(read->region.extent(), std::bit_cast<std::uintptr_t>(watched.get()), watched);
}

void Sources::compare(Watched& watched) {
  const std::vector<std::uint64_t> hashes = std::exchange(watched.hashes, {});
  const Access& read = *watched.read;
  for (std::uint64_t number = 0; number < hashes.size() && !read.operation->is_void; ++number) {
    const Range block = block_at(number, read.region.bytes(), watched.sampled);
    std::uint64_t hash = 0;
    const os::Peek result = hash_block(read.region, block, hash);
    if (result == os::Peek::not_allowed) return;
    if (result == os::Peek::unmapped || hash != hashes[number])
      return report_change(read, block, result == os::Peek::unmapped);
  }
}

void Sources::before_write(Range range) {
  by_range_.for_each_overlapping(range, [](const WatchedPtr& watched) {
    compare(*watched);
    return Visit::erase;
  });
}

void Sources::retired(Place place) {
  const auto found = by_chain_.find(place.chain);
  if (found == by_chain_.end()) return;
  std::deque<WatchedPtr>& chain = found->second;
  while (!chain.empty() && chain.front()->read->operation->place.number <= place.number) {
    const WatchedPtr watched = std::move(chain.front());
    chain.pop_front();
    by_range_.erase(watched->read->region.extent(), std::bit_cast<std::uintptr_t>(watched.get()));
    compare(*watched);
  }
  if (chain.empty()) by_chain_.erase(found);
}

}  // namespace clpulse::check
