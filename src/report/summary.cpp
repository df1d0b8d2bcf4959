#include "report/summary.hpp"

#include <algorithm>

namespace clpulse::report {

void Summary::add(const Command& command, const ProcessLabel* process) {
  if (command.status < 0) ++failures_[command.status];
  if (command.is_marker()) return;
  tallies_.add(command);
  if (!command.timed()) return;
  if (!command.range.empty()) {
    RangeTotal& range = ranges_[command.range];
    ++range.commands;
    range.phases[static_cast<std::size_t>(command.phase)] += command.duration();
  }

  const auto [place, is_new] = processes_.try_emplace(process);
  ProcessUse& use = place->second;
  const Nanoseconds began = command.ready.enqueued != 0
                                ? std::min(command.ready.enqueued, command.started)
                                : command.started;
  use.first = is_new ? began : std::min(use.first, began);
  use.last = std::max(use.last, command.ended);
  if (command.host_thread != 0) return;
  habits_.add(command, process);
  auto device = use.devices.find(command.device);
  if (device == use.devices.end())
    device = use.devices.emplace(command.device, DeviceUse{.all = IdleTime(&building_)}).first;
  device->second.all.add_busy(command);
  (command.phase == Phase::compute ? device->second.computing : device->second.transferring)
      .add_busy(command.started, command.ended);
}

void Summary::add_repeats(Command launch, std::span<const CommandTimes> repeats) {
  if (repeats.empty()) return;
  DeviceUse& device = processes_[nullptr].devices[launch.device];
  const auto between = repeats.first(repeats.size() - 1);
  Nanoseconds total = 0;
  for (const CommandTimes& times : between) {
    times.copy_to(launch);
    tallies_.add(launch);
    device.all.add_busy(launch);
    device.computing.add_busy(launch.started, launch.ended);
    total += launch.duration();
  }
  habits_.launches += between.size();
  if (!launch.range.empty()) {
    RangeTotal& range = ranges_[launch.range];
    range.commands += between.size();
    range.phases[static_cast<std::size_t>(launch.phase)] += total;
  }
  repeats.back().copy_to(launch);
  add(launch);
}

void Summary::add(const HostSpan& span) {
  const Nanoseconds length = span.ended - span.started;
  if (span.activity == Activity::callback) {
    host_.callbacks += length;
    ++host_.callback_count;
  } else if (span.activity == Activity::range) {
    ranges_[span.name].on_host += length;
    ++ranges_[span.name].count;
  } else if (span.activity == Activity::build) {
    building_.add_busy(span.started, span.ended);
    host_.builds += length;
    if (span.repeated) ++host_.repeated_build_count;
    if (span.from_source)
      (span.repeated ? host_.repeated_builds : host_.first_source_builds) += length;
    if (span.status < 0) ++failures_[span.status];
    BuildTotal& build = builds_[span.kernels];
    build.total += length;
    if (span.repeated) ++build.repeated;
    if (span.name != "clGetProgramInfo") ++build.count;
  }
}

void Summary::compact() {
  for (auto& [process, use] : processes_) {
    for (auto& [label, device] : use.devices) {
      for (IdleTime* time : {&device.all, &device.computing, &device.transferring}) time->compact();
    }
  }
}

std::vector<std::pair<const ProcessLabel*, DeviceTotals>> Summary::processes() const {
  std::vector<std::pair<const ProcessLabel*, DeviceTotals>> all;
  for (const auto& [process, use] : processes_) {
    DeviceTotals totals{.span = use.last - use.first};
    for (const auto& [label, device] : use.devices) {
      totals.busy += device.all.busy();
      totals.computing += device.computing.busy();
      totals.transferring += device.transferring.busy();
      totals.idle += device.all.causes();
    }
    all.emplace_back(process, totals);
  }
  return all;
}

Totals Summary::totals() const {
  Totals totals = host_;
  for (const SummaryRow& row : rows()) {
    totals.phases[static_cast<std::size_t>(row.phase)] += row.total;
    totals.compile_waits += row.compile_wait;
  }
  for (const auto& [process, own] : processes()) {
    totals.span += own.span;
    totals.busy += own.busy;
    totals.computing += own.computing;
    totals.transferring += own.transferring;
    totals.idle += own.idle;
  }
  return totals;
}

std::map<std::string_view, RangeTotal> Summary::ranges() const {
  std::map<std::string_view, RangeTotal> inclusive = ranges_;
  for (const auto& [name, own] : ranges_) {
    for (std::size_t end = name.find(kRangeSeparator); end != std::string_view::npos;
         end = name.find(kRangeSeparator, end + 1)) {
      RangeTotal& outer = inclusive[name.substr(0, end)];
      outer.commands += own.commands;
      for (std::size_t i = 0; i < own.phases.size(); ++i) outer.phases[i] += own.phases[i];
    }
  }
  return inclusive;
}

}  // namespace clpulse::report
