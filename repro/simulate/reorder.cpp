// `reorder`: a command starts only when the program needs it to, and those that are needed together
// run one at a time in a seeded order. That order is drawn during the program's own calls, so it
// does not depend on how long anything takes.

#include <algorithm>
#include <sstream>
#include <thread>

#include "os/thread.hpp"
#include "os/variables.hpp"
#include "simulate/gpu_model.hpp"
#include "simulate/modes.hpp"

namespace clpulse::simulate {
namespace gpu {
namespace {

// A flushed command must run in the end, whether or not the program shows that it needs it.
constexpr std::size_t kMostOvertakers = 1024;
constexpr Duration kLongestIdle = std::chrono::seconds(3);

bool has_no_turn(const std::weak_ptr<Command>& weak) {
  const CommandPtr command = weak.lock();
  return command != nullptr && !command->has_turn;
}

}  // namespace

void Call::put_off(const CommandPtr& command) {
  command->overall_number = ++model_.enqueued;
  command->must_progress = command->type == CL_COMMAND_NATIVE_KERNEL;
  model_.recent.push_back(command);
  if (model_.recent.size() <= kMostOvertakers) return;
  const CommandPtr oldest = model_.recent.front().lock();
  model_.recent.pop_front();
  if (oldest != nullptr) need({oldest});
}

void Call::need(std::vector<CommandPtr> commands) {
  if (!model_.habits.starts_when_needed) return;
  std::vector<CommandPtr> newly_needed;
  while (!commands.empty()) {
    const CommandPtr command = std::move(commands.back());
    commands.pop_back();
    if (command == nullptr || command->queue == nullptr || std::exchange(command->needed, true))
      continue;
    newly_needed.push_back(command);
    for (const std::weak_ptr<Command>& earlier : command->dependencies)
      commands.push_back(earlier.lock());
  }
  give_turns(std::move(newly_needed));
}

// One that is held by a user event is a candidate again when that is set.
void Call::give_turns(std::vector<CommandPtr> candidates) {
  std::erase_if(candidates,
                [](const CommandPtr& command) { return !command->needed || command->has_turn; });
  std::ranges::sort(candidates, {}, &Command::overall_number);
  std::vector<CommandPtr> free;
  for (const CommandPtr& command : candidates) {
    command->ahead = std::ranges::count_if(command->dependencies, has_no_turn);
    if (command->ahead == 0 && command->held_by == 0) free.push_back(command);
  }
  while (!free.empty()) {
    std::swap(free[model_.random() % free.size()], free.back());
    const CommandPtr next = model_.turns.emplace_back(std::move(free.back()));
    free.pop_back();
    next->has_turn = true;
    for (const Command::Dependent& later : next->dependents) {
      if (later.command->needed && --later.command->ahead == 0 && later.command->held_by == 0)
        free.push_back(later.command);
    }
  }
  if (!model_.turns.empty()) start_if_ready(CommandPtr(model_.turns.front()));
}

void Call::end_turn() {
  model_.last_activity = steady_now();
  model_.turns.pop_front();
  if (!model_.turns.empty()) start_if_ready(CommandPtr(model_.turns.front()));
}

void Call::note_flushed(const std::vector<CommandPtr>& commands) {
  std::vector<CommandPtr> urgent;
  std::ranges::copy_if(commands, std::back_inserter(urgent), &Command::must_progress);
  if (!urgent.empty()) need(std::move(urgent));
  if (commands.empty()) return;
  model_.last_activity = steady_now();
  model_.has_idle_thread =
      model_.has_idle_thread || os::start_thread("gpu-idle", [] { Call().run_when_idle(); });
}

void Call::run_when_idle() {
  for (bool any_left = true; any_left;) {
    postponed_.emplace_back([] { std::this_thread::sleep_for(kLongestIdle / 30); });
    await([&] { return postponed_.empty(); }, false);
    std::vector<CommandPtr> left;
    for (const std::weak_ptr<Command>& weak : model_.recent) {
      if (const CommandPtr command = weak.lock();
          command != nullptr && command->flushed && !command->needed)
        left.push_back(command);
    }
    any_left = !left.empty();
    if (model_.turns.empty() && steady_now() - model_.last_activity > kLongestIdle)
      need(std::move(left));
  }
  model_.has_idle_thread = false;
}

}  // namespace gpu

namespace unmodelled {
namespace {

Table real;

// Their commands and queues would go past the model.
bool is_hidden(std::string_view extension) {
  return extension.starts_with("cl_khr_command_buffer") ||
         extension.starts_with("cl_pocl_command_buffer") ||
         extension.starts_with("cl_intel_unified_shared_memory") ||
         extension.find("semaphore") != std::string_view::npos || extension == "cl_pocl_svm_rect" ||
         extension == "cl_khr_create_command_queue";
}

template <auto Query, cl_uint Names, cl_uint NamesWithVersions, typename Handle>
cl_int CL_API_CALL get_info(Handle handle, cl_uint name, size_t capacity, void* value,
                            size_t* size) {
  const InfoReply reply{capacity, value, size};
  std::size_t real_size = 0;
  if ((name != Names && name != NamesWithVersions) ||
      (real.*Query)(handle, name, 0, nullptr, &real_size) != CL_SUCCESS)
    return (real.*Query)(handle, name, capacity, value, size);
  if (name == NamesWithVersions) {
    auto extensions = list_of<cl_name_version>(real.*Query, handle, name);
    std::erase_if(extensions,
                  [](const cl_name_version& extension) { return is_hidden(extension.name); });
    return reply.bytes(extensions.data(), extensions.size() * sizeof(cl_name_version));
  }
  std::istringstream all(text_of(real.*Query, handle, name));
  std::string shown;
  for (std::string extension; all >> extension;) {
    if (!is_hidden(extension)) shown += (shown.empty() ? "" : " ") + extension;
  }
  return reply.text(shown.c_str());
}

}  // namespace
}  // namespace unmodelled

void reorder(Table& table) {
  gpu::install(table, {.identity = {.queue_properties = ~cl_command_queue_properties{0}},
                       .starts_when_needed = true,
                       .events_hold_queue = true});
  everlasting<gpu::Model>().random.seed(
      std::strtoul(text_variable(kSeedVariable).c_str(), nullptr, 10));
  unmodelled::real = table;
  table.clGetDeviceInfo = unmodelled::get_info<&Table::clGetDeviceInfo, CL_DEVICE_EXTENSIONS,
                                               CL_DEVICE_EXTENSIONS_WITH_VERSION>;
  table.clGetPlatformInfo = unmodelled::get_info<&Table::clGetPlatformInfo, CL_PLATFORM_EXTENSIONS,
                                                 CL_PLATFORM_EXTENSIONS_WITH_VERSION>;
}

}  // namespace clpulse::simulate
