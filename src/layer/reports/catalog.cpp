#include "layer/reports/catalog.hpp"

#include <map>
#include <set>
#include <unordered_map>

namespace clpulse::layer::reports {
namespace {

constexpr std::size_t kAnchorsInGeneration = 4096;

struct Catalog {
  std::map<const Device*, report::DeviceLabel> devices;
  std::set<Launch> launches;
  std::map<cl_program, std::set<std::pair<const Device*, const Launch*>>> launched;
};

auto catalog() { return per_process<Guarded<Catalog>>().lock(); }

// Spares a thread the driver's queries and the lock, when it repeats a launch.
struct Repeat {
  cl_kernel kernel = nullptr;
  std::uint64_t releases = 0;
  const Device* device = nullptr;
  const Launch* launch = nullptr;
};

std::atomic<std::uint64_t> release_count = 0;

Repeat& repeat_for(cl_kernel kernel) {
  thread_local std::array<Repeat, 13> repeats;
  return repeats[std::hash<cl_kernel>()(kernel) % repeats.size()];
}

struct Anchors {
  std::unordered_map<cl_event, std::shared_ptr<report::Anchor>> newer;
  std::unordered_map<cl_event, std::shared_ptr<report::Anchor>> older;
};

}  // namespace

void label(Device& device) {
  if (device.label.load(std::memory_order_acquire) != nullptr) return;
  const auto known = catalog();
  const auto number = static_cast<unsigned>(known->devices.size() + 1);
  const auto entry =
      known->devices.try_emplace(&device, report::DeviceLabel{number, device.names.device}).first;
  device.label = &entry->second;
}

Device* first_device_of(cl_context context) {
  const auto query = driver().clGetContextInfo;
  std::size_t size = 0;
  if (query(context, CL_CONTEXT_DEVICES, 0, nullptr, &size) != CL_SUCCESS) return nullptr;
  std::vector<cl_device_id> devices(size / sizeof(cl_device_id));
  if (devices.empty() ||
      query(context, CL_CONTEXT_DEVICES, size, devices.data(), nullptr) != CL_SUCCESS) {
    return nullptr;
  }
  Device& device = device_for(devices.front());
  label(device);
  return &device;
}

const Launch* repeated_launch(cl_kernel kernel, const Device* device, const report::Sizes& local) {
  const Repeat& repeat = repeat_for(kernel);
  const bool same = repeat.kernel == kernel && repeat.device == device &&
                    repeat.releases == release_count.load(std::memory_order_relaxed) &&
                    report::same(repeat.launch->local, local);
  return same ? repeat.launch : nullptr;
}

const Launch* identify_launch(cl_kernel kernel, const report::Sizes& local) {
  Launch launch{.local = local};
  if (kernel != nullptr) {
    launch.kernel = text_of(driver().clGetKernelInfo, kernel, CL_KERNEL_FUNCTION_NAME);
  }
  return &*catalog()->launches.insert(std::move(launch)).first;
}

bool note_launch(cl_kernel kernel, const Device* device, const Launch* launch) {
  repeat_for(kernel) = {kernel, release_count.load(std::memory_order_relaxed), device, launch};
  auto* program = info_of<cl_program>(driver().clGetKernelInfo, kernel, CL_KERNEL_PROGRAM);
  return catalog()->launched[program].emplace(device, launch).second;
}

void forget_launches_of(cl_program program) { catalog()->launched.erase(program); }

void note_kernel_release() { release_count.fetch_add(1, std::memory_order_relaxed); }

report::Arrows arrows_for(cl_event event, std::span<const cl_event> wait_list) {
  report::Arrows arrows;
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
  anchors->newer[event] = arrows.own = std::make_shared<report::Anchor>();
  return arrows;
}

}  // namespace clpulse::layer::reports
