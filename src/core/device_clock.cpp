#include "core/device_clock.hpp"

#include <algorithm>
#include <cmath>

#include "common/enqueue_calls.hpp"

namespace clpulse::core {
namespace {

using namespace std::chrono_literals;

// Two clocks drift apart by less than one part in this many.
constexpr std::int64_t kDriftDivisor = 1000;
constexpr Duration kLeastMisfit = 1ms;

std::int64_t offset_between(cl_ulong reading, Instant time) {
  return static_cast<std::int64_t>(reading) - time.time_since_epoch().count();
}

void change_readings(Timestamps& times, const auto& change) {
  for (cl_ulong* time : {&times.queued, &times.submitted, &times.started, &times.ended}) {
    if (is_reading(*time)) *time = change(*time);
  }
  times.source = TimeSource::repaired;
}

}  // namespace

// The enqueue call bounds the offset on both sides. Some drivers stamp "queued" after that call has
// returned, so the offset rises no faster than a clock can drift.
void DeviceClock::Offset::follow(cl_ulong queued, const Context& context) {
  const auto [earliest, latest] = context.enqueue;
  const Duration lifetime = context.seen - earliest;
  if (!known()) {
    *this = {offset_between(queued, earliest), earliest, lifetime};
    return;
  }
  if (!context.enqueue_seen || earliest < adjusted) return;
  const std::int64_t drift = (earliest - adjusted).count() / kDriftDivisor;
  const std::int64_t fitting =
      std::clamp(value, offset_between(queued, latest), offset_between(queued, earliest));
  *this = {std::min(fitting, value + drift), earliest, std::min(doubt, lifetime)};
}

Duration DeviceClock::Offset::misfit(cl_ulong reading, const Context& context) const {
  const Duration early(value - offset_between(reading, context.enqueue.began));
  const Duration late(offset_between(reading, context.seen) - value);
  const Duration drift = std::chrono::abs(context.seen - adjusted) / kDriftDivisor;
  return std::max(early, late) - doubt - drift;
}

// The longer the time since the first reading, the less the length of an enqueue call matters.
void DeviceClock::Unit::refine(cl_ulong ticks, const Context& context) {
  const Duration over = context.enqueue.began - first_time;
  if (!context.enqueue_seen || ticks <= first_ticks || over < measured_over + measured_over / 4 ||
      context.enqueue.length() > over / 1000) {
    return;
  }
  const double found = static_cast<double>(over.count()) / static_cast<double>(ticks - first_ticks);
  if (std::abs(found / nanoseconds - 1) > 0.05)
    return;  // It was stamped late, or on another clock.
  nanoseconds = found;
  measured_over = over;
}

cl_ulong DeviceClock::Unit::convert(cl_ulong ticks) const {
  const auto since = static_cast<double>(static_cast<std::int64_t>(ticks - first_ticks));
  return first_time.time_since_epoch().count() + std::llround(since * nanoseconds);
}

void DeviceClock::set_unit(double nanoseconds, cl_ulong ticks, Instant time) {
  distrust(Trust::suspect);
  *model_.lock() = {.unit = Unit{nanoseconds, ticks, time}, .main = {0, time}};
  offset_ = 0;
}

void DeviceClock::synchronize(cl_ulong reading, Interval interval) {
  const auto model = model_.lock();
  model->main.follow(reading, {.enqueue = interval, .seen = interval.ended});
  offset_ = model->main.value;
}

bool DeviceClock::is_on_main(Model& model, cl_ulong reading, const Context& context) const {
  auto seen_on_main = model.on_main[context.type % model.on_main.size()];
  if (!model.main.known()) {
    seen_on_main = !is_marker(context.type);  // Any other sets the main clock.
    return true;
  }
  const Duration misfit = model.main.misfit(reading, context);
  if (!context.enqueue_seen)
    return !model.second.known() || misfit <= model.second.misfit(reading, context);
  if (misfit <= kLeastMisfit + Duration(resolution.load(std::memory_order_relaxed))) {
    seen_on_main = true;
    return true;
  }
  if (!seen_on_main || model.second.known()) return false;
  // The clock has jumped, as it may when the machine sleeps.
  if (context.enqueue.began >= model.main.adjusted)
    model.main = {offset_between(reading, context.enqueue.began), context.enqueue.began,
                  context.seen - context.enqueue.began};
  return true;
}

std::optional<Timestamps> DeviceClock::convert(const std::optional<Timestamps>& raw,
                                               const Context& context) {
  if (!raw) return raw;
  Timestamps times = *raw;
  const bool marker = is_marker(context.type);
  const bool has_queued = marker ? is_reading(times.queued) : ticks(times);
  const auto model = model_.lock();
  if (std::optional<Unit>& unit = model->unit) {
    if (has_queued && !marker) unit->refine(times.queued, context);
    change_readings(times, [&](cl_ulong time) { return unit->convert(time); });
  }
  if (!has_queued) {
    const bool strays = marker && is_reading(times.ended) && context.enqueue_seen &&
                        model->main.known() &&
                        model->main.misfit(times.ended, context) > kLeastMisfit;
    return strays ? std::nullopt : std::optional(times);
  }
  if (is_on_main(*model, times.queued, context)) {
    if (!marker) model->main.follow(times.queued, context);
    offset_.store(model->main.value, std::memory_order_relaxed);
    return times;
  }
  if (context.enqueue_seen && model->second.misfit(times.queued, context) > kLeastMisfit)
    model->second = {};
  model->second.follow(times.queued, context);
  const std::int64_t shift = model->main.value - model->second.value;
  change_readings(times, [&](cl_ulong time) { return time + shift; });
  return times;
}

}  // namespace clpulse::core
