#include "report/launches.hpp"

#include <deque>
#include <map>
#include <set>
#include <tuple>

#include "core/model.hpp"

namespace clpulse::report {
namespace {

struct Catalog {
  std::deque<LabelledDevice> devices;
  std::set<std::string> texts;
  std::map<cl_program, std::set<std::tuple<const DeviceLabel*, std::string_view, Sizes>>> launched;
};

auto catalog() { return os::per_process<Guarded<Catalog>>().lock(); }

// Spares a thread the driver's queries and the lock, when it repeats a launch.
struct Repeat {
  cl_kernel kernel = nullptr;
  std::uint64_t releases = 0;
  const DeviceLabel* device = nullptr;
  Sizes local{};
  std::string_view name;
};

std::atomic<std::uint64_t> kernel_releases = 0;

Repeat& repeat_of(cl_kernel kernel) {
  thread_local std::array<Repeat, 31> repeats;
  return repeats[std::hash<cl_kernel>()(kernel) % repeats.size()];
}

}  // namespace

const LabelledDevice& label_of(core::Device& device) {
  if (device.label.load(std::memory_order_acquire) == nullptr) {
    const auto unified =
        info_of<cl_bool>(core::cl().clGetDeviceInfo, device.handle, CL_DEVICE_HOST_UNIFIED_MEMORY);
    const auto known = catalog();
    if (device.label == nullptr) {
      DeviceLabel label{static_cast<unsigned>(known->devices.size() + 1), device.name};
      known->devices.emplace_back().label = std::move(label);
      known->devices.back().shares_host_memory = unified != CL_FALSE;
      device.label = &known->devices.back();
    }
  }
  return *static_cast<const LabelledDevice*>(device.label.load(std::memory_order_acquire));
}

Nanoseconds note_busy(core::Device& device, Nanoseconds until) {
  std::atomic<Nanoseconds>& busy_until = label_of(device).busy_until;
  const Nanoseconds before = busy_until.load(std::memory_order_relaxed);
  busy_until.store(std::max(before, until), std::memory_order_relaxed);
  return before;
}

Sizes sizes_of(cl_uint dimensions, const std::size_t* given) {
  if (given == nullptr || dimensions == 0 || dimensions > std::tuple_size_v<Sizes>) return {};
  return {given[0], dimensions > 1 ? given[1] : 0, dimensions > 2 ? given[2] : 0};
}

std::string_view lasting_text(std::string text) {
  return *catalog()->texts.insert(std::move(text)).first;
}

std::string_view name_if_repeated(cl_kernel kernel, const DeviceLabel* device, const Sizes& local) {
  const Repeat& repeat = repeat_of(kernel);
  const bool repeats = repeat.kernel == kernel && repeat.device == device &&
                       repeat.releases == kernel_releases.load(std::memory_order_relaxed) &&
                       same(repeat.local, local);
  return repeats ? repeat.name : std::string_view();
}

void identify_launch(Command& command, cl_kernel kernel, bool accepted) {
  if (kernel == nullptr) return;
  command.kernel = name_if_repeated(kernel, command.device, command.local);
  if (!command.kernel.empty()) return;
  const std::uint64_t releases = kernel_releases.load(std::memory_order_relaxed);
  const auto query = core::cl().clGetKernelInfo;
  std::string name = text_of(query, kernel, CL_KERNEL_FUNCTION_NAME);
  auto* program = info_of<cl_program>(query, kernel, CL_KERNEL_PROGRAM);
  const auto known = catalog();
  command.kernel = *known->texts.insert(std::move(name)).first;
  if (!accepted) return;
  repeat_of(kernel) = {kernel, releases, command.device, command.local, command.kernel};
  command.first_launch =
      known->launched[program].emplace(command.device, command.kernel, command.local).second;
}

void forget_launches_of(cl_program program) { catalog()->launched.erase(program); }

void note_kernel_release() { kernel_releases.fetch_add(1, std::memory_order_relaxed); }

}  // namespace clpulse::report
