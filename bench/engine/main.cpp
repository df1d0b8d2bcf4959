// clpulse-bench [--chart FILE] [GROUP...]: the engine's speed beside its peers, as a Markdown
// table.
//
// Each figure comes from several processes, run in turn with those it is compared to, so that the
// machine's moods fall on all alike.

#include <fmt/format.h>

#include <filesystem>
#include <fstream>
#include <functional>
#include <numeric>
#include <sstream>

#include "common/child.hpp"
#include "engine/chart.hpp"
#include "engine/workloads.hpp"

namespace clpulse::bench {
namespace {

using Words = std::vector<std::string>;

std::string digits(double value) {
  return value < 100 ? fmt::format("{:.3g}", value) : fmt::format("{:.0f}", value);
}

// The figures of each run of one command.
struct Series {
  Words command;
  std::map<std::string, std::vector<double>> runs;

  double median(const std::string& name) const { return quantile(runs.at(name), 0.5); }
  double mean(const std::string& name) const {
    return std::accumulate(runs.at(name).begin(), runs.at(name).end(), 0.0) /
           static_cast<double>(runs.at(name).size());
  }
  /// `centre`, with the 20th and 80th percentiles of the runs, and for a time the median p99.
  std::string shown(const std::string& name, double centre, const std::string& unit) const {
    const std::string p99 = name == "cost" && runs.contains("p99")
                                ? fmt::format(", p99 {}", digits(median("p99")))
                                : "";
    return fmt::format("{}{} ({}–{}{})", digits(centre), unit, digits(quantile(runs.at(name), 0.2)),
                       digits(quantile(runs.at(name), 0.8)), p99);
  }
  std::string shown(const std::string& name, const std::string& unit) const {
    return shown(name, median(name), unit);
  }
};

enum class Under { nothing, layer, layer_sleeping };

Series series(const std::string& simulated, Under under, const Words& workload) {
  const std::filesystem::path self = std::filesystem::read_symlink("/proc/self/exe");
  const std::string clpulse = self.parent_path() / "clpulse";
  Words command;
  if (!simulated.empty()) command = {clpulse, "simulate", simulated, "--"};
  if (under != Under::nothing)
    command.insert(command.end(),
                   {clpulse, "run", "--wait", under == Under::layer ? "driver" : "sleep", "--"});
  command.insert(command.end(), {self, "--workload"});
  command.insert(command.end(), workload.begin(), workload.end());
  return {command, {}};
}

void interleave(int rounds, std::vector<Series*> all) {
  for (int round = 0; round < rounds; ++round) {
    std::ranges::rotate(all, all.begin() + 1);
    for (Series* one : all) {
      const Captured run = run_captured(one->command, {}, std::chrono::minutes(5));
      if (run.status != 0) throw std::runtime_error("a workload failed: " + run.out + run.err);
      std::istringstream lines(run.out);
      std::string name;
      for (double value = 0; lines >> name >> value;) one->runs[name].push_back(value);
    }
  }
}

void row(const std::string& work, const std::string& ours, const std::string& peer, double result,
         double target, const std::string& unit) {
  fmt::print("| {} | {} | {} | {:.3g}{} | ≤ {}{} | {} |\n", work, ours, peer, result, unit, target,
             unit, result <= target ? "met" : "missed");
  std::fflush(stdout);
}

void ratio_row(const std::string& work, const Series& ours, const Series& peer,
               const std::string& name, double target) {
  const std::string unit = name == "cpu" ? "%" : " µs";
  row(work, ours.shown(name, unit), peer.shown(name, unit), ours.median(name) / peer.median(name),
      target, "×");
}

void streams() {
  for (const bool callbacks : {false, true}) {
    for (const bool pinned : {true, false}) {
      const Words workload{"stream", callbacks ? "callbacks" : "none", pinned ? "pinned" : "free"};
      Series bare = series("", Under::nothing, workload);
      Series ours = series("", Under::layer, workload);
      interleave(11, {&bare, &ours});
      ratio_row(fmt::format("Tiny kernels, {}, {}", callbacks ? "a callback each" : "no callbacks",
                            pinned ? "one core" : "all cores"),
                ours, bare, "cost", 1.05);
    }
  }
}

// Round trips fall into groups by where the threads are placed, so the runs' medians are averaged.
void round_trips() {
  Series bare = series("", Under::nothing, {"round-trips"});
  Series ours = series("", Under::layer, {"round-trips"});
  Series lazy = series("on-demand", Under::layer, {"round-trips"});
  interleave(41, {&bare, &ours, &lazy});
  const auto compare = [&](const std::string& work, const Series& one, double target) {
    row(work, one.shown("cost", one.mean("cost"), " µs"),
        bare.shown("cost", bare.mean("cost"), " µs"), one.mean("cost") / bare.mean("cost"), target,
        "×");
  };
  compare("Round trip", ours, 1.25);
  compare("Round trip, on demand", lazy, 1.5);
}

std::vector<Point> points;

void steady(const std::string& label, const std::string& length, const std::string& count,
            double cpu_target) {
  Series native = series("", Under::nothing, {"delays", "callbacks", length, count});
  Series baseline = series("on-demand", Under::nothing, {"delays", "baseline", length, count});
  Series ours = series("on-demand", Under::layer, {"delays", "callbacks", length, count});
  interleave(3, {&native, &baseline, &ours});
  ratio_row("On demand, " + label + ": delay", ours, baseline, "cost", 0.5);
  ratio_row("On demand, " + label + ": process CPU", ours, baseline, "cpu", cpu_target);
  for (const auto& [name, one] :
       {std::pair{"POCL", &native}, {"baseline", &baseline}, {"clpulse", &ours}}) {
    points.push_back(
        {name + (", " + label), one->median("cpu"), one->median("cost"), one == &ours});
  }
}

void unpredictable() {
  for (const char* pattern : {"random", "alternating"}) {
    Series ours = series("on-demand", Under::layer, {"delays", "callbacks", pattern, "400"});
    Series baseline = series("on-demand", Under::nothing, {"delays", "baseline", pattern, "400"});
    interleave(3, {&baseline, &ours});
    row(fmt::format("On demand, {} lengths: p99 of delay ÷ allowance", pattern),
        ours.shown("cost", " µs"), baseline.shown("cost", " µs"), ours.median("share"), 1, "");
  }
}

void idling() {
  for (const std::string simulated : {"", "on-demand"}) {
    const std::string where = simulated.empty() ? "" : ", on demand";
    Series ours = series(simulated, Under::layer, {"idling"});
    interleave(3, {&ours});
    row("10,000 callbacks behind a user event" + where, ours.shown("cpu", "%"), "",
        ours.median("cpu"), 0.1, "%");
    row("Wake-ups with nothing pending" + where, "", "", quantile(ours.runs.at("wakeups"), 1), 0,
        "");
  }
}

void sleeping() {
  Series spinning = series("spin-wait", Under::nothing, {"finishes"});
  Series ours = series("spin-wait", Under::layer_sleeping, {"finishes"});
  interleave(3, {&spinning, &ours});
  row("`--wait sleep`, 20 ms: CPU", ours.shown("cpu", "%"), spinning.shown("cpu", "%"),
      ours.median("cpu"), 3, "%");
  ratio_row("`--wait sleep`, 20 ms: wall time", ours, spinning, "cost", 1.02);
}

void scale() {
  const auto backlog = [](const std::string& size, const std::string& queues) {
    return series("", Under::layer, {"backlog", "callbacks", size, queues, "pinned"});
  };
  Series few = backlog("1000", "1");
  Series many = backlog("1000000", "1");
  Series one_queue = backlog("10000", "1");
  Series many_queues = backlog("10000", "100");
  Series without = series("", Under::nothing, {"backlog", "none", "1000000", "1", "pinned"});
  Series few_without = series("", Under::nothing, {"backlog", "none", "1000", "1", "pinned"});
  interleave(3, {&few, &many, &one_queue, &many_queues, &without, &few_without});
  ratio_row("1,000,000 pending, against 1,000", many, few, "cost", 1.5);
  fmt::print("| The same for bare POCL, with no callbacks | {} | {} | {:.3g}× | | |\n",
             without.shown("cost", " µs"), few_without.shown("cost", " µs"),
             without.median("cost") / few_without.median("cost"));
  ratio_row("100 queues, against 1", many_queues, one_queue, "cost", 1.5);
  row("Bytes for each pending callback", many.shown("bytes", ""), without.shown("bytes", ""),
      many.median("bytes") - without.median("bytes"), 128, "");
  Series endurance = series("", Under::layer, {"endurance"});
  interleave(1, {&endurance});
  row("Heap growth from 100,000 to 1,000,000 commands", "", "", endurance.median("growth"), 100,
      " kB");
}

int measure(Words arguments) {
  const std::vector<std::pair<std::string, std::function<void()>>> groups{
      {"streams", streams},
      {"round-trips", round_trips},
      {"1ms", [] { steady("1 ms", "1000", "600", 0.7); }},
      {"20ms", [] { steady("20 ms", "20000", "100", 0.2); }},
      {"unpredictable", unpredictable},
      {"idling", idling},
      {"sleeping", sleeping},
      {"scale", scale}};
  std::string chart;
  if (arguments.size() >= 2 && arguments[0] == "--chart") {
    chart = arguments[1];
    arguments.erase(arguments.begin(), arguments.begin() + 2);
  }
  std::string usage = "usage: clpulse-bench [--chart FILE.svg] [GROUP...]; the groups are";
  for (const auto& group : groups) usage += " " + group.first;
  for (const std::string& name : arguments) {
    if (std::ranges::none_of(groups, [&](const auto& group) { return group.first == name; }))
      throw std::runtime_error(usage);
  }
  fmt::print("| Work | clpulse | Peer | Result | Target | |\n|---|---|---|---|---|---|\n");
  for (const auto& [name, run] : groups) {
    if (arguments.empty() || std::ranges::count(arguments, name) != 0) run();
  }
  if (!chart.empty() && !(std::ofstream(chart) << draw_chart(points) << std::flush))
    throw std::runtime_error("cannot write " + chart);
  return 0;
}

}  // namespace
}  // namespace clpulse::bench

int main(int argc, char** argv) try {
  if (argc < 3 || std::string_view(argv[1]) != "--workload")
    return clpulse::bench::measure({argv + 1, argv + argc});
  for (const auto& [name, value] : clpulse::bench::run_workload({argv + 2, argv + argc})) {
    std::printf("%s %f\n", name.c_str(), value);
  }
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
