#include "runtime/shared_event.hpp"

#include <unistd.h>

#include <atomic>
#include <bit>
#include <random>
#include <thread>

#include "os/clock.hpp"
#include "os/thread.hpp"
#include "os/wakeup.hpp"
#include "runtime/failure.hpp"

namespace clpulse::runtime {

// One record. While it is pending, `state` is its process's sign of life; then, its final status.
struct alignas(8) Slot {
  std::uint32_t serial;
  cl_int state;
};

namespace {

// How often a waiter checks that the recording process lives.
constexpr Duration kLifeCheck = std::chrono::milliseconds(100);
constexpr Duration kSpinBeforeFutex = std::chrono::microseconds(200);

using Secret = std::array<std::uint32_t, 4>;
using Format = std::array<char, 8>;

// Processes may come from different releases: a change to the handle or to Memory needs a new one.
constexpr Format kFormat{'c', 'l', 'p', 'u', 'l', 's', 'e', '1'};

struct HandleFields {
  Format format = kFormat;
  Secret secret{};  // Tells the event from a later segment with the same id.
  std::int32_t segment = 0;
  std::array<std::byte, 28> unused{};
  std::uint64_t checksum = 0;

  // FNV-1a, which any change to one byte changes.
  std::uint64_t sum() const {
    const auto bytes = std::bit_cast<IpcHandle>(*this);
    std::uint64_t hash = 0xcbf29ce484222325;
    for (const std::byte byte : std::span(bytes).first(bytes.size() - sizeof checksum)) {
      hash = (hash ^ std::to_integer<std::uint64_t>(byte)) * 0x100000001b3;
    }
    return hash;
  }
};

HandleFields checked_fields(const IpcHandle& handle) {
  const auto fields = std::bit_cast<HandleFields>(handle);
  if (fields.format == kFormat && fields.checksum == fields.sum()) return fields;
  throw HandleError(CL_INVALID_VALUE,
                    "the interprocess handle is damaged, or from an incompatible release; pass "
                    "all 64 bytes of Event::ipc_handle() unchanged");
}

}  // namespace

// All zeros is an event never recorded.
struct SharedEvent::Memory {
  Secret secret;
  std::uint32_t blocking;
  std::atomic<std::uint32_t> changes;  // The futex.
  std::atomic<Serial> issued;
  std::atomic<Serial> latest;
  std::array<std::atomic<Slot>, kMostPending> slots;

