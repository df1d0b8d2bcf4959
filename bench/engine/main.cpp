// clpulse-bench: the speed of the engine and the reports beside their peers, as a Markdown table.

#include <fmt/format.h>

#include <deque>
#include <filesystem>
#include <fstream>
#include <functional>
#include <thread>

#include "doctor/rig.hpp"
#include "engine/chart.hpp"
#include "engine/table.hpp"
#include "statistics.hpp"

namespace clpulse::bench {
namespace {

namespace fs = std::filesystem;

Words operator+(Words first, const Words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Words clpulse(const Words& arguments) {
  return Words{fs::read_symlink("/proc/self/exe").replace_filename("clpulse")} + arguments +
         Words{"--"};
}

Words layer() { return clpulse({"run"}); }
Words on_demand() { return clpulse({"simulate", "on-demand"}); }

class Groups {
 public:
  Groups() {
    if (mkdtemp(folder_.data()) == nullptr) throw std::runtime_error("cannot create " + folder_);
  }
  Groups(const Groups&) = delete;
  Groups& operator=(const Groups&) = delete;
  ~Groups() {
    std::error_code ignored;
    fs::remove_all(folder_, ignored);
  }

  std::string cliloader;
  std::string baseline_clpulse;
  std::vector<Point> points;

  void streams() {
    for (const bool callbacks : {false, true}) {
      for (const bool one_core : {true, false}) {
        const Schedule schedule{
            .processes = 30, .turns = 10, .warm_up = true, .one_core = one_core};
        Contender bare{{}, {"stream", callbacks ? "callbacks" : "none"}};
        Contender ours{layer(), bare.workload};
        race({&bare, &ours}, schedule);
        print_ratio(
            fmt::format("Tiny kernels, {}, {}", callbacks ? "a callback each" : "no callbacks",
                        one_core ? "one core" : "all cores"),
            ours, bare, schedule, 1.05);
      }
    }
  }

  void round_trips() {
    const Schedule schedule{.processes = 160, .turns = 10, .warm_up = true};
    Contender bare{{}, {"round-trips"}};
    Contender ours{layer(), bare.workload};
    Contender lazy{on_demand() + layer(), bare.workload};
    race({&bare, &ours, &lazy}, schedule);
    print_ratio("Round trip", ours, bare, schedule, 1.25, Ratio::of_means);
    print_ratio("Round trip, on demand", lazy, bare, schedule, 1.5, Ratio::of_means);

    const Schedule shorter{.processes = 10, .turns = 10, .warm_up = true};
    Contender bare_spinning{{}, {"round-trips", "spinning"}};
    Contender ours_spinning{layer(), bare_spinning.workload};
    race({&bare_spinning, &ours_spinning}, shorter);
    print_ratio("Round trip, to a waiter that spins", ours_spinning, bare_spinning, shorter, {},
                Ratio::of_means);
  }

  void steady(const std::string& label, const Words& length_and_count, double cpu_target) {
    const Schedule schedule{.processes = 25};
    Contender native{{}, Words{"delays", "callbacks"} + length_and_count};
    Contender baseline{on_demand(), Words{"delays", "baseline"} + length_and_count};
    Contender ours{on_demand() + layer(), native.workload};
    race({&native, &baseline, &ours}, schedule);
    print_ratio("On demand, " + label + ": delay", ours, baseline, schedule, 0.5);
    print_ratio("On demand, " + label + ": process CPU", ours, baseline, schedule, cpu_target,
                Ratio::paired, "cpu");
    for (const auto& [name, one] :
         {std::pair{"POCL", &native}, {"baseline", &baseline}, {"clpulse", &ours}}) {
      points.push_back({name + (", " + label), median(one->figures["cpu"]),
                        median(one->figures["cost"]), one == &ours});
    }
  }

  void unpredictable() {
    for (const char* pattern : {"random", "alternating"}) {
      Contender ours{on_demand() + layer(), {"delays", "callbacks", pattern, "400"}};
      Contender baseline{on_demand(), {"delays", "baseline", pattern, "400"}};
      race({&baseline, &ours}, {.processes = 3});
      print_for(ours, [&](const Contender& one) {
        return Row{.work = fmt::format("On demand, {} lengths: p99 of delay ÷ allowance", pattern),
                   .ours = shown(one, "cost"),
                   .peer = shown(baseline, "cost"),
                   .result = median(one.figures.at("share")),
                   .target = 1};
      });
    }
  }

  void idling() {
    const Schedule schedule{.processes = 5};
    for (const bool lazy : {false, true}) {
      const std::string where = lazy ? ", on demand" : "";
      Contender ours{lazy ? on_demand() + layer() : layer(), {"idling"}};
      race({&ours}, schedule);
      print_cpu("10,000 callbacks behind a user event" + where, ours, nullptr, schedule, 0.1);
      print_for(ours, [&](const Contender& one) {
        return Row{.work = "Wake-ups with nothing pending" + where,
                   .result = quantile(one.figures.at("wakeups"), 1),
                   .target = 0};
      });
    }
  }

  void sleeping() {
    const Schedule schedule{.processes = 60};
    const Words spin_wait = clpulse({"simulate", "spin-wait"});
    for (const auto& [where, driver] : {std::pair{"", spin_wait},
                                        {", on demand", on_demand() + spin_wait},
                                        {", `intel-gpu`", clpulse({"simulate", "intel-gpu"})}}) {
      Contender spinning{driver, {"finishes"}};
      Contender ours{driver + clpulse({"run", "--wait", "sleep"}), {"finishes"}};
      race({&spinning, &ours}, schedule);
      const std::string work = fmt::format("`--wait sleep`, 20 ms{}: ", where);
      print_cpu(work + "CPU", ours, &spinning, schedule, 3);
      print_ratio(work + "wall time", ours, spinning, schedule, 1.02);
    }
  }

  void beignet() {
    const Words driver = clpulse({"simulate", "beignet"});
    stream_on(driver, "none", "Tiny kernels, `beignet`", 1.3);
    std::vector<std::jthread> load;
    while (load.size() < 6) {
      load.emplace_back([](const std::stop_token& stop) {
        while (!stop.stop_requested()) continue;
      });
    }
    stream_on(driver, "none", "Tiny kernels, `beignet`, beside six busy threads", 2);
  }

  void gpu_models() {
    for (const std::string model : {"intel-gpu", "amd-gpu", "mesa"}) {
      Contender bare{clpulse({"simulate", model}), {"followed"}};
      Contender ours{bare.launcher + layer(), bare.workload};
      race({&bare, &ours}, {.processes = 5, .turns = 2});
      print_for(ours, [&](const Contender& one) {
        return Row{.work = "Added delay of a callback, `" + model + "`",
                   .ours = shown(one, "cost"),
                   .peer = shown(bare, "cost"),
                   .result = median(one.figures.at("cost")) - median(bare.figures["cost"]),
                   .unit = " µs",
                   .target = 200};
      });
    }
  }

  // The first device of whichever driver the environment selects.
  void driver() {
    const std::vector<cl_device_id> devices = doctor::all_devices();
    if (devices.empty()) throw std::runtime_error("no OpenCL device");
    auto* platform = info_of<cl_platform_id>(clGetDeviceInfo, devices[0], CL_DEVICE_PLATFORM);
    std::string name = text_of(clGetPlatformInfo, platform, CL_PLATFORM_NAME);
    if (text_of(clGetDeviceInfo, devices[0], CL_DEVICE_NAME).starts_with("basic"))
      name = "POCL basic";
    const bool serialized = name == "POCL basic" || name == "Oclgrind" || name == "Clover";
    const double target = serialized ? 2 : 1.1;
    stream_on({}, "none", "Tiny kernels, no callbacks, " + name, target);
    stream_on({}, "callbacks", "Tiny kernels, a callback each, " + name, target);
  }

  void growth() {
    const auto compare = [&](const std::string& work, const Words& larger, const Words& smaller,
                             const Schedule& schedule) {
      const Words backlog{"backlog", "callbacks"};
      Contender ours{layer(), backlog + larger};
      Contender ours_small{layer(), backlog + smaller};
      Contender bare{{}, ours.workload};
      Contender bare_small{{}, ours_small.workload};
      race({&ours, &ours_small, &bare, &bare_small}, schedule);
      print_ratio(work, ours, ours_small, schedule, 1.5);
      print_ratio("The same for POCL's own callbacks", bare, bare_small, schedule, {});
    };
    compare("1,000,000 pending, against 1,000", {"1000000", "1", "1000000"},
            {"1000", "1", "300000"},
            {.processes = 5, .turns = 2, .warm_up = true, .one_core = true});
    compare("100 queues, against 1", {"10000", "100", "10000"}, {"10000", "1", "10000"},
            {.processes = 10, .turns = 10, .warm_up = true, .one_core = true});
  }

  void unrelated() {
    const Schedule schedule{.processes = 5, .turns = 2};
    for (const auto& [kind, work] : {std::pair{"user-events", "A user event"},
                                     {"destructors", "A destructor"},
                                     {"queues", "A user event, beside other queues"}}) {
      Contender many{layer(), {"unrelated", kind, "10000"}};
      Contender few{layer(), {"unrelated", kind, "1000"}};
      race({&many, &few}, schedule);
      print_ratio(work + std::string(": 10,000 pending elsewhere, against 1,000"), many, few,
                  schedule, 1.5);
    }
  }

  void memory() {
    Contender ours{layer(), {"backlog", "callbacks", "1000000", "1", "1"}};
    Contender bare{{}, {"backlog", "none", "1000000", "1", "1"}};
    Contender endurance{layer(), {"endurance"}};
    race({&ours, &bare, &endurance}, {});
    print_for(ours, [&](const Contender& one) {
      const double with = one.figures.at("bytes").at(0);
      const double without = bare.figures["bytes"].at(0);
      return Row{.work = "Bytes for each pending callback",
                 .ours = fmt::format("{:.0f}", with),
                 .peer = fmt::format("{:.0f}", without),
                 .result = with - without,
                 .target = 128};
    });
    print_growth("Heap growth from 100,000 to 1,000,000 commands", endurance);
  }

  void checks() {
    const auto checked = [](const Words& workload) {
      return Contender{clpulse({"check"}), workload, "no findings"};
    };
    const Schedule schedule{.processes = 10, .turns = 4, .warm_up = true};
    for (const auto& [work, workload, target] :
         {std::tuple{"tiny kernels", Words{"stream", "none"}, 3.0},
          {"a pipeline of 16 MB buffers on two queues", {"pipeline"}, 1.5}}) {
      Contender bare{{}, workload};
      Contender ours = checked(workload);
      race({&bare, &ours}, schedule);
      print_ratio(std::string("`check`: ") + work, ours, bare, schedule, target);
    }
    for (const auto& [work, more, fewer] :
         {std::tuple{"queues", Words{"spread", "1000", "1000"}, Words{"spread", "10", "1000"}},
          {"buffers", {"spread", "10", "1000"}, {"spread", "10", "10"}}}) {
      Contender many = checked(more);
      Contender few = checked(fewer);
      Contender bare_many{{}, more};
      Contender bare_few{{}, fewer};
      const Schedule alone{.processes = 5, .turns = 4, .warm_up = true, .one_core = true};
      race({&many, &few, &bare_many, &bare_few}, alone);
      print_ratio(fmt::format("`check`: 1,000 {}, against 10", work), many, few, alone, 1.5);
      print_ratio("The same for bare POCL", bare_many, bare_few, alone, {});
    }
    Contender crossing = checked({"crossing"});
    race({&crossing}, {.processes = 9});
    print_growth("`check`: heap growth from 100,000 to 1,000,000 commands", crossing);
  }

  void reports() {
    setenv("CLI_DumpDir", folder_.c_str(), 1);  // Or cliloader writes to the home folder.
    for (const std::string burst : {"1", "100", "1000"}) reports_in_bursts_of(burst);
  }

 private:
  void race(const std::vector<Contender*>& contenders, const Schedule& schedule) const {
    bench::race(contenders, schedule, folder_, baseline_clpulse);
  }

  void stream_on(const Words& driver, const std::string& callbacks, const std::string& work,
                 double target) const {
    const Schedule schedule{.processes = 10, .turns = 5, .warm_up = true};
    Contender bare{driver, {"stream", callbacks}};
    Contender ours{driver + layer(), bare.workload};
    race({&bare, &ours}, schedule);
    print_ratio(work, ours, bare, schedule, target);
  }

  static void print_cpu(const std::string& work, const Contender& ours, const Contender* peer,
                        const Schedule& schedule, double target) {
    print_for(ours, [&](const Contender& one) {
      return Row{.work = work,
                 .ours = shown(one, "cpu"),
                 .peer = peer != nullptr ? shown(*peer, "cpu") : "",
                 .result = median(one.figures.at("cpu")),
                 .unit = "%",
                 .target = target};
    });
    print_against_baseline(ours, schedule, Ratio::paired, "cpu");
  }

  static void print_growth(const std::string& work, const Contender& ours) {
    print_for(ours, [&](const Contender& one) {
      return Row{
          .work = work, .result = median(one.figures.at("growth")), .unit = " kB", .target = 100};
    });
  }

  void reports_in_bursts_of(const std::string& burst) {
    struct Entry {
      std::string name;
      Contender contender;
      std::optional<double> target;
    };
    const Words work{"reported", burst};
    std::deque<Entry> entries{
        {"bare again", {{}, work}},
        {"timed by hand", {{}, work + Words{"by-hand"}}},
        {"`--summary`", {clpulse({"run", "--summary"}), work, "count"}, 1.3},
        {"`--csv`", {clpulse({"run", "--csv", folder_ + "/rows.csv"}), work}},
        {"`--trace`", {clpulse({"run", "--trace", folder_ + "/trace.json"}), work}, 1.45}};
    if (!cliloader.empty()) {
      entries.push_back({"`cliloader -d`", {{cliloader, "-d"}, work, "count"}});
      entries.push_back({"`cliloader -cdt`", {{cliloader, "-cdt"}, work, "CLIntercept"}});
    }
    Contender bare{{}, work};
    std::vector<Contender*> all{&bare};
    for (Entry& entry : entries) all.push_back(&entry.contender);
    const Schedule schedule{.processes = 20, .turns = 10, .warm_up = true, .one_core = true};
    race(all, schedule);
    for (const auto& [name, contender, target] : entries) {
      print_ratio(fmt::format("Bursts of {}: {}", burst, name), contender, bare, schedule, target);
    }
  }

  std::string folder_ = fs::temp_directory_path() / "clpulse-bench-XXXXXX";
};

void measure(const Words& arguments) {
  Groups groups;
  const std::vector<std::pair<std::string, std::function<void()>>> by_name{
      {"streams", [&] { groups.streams(); }},
      {"round-trips", [&] { groups.round_trips(); }},
      {"1ms", [&] { groups.steady("1 ms", {"1000", "600"}, 0.7); }},
      {"20ms", [&] { groups.steady("20 ms", {"20000", "100"}, 0.2); }},
      {"unpredictable", [&] { groups.unpredictable(); }},
      {"idling", [&] { groups.idling(); }},
      {"sleeping", [&] { groups.sleeping(); }},
      {"beignet", [&] { groups.beignet(); }},
      {"gpu-models", [&] { groups.gpu_models(); }},
      {"driver", [&] { groups.driver(); }},
      {"growth", [&] { groups.growth(); }},
      {"unrelated", [&] { groups.unrelated(); }},
      {"memory", [&] { groups.memory(); }},
      {"checks", [&] { groups.checks(); }},
      {"reports", [&] { groups.reports(); }}};
  std::string usage =
      "usage: clpulse-bench [--chart FILE.svg] [--cliloader PATH] [--baseline CLPULSE] [GROUP...]\n"
      "The groups are";
  for (const auto& group : by_name) usage += " " + group.first;

  std::string chart;
  const std::map<std::string, std::string*> options{{"--chart", &chart},
                                                    {"--cliloader", &groups.cliloader},
                                                    {"--baseline", &groups.baseline_clpulse}};
  Words chosen;
  for (auto word = arguments.begin(); word != arguments.end(); ++word) {
    if (options.contains(*word) && word + 1 != arguments.end()) {
      std::string& value = *options.at(*word);
      value = *++word;
    } else if (std::ranges::any_of(by_name,
                                   [&](const auto& group) { return group.first == *word; })) {
      chosen.push_back(*word);
    } else {
      throw std::runtime_error(usage);
    }
  }
  print_header();
  for (const auto& [name, run] : by_name) {
    if (chosen.empty() ? name != "driver" : std::ranges::count(chosen, name) != 0) run();
  }
  if (chart.empty()) return;
  if (groups.points.empty()) throw std::runtime_error("the chart needs the group 1ms or 20ms");
  if (!(std::ofstream(chart) << draw_chart(groups.points) << std::flush)) {
    throw std::runtime_error("cannot write " + chart);
  }
}

}  // namespace
}  // namespace clpulse::bench

int main(int argc, char** argv) try {
  if (argc > 2 && std::string_view(argv[1]) == "--workload") {
    clpulse::bench::take_turns({argv + 2, argv + argc});
  } else {
    clpulse::bench::measure({argv + 1, argv + argc});
  }
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
