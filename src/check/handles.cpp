#include "check/handles.hpp"

#include <deque>
#include <unordered_map>

#include "check/calls.hpp"
#include "check/kernel_calls.hpp"
#include "check/memory_calls.hpp"
#include "common/guarded.hpp"
#include "common/names.hpp"
#include "os/process.hpp"

namespace clpulse::check {
namespace {

using HandleType = Handles::Type;

constexpr std::size_t kMostReleasedKept = 1 << 14;

// In the order of Handles::Type.
constexpr std::array<std::pair<std::string_view, cl_int>, 8> kHandleTypes{
    {{"", CL_SUCCESS},
     {"context", CL_INVALID_CONTEXT},
     {"queue", CL_INVALID_COMMAND_QUEUE},
     {"memory object", CL_INVALID_MEM_OBJECT},
     {"sampler", CL_INVALID_SAMPLER},
     {"program", CL_INVALID_PROGRAM},
     {"kernel", CL_INVALID_KERNEL},
     {"event", CL_INVALID_EVENT}}};

std::string noun_for(HandleType type) {
  return std::string(kHandleTypes.at(static_cast<std::size_t>(type)).first);
}

struct HandleRecord {
  HandleType type = HandleType::none;
  std::size_t references = 1;
  std::size_t running_callbacks = 0;
  bool borrowed = false;
  std::uint64_t release_number = 0;
  /// The call that made it, or once it has no reference the one that released it.
  std::string_view call;
  const Site* site = nullptr;
};

struct HandleTable {
  std::unordered_map<const void*, HandleRecord> records;
  bool blames = true;

  struct Release {
    const void* handle;
    std::uint64_t number;
  };
  std::uint64_t releases = 0;
  /// The latest. Events are apart, or they would soon push out all others.
  std::deque<Release> released_events;
  std::deque<Release> released_objects;

  void note_release(const void* handle, HandleRecord& record) {
    auto& latest = record.type == HandleType::event ? released_events : released_objects;
    latest.push_back({handle, record.release_number = ++releases});
    if (latest.size() <= kMostReleasedKept) return;
    const auto oldest = records.find(latest.front().handle);
    if (oldest != records.end() && oldest->second.references == 0 &&
        oldest->second.release_number == latest.front().number) {
      records.erase(oldest);
    }
    latest.pop_front();
  }
};

auto handle_table() { return os::per_process<Guarded<HandleTable>>().lock(); }

cl_int refuse(std::string_view call, const Handles& argument, const HandleRecord& record) {
  cl_int error = kHandleTypes.at(static_cast<std::size_t>(argument.type)).second;
  if (argument.type == HandleType::event && argument.is_list && !call.ends_with("WaitForEvents"))
    error = CL_INVALID_EVENT_WAIT_LIST;
  const Actor user = ProgramCall::actor();
  const Actor releaser{record.call, {}, 0, record.site};
  add_finding({Kind::lifetime, "released", user, &releaser}, [&](Finding& finding) {
    const std::string noun = noun_for(argument.type);
    finding.message = std::string(call) + " was given " + (noun == "event" ? "an " : "a ") + noun +
                      " after its last release, and returned " + std::string(error_name(error));
    finding.parties = {user.party("uses it"), releaser.party("made the last release")};
    finding.fix = call.starts_with("clRelease")
                      ? "release it once for its creation and once for each retain"
                      : "release it after this use, or retain it for the code that uses it";
  });
  return error;
}

}  // namespace

cl_int check_handles(std::string_view call, std::span<const Handles> arguments) noexcept try {
  const bool releases = call.starts_with("clRelease");
  const Site* site = releases ? ProgramCall::actor().site : nullptr;
  auto table = handle_table();
  for (const Handles& argument : arguments) {
    if (argument.value == nullptr) continue;
    const auto* list =
        argument.is_list ? static_cast<const void* const*>(argument.value) : &argument.value;
    for (const void* handle : std::span(list, argument.count)) {
      const auto found = table->records.find(handle);
      if (found == table->records.end() || found->second.type != argument.type) continue;
      HandleRecord& record = found->second;
      if (record.references == 0 &&
          (releases || (record.running_callbacks == 0 && !record.borrowed))) {
        if (!table->blames || !options().finds(Kind::lifetime)) continue;
        const HandleRecord released = record;
        table.unlock();
        return refuse(call, argument, released);
      }
      if (call.starts_with("clRetain")) ++record.references;
      if (!releases || --record.references != 0) continue;
      record.call = call;
      record.site = site;
      table->note_release(handle, record);
      table.unlock();
      if (argument.type == HandleType::memory)
        note_last_release(static_cast<cl_mem>(const_cast<void*>(handle)));
      if (argument.type == HandleType::kernel)
        note_last_release(static_cast<cl_kernel>(const_cast<void*>(handle)));
      return CL_SUCCESS;
    }
  }
  return CL_SUCCESS;
} catch (const std::bad_alloc&) {
  return CL_SUCCESS;
}

void note_created(Handles made) noexcept try {
  if (made.value == nullptr) return;
  const bool may_leak = options().strict && made.type != HandleType::event;
  const Actor maker = may_leak ? ProgramCall::actor() : Actor{};
  const auto table = handle_table();
  const auto [entry, is_new] = table->records.try_emplace(made.value);
  HandleRecord& record = entry->second;
  // Making a device's default queue again returns the same one, retained.
  const bool is_again = !is_new && made.type == HandleType::queue && record.type == made.type;
  record = {.type = made.type,
            .references = is_again ? record.references + 1 : 1,
            .call = maker.name,
            .site = maker.site};
} catch (const std::bad_alloc&) {
  stop_counting(made.value);
}

void note_borrowed(const void* handle) {
  const auto table = handle_table();
  if (const auto found = table->records.find(handle); found != table->records.end())
    found->second.borrowed = true;
}

void stop_counting(const void* handle) { handle_table()->records.erase(handle); }

void stop_blaming_handles() { handle_table()->blames = false; }

void note_callback(cl_event event, bool begins) {
  const auto table = handle_table();
  const auto found = table->records.find(event);
  if (found == table->records.end()) return;
  std::size_t& running = found->second.running_callbacks;
  running = begins ? running + 1 : std::max<std::size_t>(running, 1) - 1;
}

void report_unreleased_objects() {
  const auto table = handle_table();
  for (const auto& [handle, record] : table->records) {
    if (record.references == 0 || record.type == HandleType::event) continue;
    const Actor maker{record.call, {}, 0, record.site};
    const std::string noun = noun_for(record.type);
    add_finding({Kind::leak, "object", maker}, [&](Finding& finding) {
      finding.message = "1 " + noun + " from " + maker.what() + " never released";
      finding.plural = noun + "s from " + maker.what() + " never released";
      finding.parties = {maker.party("made it")};
    });
  }
}

}  // namespace clpulse::check
