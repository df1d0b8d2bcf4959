#include "tune/resolver.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "cache/program_key.hpp"
#include "cache/tuning_file.hpp"
#include "runtime/info.hpp"
#include "tune/contest.hpp"
#include "tune/nearest.hpp"
#include "tune/watched_bench.hpp"

namespace clpulse::tune {
namespace {

store::Store store_for(const TuneOptions& options) {
  store::Settings settings = store::Settings::from_environment(options.cache_folder);
  if (options.look_up_only) settings.patience = std::chrono::seconds(1);
  return store::Store(settings);
}

template <typename Call>
auto as_library_call(Call call) try {
  return call();
} catch (const std::runtime_error& error) {
  throw Error(CL_INVALID_VALUE, error.what());
}

}  // namespace

TunerSetting::TunerSetting(cl_device_id its_device, TuneOptions its_options)
    : device(its_device),
      options(std::move(its_options)),
      store(store_for(options)),
      part(SupervisorLink::part()) {
  if (options.max_tries == 0) throw Error(CL_INVALID_VALUE, "max_tries must be 1 or more");
  if (options.max_seconds && !(*options.max_seconds > 0)) {
    throw Error(CL_INVALID_VALUE,
                fmt::format("max_seconds must be above 0, not {}", *options.max_seconds));
  }
  if (options.retune && options.look_up_only)
    throw Error(CL_INVALID_VALUE, "retune needs benchmarks, which look_up_only forbids");
  runtime::info<cl_device_type>(clGetDeviceInfo, device, CL_DEVICE_TYPE);
  if (!options.defaults.empty() && !options.retune)
    shipped = as_library_call([&] { return store::read_tuning_file(options.defaults); });
}

Resolver::Resolver(const TunerSetting& setting, const Problem& problem, cl_command_queue queue,
                   std::span<const std::size_t> shape, const OutputsData& outputs)
    : setting_(setting),
      problem_(problem),
      queue_(queue),
      outputs_(outputs),
      subject_{.compute_units = runtime::info<cl_uint>(clGetDeviceInfo, setting.device,
                                                       CL_DEVICE_MAX_COMPUTE_UNITS),
               .code = problem.code,
               .name = problem.name,
               .shape = fmt::format("{}", fmt::join(shape, "x")),
               .device = runtime::info_text(clGetDeviceInfo, setting.device, CL_DEVICE_NAME),
               .driver = runtime::info_text(clGetDeviceInfo, setting.device, CL_DRIVER_VERSION)} {
  id_ = store::KeyBuilder()
            .add(problem.key ? *problem.key : problem.code + problem.points->key())
            .add(subject_.shape)
            .add(runtime::device_key(setting.device))
            .key();
  if (problem.key) subject_.key = id_;
}

Journal Resolver::read_journal() const {
  return {setting_.store, subject_, *problem_.points,
          setting_.options.look_up_only ? std::nullopt : std::optional(outputs_.checks),
          setting_.shipped};
}

std::optional<Resolution> Resolver::without_benchmark() const {
  if (setting_.options.retune) return std::nullopt;
  const Journal journal = read_journal();
  if (!setting_.options.look_up_only) {
    if (needs_contest(journal, setting_.part)) return std::nullopt;
    journal.describe_old_winner();
  }
  return conclude(journal);
}

Resolution Resolver::with_benchmark(bool afresh) const {
  const std::string label = subject_.name + (subject_.shape.empty() ? "" : " at " + subject_.shape);
  const SupervisorLink supervisor(id_, label);
  // Or each restart would discard what the one before it found.
  if (afresh && !supervisor.seconds_spent()) read_journal().forget(setting_.part);
  Journal journal = read_journal();
  std::size_t benchmarked = 0;
  if (needs_contest(journal, setting_.part)) {
    DeviceBench device(queue_, outputs_, problem_.work);
    journal.open();
    for (const Outcome& failure : supervisor.failures()) {
      if (failure.point < problem_.points->grid().size()) journal.record_tentatively(failure);
    }
    WatchedBench bench(device, journal, supervisor, label);
    benchmarked =
        hold({problem_.name, problem_.baseline, setting_.options, setting_.part}, bench, journal);
  }
  Resolution resolution = conclude(journal);
  resolution.benchmarked = benchmarked;
  return resolution;
}

Resolution Resolver::conclude(const Journal& journal) const {
  if (const auto winner = journal.winner()) return choose(*winner, journal, {});
  if (setting_.options.look_up_only) return substitute(journal);
  const store::Part part = setting_.part;
  const auto leader = journal.leader_of(part);
  if (!leader) {
    return choose(journal.ranking().at(0).point, journal,
                  {.match = Match::fallback,
                   .origin = fmt::format("a stand-in, since nothing in part {} of {} works",
                                         part.number, part.count)});
  }
  return choose(*leader, journal,
                {.match = Match::part_leader,
                 .origin = fmt::format("the leader of part {} of {}", part.number, part.count)});
}

Resolution Resolver::substitute(const Journal& journal) const {
  constexpr int most_examined = 4;  // Each may cost a build.
  const Points& points = *problem_.points;
  std::vector<store::Tuning> known;
  if (problem_.key) {
    known = setting_.store.find_winners(subject_.code, subject_.device);
    known.insert(known.end(), setting_.shipped.begin(), setting_.shipped.end());
  }
  int examined = 0;
  for (const auto& [configuration, match, origin] : nearest_winners(subject_, known)) {
    const std::optional<std::size_t> point = points.find(configuration);
    if (!point || journal.has_failed(*point)) continue;
    if (++examined > most_examined) break;
    if (problem_.is_valid(queue_, *point))
      return choose(*point, journal, {.match = match, .origin = origin});
  }
  std::size_t point = problem_.default_point();
  std::string origin = "the default, since no stored winner suits";
  for (std::size_t next = 0; journal.has_failed(point) && next < points.grid().size(); ++next) {
    point = next;
    origin = "the first that has not failed, as the default has";
  }
  return choose(point, journal, {.match = Match::fallback, .origin = origin});
}

Resolution Resolver::choose(std::size_t point, const Journal& journal, Record record) const {
  const Points& points = *problem_.points;
  record.parameter_names = points.parameter_names();
  record.trials.push_back({points.name(point), points.configuration(point)});
  for (const auto& [other, time_ms, failure] : journal.ranking()) {
    (other == point ? record.trials.front() : record.trials.emplace_back()) = {
        points.name(other), points.configuration(other), time_ms, failure};
  }
  return {std::move(record), point};
}

}  // namespace clpulse::tune

namespace clpulse {

std::size_t export_tunings(const std::filesystem::path& file,
                           const std::filesystem::path& cache_folder) {
  const store::Store store(store::Settings::from_environment(cache_folder));
  return tune::as_library_call([&] { return store::export_tunings(store, file); });
}

std::size_t import_tunings(const std::vector<std::filesystem::path>& files,
                           const std::filesystem::path& cache_folder) {
  const store::Store store(store::Settings::from_environment(cache_folder));
  return tune::as_library_call([&] { return store::import_tunings(store, files).added; });
}

}  // namespace clpulse