  std::atomic<Slot>& slot(Serial serial) { return slots[serial % kMostPending]; }
  static_assert(std::atomic<Slot>::is_always_lock_free);
};

SharedEvent::SharedEvent(bool blocking) : segment_(sizeof(Memory)) {
  std::random_device random;
  for (std::uint32_t& word : memory().secret) word = random();
  memory().blocking = blocking ? 1 : 0;
}

SharedEvent::SharedEvent(const IpcHandle& handle)
    : segment_(checked_fields(handle).segment, sizeof(Memory)) {
  if (memory().secret != checked_fields(handle).secret) refuse_stale_handle();
}

SharedEvent::Memory& SharedEvent::memory() const {
  return *static_cast<Memory*>(segment_.address());
}

IpcHandle SharedEvent::handle() const {
  HandleFields fields{.secret = memory().secret, .segment = segment_.id()};
  fields.checksum = fields.sum();
  return std::bit_cast<IpcHandle>(fields);
}

bool SharedEvent::blocking() const { return memory().blocking != 0; }

SharedEvent::Serial SharedEvent::latest() const { return memory().latest; }

SharedEvent::Serial SharedEvent::begin_record() {
  const int self = sign_of_life();
  // A waiter that finds its slot reused takes the record for complete, so failures are kept for as
  // long as there is any other room.
  for (std::size_t tries = 0; tries < 2 * kMostPending; ++tries) {
    const Serial serial = ++memory().issued;
    Slot old = memory().slot(serial);
    const bool free = old.state == CL_COMPLETE ||
                      (tries >= kMostPending && (old.state < 0 || !is_alive(old.state)));
    const Slot claimed{static_cast<std::uint32_t>(serial), self};
    if (!free || !memory().slot(serial).compare_exchange_strong(old, claimed)) continue;
    memory().latest = serial;
    return serial;
  }
  throw Error(CL_OUT_OF_RESOURCES, "an interprocess event can have " +
                                       std::to_string(kMostPending) +
                                       " unfinished records; synchronize before recording more");
}

void SharedEvent::end_record(Serial serial, cl_int status) {
  Slot pending = memory().slot(serial);
  if (pending.serial != static_cast<std::uint32_t>(serial) || pending.state <= CL_COMPLETE) return;
  if (memory().slot(serial).compare_exchange_strong(pending, {pending.serial, status})) announce();
}

void SharedEvent::announce() {
  ++memory().changes;
  os::wake_sleepers_on(memory().changes);
}

cl_int SharedEvent::recorded_status(Serial serial) const {
  const Slot slot = memory().slot(serial);
  return serial != 0 && slot.serial == static_cast<std::uint32_t>(serial) ? slot.state
                                                                          : CL_COMPLETE;
}

cl_int SharedEvent::status(Serial serial) {
  const cl_int state = recorded_status(serial);
  if (state <= CL_COMPLETE) return state;
  if (is_alive(state)) return CL_QUEUED;
  end_record(serial, kRecorderLost);
  return recorded_status(serial);
}

cl_int SharedEvent::wait(Serial serial, Timeout timeout) {
  const Instant began = steady_now();
  const Instant spin_until = began + kSpinBeforeFutex;
  while (!blocking() && recorded_status(serial) > 0 && steady_now() < spin_until) {
    std::this_thread::yield();
  }
  while (true) {
    const std::uint32_t changes = memory().changes;
    if (const cl_int result = status(serial); result <= CL_COMPLETE) return result;
    const Timeout left = std::min<Timeout>(timeout - (steady_now() - began), kLifeCheck);
    if (!(left > Timeout::zero())) return CL_QUEUED;
    os::sleep_while_equal(memory().changes, changes, std::chrono::ceil<Duration>(left).count());
  }
}

void SharedEvent::listen(Serial serial, std::function<void(cl_int)> listener) {
  auto relay = relay_.lock();
  if (relay->process != getpid()) {
    if (!os::start_thread("clpulse-ipc", [self = shared_from_this()] { self->relay(); })) {
      throw Error(CL_OUT_OF_RESOURCES,
                  "could not start a thread to wait for another process; raise `ulimit -u`");
    }
    relay->process = getpid();
  }
  relay->listeners.emplace_back(serial, std::move(listener));
  relay.unlock();
  // The thread may have slept through the end of this record.
  if (recorded_status(serial) <= CL_COMPLETE) announce();
}

void SharedEvent::relay() {
  Instant next_life_check = kAtOnce;
  while (true) {
    const std::uint32_t changes = memory().changes;
    const bool check_life = steady_now() >= next_life_check;
    if (check_life) next_life_check = steady_now() + kLifeCheck;

    std::vector<std::pair<cl_int, std::function<void(cl_int)>>> due;
    auto relay = relay_.lock();
    std::erase_if(relay->listeners, [&](auto& entry) {
      const cl_int result = check_life ? status(entry.first) : recorded_status(entry.first);
      if (result <= CL_COMPLETE) due.emplace_back(result, std::move(entry.second));
      return result <= CL_COMPLETE;
    });
    const bool last_round = relay->listeners.empty();
    if (last_round) relay->process = 0;
    relay.unlock();

    for (const auto& [result, listener] : due) listener(result);
    if (last_round) return;
    os::sleep_while_equal(memory().changes, changes, kLifeCheck.count());
  }
}

}  // namespace clpulse::runtime
