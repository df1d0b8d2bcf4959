#include "report/journal.hpp"

#include <algorithm>
#include <cstring>
#include <new>

#include "os/shared_memory.hpp"
#include "os/wakeup.hpp"

namespace clpulse::report {
namespace {

// The reader is woken each time that this much more has been written.
constexpr std::size_t kWakeBytes = Journal::kCapacity / 8;

}  // namespace

std::unique_ptr<Journal> Journal::create(int descriptor) {
  void* memory = os::map_memory(descriptor, sizeof(Shared));
  return memory != nullptr ? std::make_unique<Journal>(*new (memory) Shared) : nullptr;
}

std::unique_ptr<Journal> Journal::attach(int descriptor) {
  void* memory = descriptor >= 0 ? os::map_memory(descriptor, sizeof(Shared)) : nullptr;
  return memory != nullptr ? std::make_unique<Journal>(*static_cast<Shared*>(memory)) : nullptr;
}

Journal::~Journal() { os::unmap_memory(&shared, sizeof shared); }

std::size_t Journal::unread() const {
  const std::uint64_t read = shared.read.load(std::memory_order_acquire);
  return std::min<std::uint64_t>(shared.written.load(std::memory_order_acquire) - read, kCapacity);
}

void Journal::write(std::initializer_list<std::string_view> pieces) {
  const std::uint64_t before = shared.written.load(std::memory_order_relaxed);
  std::uint64_t after = before;
  for (std::string_view piece : pieces) {
    while (!piece.empty()) {
      const std::size_t place = after % kCapacity;
      const std::size_t copied = piece.copy(&shared.ring[place], kCapacity - place);
      piece.remove_prefix(copied);
      after += copied;
    }
  }
  shared.written.store(after, std::memory_order_release);
  if (before / kWakeBytes != after / kWakeBytes) ring_doorbell();
}

std::size_t Journal::read(std::span<char> into) {
  const std::uint64_t before = shared.read.load(std::memory_order_relaxed);
  const std::size_t place = before % kCapacity;
  const std::size_t count = std::min({unread(), into.size(), kCapacity - place});
  std::memcpy(into.data(), &shared.ring[place], count);
  shared.read.store(before + count, std::memory_order_release);
  return count;
}

void Journal::ring_doorbell() {
  ++shared.doorbell;
  os::wake_sleepers_on(shared.doorbell);
}

void Journal::set_stage(Stage stage) {
  shared.stage = stage;
  os::wake_sleepers_on(shared.stage);
}

bool Journal::settle_offer(Stage stage) {
  unsigned expected = offered;
  if (!shared.stage.compare_exchange_strong(expected, stage)) return false;
  os::wake_sleepers_on(shared.stage);
  return true;
}

}  // namespace clpulse::report
