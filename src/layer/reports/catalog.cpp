#include "layer/reports/catalog.hpp"

#include <map>
#include <set>
#include <unordered_map>

namespace clpulse::layer::reports {
namespace {

constexpr std::size_t kAnchorsInGeneration = 4096;

using LaunchShape = std::tuple<std::string_view, const trace::DeviceLabel*, trace::Sizes>;

struct Catalog {
  std::map<const Device*, trace::DeviceLabel> devices;
  std::set<std::string, std::less<>> kernel_names;
  std::map<cl_program, std::set<LaunchShape>> launched;
};

auto catalog() { return per_process<Guarded<Catalog>>().lock(); }

// Spares a thread the driver's queries and the lock, when it repeats a launch.
struct Repeat {
  cl_kernel kernel = nullptr;
  std::uint64_t releases = 0;
  LaunchShape shape;
};

std::atomic<std::uint64_t> release_count = 0;

Repeat& repeat_for(cl_kernel kernel) {
  thread_local std::array<Repeat, 13> repeats;
  return repeats[std::hash<cl_kernel>()(kernel) % repeats.size()];
}

struct Anchors {
  std::unordered_map<cl_event, std::shared_ptr<trace::Anchor>> newer;
  std::unordered_map<cl_event, std::shared_ptr<trace::Anchor>> older;
};

}  // namespace

const trace::DeviceLabel* label_of(Device& device) {
  if (const trace::DeviceLabel* label = device.label.load(std::memory_order_acquire)) return label;
  const auto known = catalog();
  const auto number = static_cast<unsigned>(known->devices.size() + 1);
  const auto entry =
      known->devices.try_emplace(&device, trace::DeviceLabel{number, device.names.device}).first;
  return device.label = &entry->second;
}

const trace::DeviceLabel* first_device_of(cl_context context) {
  const auto query = driver().clGetContextInfo;
  std::size_t size = 0;
  if (query(context, CL_CONTEXT_DEVICES, 0, nullptr, &size) != CL_SUCCESS) return nullptr;
  std::vector<cl_device_id> devices(size / sizeof(cl_device_id));
  if (devices.empty() ||
      query(context, CL_CONTEXT_DEVICES, size, devices.data(), nullptr) != CL_SUCCESS) {
    return nullptr;
  }
  return label_of(device_for(devices.front()));
}

bool identify_repeat(cl_kernel kernel, trace::Command& command) {
  const Repeat& repeat = repeat_for(kernel);
  const auto& [name, device, local] = repeat.shape;
  const bool same = repeat.kernel == kernel && device == command.device && local == command.local &&
                    repeat.releases == release_count.load(std::memory_order_relaxed);
  if (same) command.kernel = name;
  return same;
}

void identify_launch(cl_kernel kernel, bool accepted, trace::Command& command) {
  const std::uint64_t releases = release_count.load(std::memory_order_relaxed);
  const std::string name = text_of(driver().clGetKernelInfo, kernel, CL_KERNEL_FUNCTION_NAME);
  auto* program = info_of<cl_program>(driver().clGetKernelInfo, kernel, CL_KERNEL_PROGRAM);
  const auto known = catalog();
  command.kernel = *known->kernel_names.insert(name).first;
  if (!accepted) return;
  const LaunchShape shape{command.kernel, command.device, command.local};
  command.first_launch = known->launched[program].insert(shape).second;
  repeat_for(kernel) = {kernel, releases, shape};
}

void forget_launches_of(cl_program program) { catalog()->launched.erase(program); }

void note_kernel_release() { release_count.fetch_add(1, std::memory_order_relaxed); }

trace::Arrows arrows_for(cl_event event, std::span<const cl_event> wait_list) {
  trace::Arrows arrows;
  if (event == nullptr && wait_list.empty()) return arrows;
  const auto anchors = per_process<Guarded<Anchors>>().lock();
  for (cl_event listed : wait_list) {
    for (const auto* table : {&anchors->newer, &anchors->older}) {
      const auto found = table->find(listed);
      if (found == table->end()) continue;
      arrows.waits_for.push_back(found->second);
      break;
    }
  }
  if (event == nullptr) return arrows;
  if (anchors->newer.size() >= kAnchorsInGeneration) {
    anchors->older = std::exchange(anchors->newer, {});
  }
  anchors->newer[event] = arrows.own = std::make_shared<trace::Anchor>();
  return arrows;
}

}  // namespace clpulse::layer::reports
