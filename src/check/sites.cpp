#include "check/sites.hpp"

#include <map>
#include <memory>
#include <unordered_map>

#include "common/guarded.hpp"
#include "os/call_stack.hpp"
#include "os/process.hpp"
#include "os/thread.hpp"

namespace clpulse::check {
namespace {

constexpr std::size_t kFrames = 12;
constexpr std::size_t kMostSites = 1 << 14;
constexpr std::size_t kMostAnchors = 1 << 12;
constexpr std::size_t kMostStacksAtAnchor = 256;

struct Sites {
  std::map<std::vector<std::uintptr_t>, Site> by_addresses;
  /// Unwinding costs more than a launch, so a stack that a thread has had before is recognized.
  struct Seen {
    std::uint64_t thread = 0;
    std::vector<std::pair<os::CallStack, const Site*>> stacks;
  };
  std::unordered_map<const void*, Seen> by_anchor;
};

auto sites() { return os::per_process<Guarded<Sites>>().lock(); }

const std::pair<os::CallStack, const Site*>* recognize(Sites& known, const void* anchor) {
  const auto found = known.by_anchor.find(anchor);
  if (found == known.by_anchor.end() || found->second.thread != os::thread_number()) return nullptr;
  for (const auto& seen : found->second.stacks) {
    if (seen.first.is_current()) return &seen;
  }
  return nullptr;
}

const Site* intern(const std::vector<std::uintptr_t>& addresses) {
  {
    const auto known = sites();
    const auto found = known->by_addresses.find(addresses);
    if (found != known->by_addresses.end()) return &found->second;
    if (known->by_addresses.size() >= kMostSites) return nullptr;
  }
  Site site;
  for (const std::uintptr_t address : addresses) {
    os::ModuleAddress call = os::locate(address - 1);
    site.stack.push_back({std::move(call.path), call.address});
  }
  return &sites()->by_addresses.try_emplace(addresses, std::move(site)).first->second;
}

}  // namespace

const Site* site_above(const void* anchor) noexcept try {
  if (const auto known = sites(); const auto* seen = recognize(*known, anchor)) return seen->second;
  os::CallStack stack(anchor, kFrames);
  const Site* site = intern(stack.return_addresses());
  if (!stack.is_current()) return site;
  const auto known = sites();
  if (known->by_anchor.size() >= kMostAnchors) known->by_anchor.clear();
  Sites::Seen& seen = known->by_anchor[anchor];
  if (seen.thread != os::thread_number() || seen.stacks.size() >= kMostStacksAtAnchor)
    seen = {os::thread_number()};
  seen.stacks.emplace_back(std::move(stack), site);
  return site;
} catch (const std::bad_alloc&) {
  return nullptr;
}

}  // namespace clpulse::check
