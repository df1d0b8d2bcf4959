// `clpulse tune`. The hidden tests are the programs that it runs.

#include <csignal>
#include <fstream>
#include <iostream>
#include <map>
#include <sstream>

#include "cache/device.hpp"
#include "clpulse/tuner.hpp"
#include "os/variables.hpp"
#include "support/commands.hpp"

namespace clpulse::test {
namespace {

// What a candidate does is the start of its name.
void act_as(const std::string& name, const cl::Device& device, cl_command_queue queue) {
  std::ofstream(text_variable("RUNS"), std::ios::app)
      << name + ' ' + std::to_string(getpid()) + '\n';
  if (name.starts_with("hup")) kill(0, SIGHUP);
  if (name.starts_with("kill")) raise(SIGKILL);
  if (name.starts_with("exit")) _exit(3);
  if (name.starts_with("throw")) throw std::runtime_error("thrown");
  if (name.starts_with("interrupt")) {
    std::signal(SIGTERM, SIG_DFL);  // Catch2's handler is not safe to run.
    kill(0, SIGTERM);
  }
  while (name.starts_with("hang") || name.starts_with("interrupt")) pause();
  if (!name.starts_with("nest")) return;
  Candidates inner("inner");
  for (const char* each : {"kill", "good"})
    inner.add(each, "1", [&, each](cl_command_queue on) { act_as(each, device, on); });
  Tuner(device).tune(queue, inner, {}, {});
}

TEST_CASE("tunes the candidates in CANDIDATES", "[.][subject]") {
  const cl::CommandQueue queue{cl::Context(CL_DEVICE_TYPE_DEFAULT)};
  const cl::Device device = queue.getInfo<CL_QUEUE_DEVICE>();
  Candidates job("job");
  std::istringstream names(text_variable("CANDIDATES"));
  const std::string version = switch_variable("NEW_CODE") ? std::to_string(getpid()) : "1";
  for (std::string name; names >> name;)
    job.add(name, version, [&, name](cl_command_queue on) { act_as(name, device, on); });
  const Tuning tuning =
      Tuner(device, {.retune = switch_variable("RETUNE")}).tune(queue, job, {4}, {});
  std::cout << "winner " << tuning << '\n' << tuning.table() << std::flush;
  CHECK(tuning.winner().failure.empty());
  if (switch_variable("DIE_AFTER")) raise(SIGKILL);
}

TEST_CASE("tunes a space with bad kernels", "[.][subject]") {
  const cl::Context context(CL_DEVICE_TYPE_DEFAULT);
  const cl::CommandQueue queue(context);
  std::vector<cl_int> start{0, 0};
  const std::vector<cl_int> expected{7, 0};
  const cl::Buffer buffer(queue, start.begin(), start.end(), false);
  const TunableKernel kernel(R"(kernel void k(global volatile int* x) {
      while (V == 1 && x[1] == 0) {}
      if (V == 2) *(global volatile int*)(ulong)x[1] = 1;
      x[0] = V == 4 ? 7 : 8;
    })",
                             "k", Space().define("V", {1, 2, 3, 4}));
  const TunableKernel::Setup setup = [&](cl_kernel made, const Configuration&) {
    cl::Kernel(made, true).setArg(0, buffer);
    return Launch{.global = 1, .local = 1};
  };
  const Tuning tuning = Tuner(queue.getInfo<CL_QUEUE_DEVICE>())
                            .tune(queue, kernel, {}, setup, Outputs().expect(buffer, expected));
  std::cout << "winner " << tuning << '\n' << tuning.table();
  CHECK(tuning.winner().name == "V=4");
}

struct Supervised : ScratchStore {
  std::string self = std::filesystem::read_symlink("/proc/self/exe");
  Words program{self, "tunes the candidates in CANDIDATES"};

  static Words tune(const Words& options = {}) {
    return Words{kClpulse, "tune"} + options + Words{"--"};
  }
  Words with(const std::string& candidates) const {
    return {"CANDIDATES=" + candidates, "RUNS=" + folder / "runs"};
  }
  /// The processes that ran each candidate, since the last call.
  std::map<std::string, std::set<int>> runs() const {
    std::map<std::string, std::set<int>> processes;
    std::istringstream lines(read_file(folder / "runs"));
    for (std::string name; lines >> name;)
      processes[name].insert(*std::istream_iterator<int>(lines));
    write_file(folder / "runs", "");
    return processes;
  }
};

TEST_CASE_METHOD(Supervised, "an endless, a crashing and a wrong kernel do not stop a tuning",
                 "[.][kernels]") {
  expect_run(tune({"--trial-seconds", "15"}) + Words{self, "tunes a space with bad kernels"}, 0,
             {"clpulse: tuning k: V=1 did not end within 15 s",
              "clpulse: tuning k: V=2 crashed the program (Segmentation fault)",
              "V=3: wrong result", "winner V=4"});
}

TEST_CASE_METHOD(Supervised, "each bad configuration is named and run once", "[command]") {
  Words settings = with("hang kill exit good");
  Words script;
  SECTION("in a script that goes on, tuning afresh") {
    script = {"sh", "-c", R"(read line; "$@" || exec sleep 600)", "sh"};
    settings.emplace_back("RETUNE=1");
  }
  SECTION("with no store") {
    settings = with("kill exit good") + Words{"CLPULSE_CACHE_DIR=" + self};
  }
  const Captured outcome =
      expect_run(tune({"--trial-seconds", "5"}) + script + program, 0,
                 {"job at 4: exit ended the program", "winner good"}, settings);
  if (!script.empty()) CHECK(contains(outcome.err, "job at 4: hang did not end within 5 s"));
  for (const auto& [name, processes] : runs()) CHECK(processes.size() == 1);
}

TEST_CASE_METHOD(Supervised, "a crash in a nested tuning is not the outer candidate's",
                 "[command]") {
  expect_run(tune() + program, 0,
             {"tuning inner: kill crashed the program (Killed)", "winner nest"}, with("nest"));
}

TEST_CASE_METHOD(Supervised, "what happens outside a trial is passed on", "[command]") {
  const Captured died =
      expect_run(tune() + program, 128 + SIGKILL, {}, with("good") + Words{"DIE_AFTER=1"});
  CHECK(occurrences(died.out, "winner") == 1);
  CHECK(died.err.empty());
  expect_run(tune() + Words{"sh", "-c", "exit 7"}, 7);
  expect_run(tune() + Words{"no-such-program"}, 127, {"command not found"});
  expect_run(tune() + program, 0, {"tuned nothing"}, with("good"));
  const Captured interrupted = run(tune() + program, with("interrupt"));
  CHECK(interrupted.status == 128 + SIGTERM);
  CHECK_FALSE(contains(interrupted.err, "starting again"));
}

TEST_CASE_METHOD(Supervised, "a hang-up under nohup stops no restart", "[command]") {
  expect_run(Words{"nohup"} + tune() + program, 0, {"winner hup"}, with("hup kill"));
}

TEST_CASE_METHOD(Supervised, "a part whose configurations all crash runs one that works",
                 "[command]") {
  expect_run(tune({"--part", "2/3"}) + program, 0, {"winner good", "a stand-in"},
             with("kill exit good"));
}

TEST_CASE_METHOD(Supervised, "restarts that make no progress end", "[command]") {
  expect_run(tune() + program, 1, {"giving up: 10 starts in a row"},
             with("good kill") + Words{"NEW_CODE=1"});
  CHECK(runs().at("kill").size() == 11);
}

TEST_CASE("a process's part comes from its place in the job", "[command]") {
  const auto [variables, part] = GENERATE(table<Words, std::string>(
      {{Words(), "1/1"},
       {{"OMPI_COMM_WORLD_RANK=2", "OMPI_COMM_WORLD_SIZE=4", "SLURM_PROCID=0",
         "SLURM_STEP_NUM_TASKS=2"},
        "3/4"},
       {{"PMI_RANK=1", "PMI_SIZE=2"}, "2/2"},
       {{"SLURM_PROCID=0", "SLURM_NTASKS=8"}, "1/1"},
       {{"SLURM_PROCID=1", "SLURM_STEP_NUM_TASKS=2", "SLURM_ARRAY_TASK_ID=7",
         "SLURM_ARRAY_TASK_MIN=1", "SLURM_ARRAY_TASK_MAX=7", "SLURM_ARRAY_TASK_STEP=3",
         "SLURM_ARRAY_TASK_COUNT=3"},
        "6/6"},
       {{"SLURM_ARRAY_TASK_ID=9", "SLURM_ARRAY_TASK_MAX=9", "SLURM_ARRAY_TASK_COUNT=3"},
        "even steps. Give --part"},
       {{"PMIX_RANK=1"}, "number of ranks"}}));
  const Captured outcome = run({kClpulse, "tune", "printenv", "CLPULSE_TUNE_PART"}, variables);
  CAPTURE(variables, outcome.out, outcome.err);
  CHECK(contains(outcome.out + outcome.err, part));
}

TEST_CASE("clpulse tune refuses bad values", "[command]") {
  const Words option =
      GENERATE(Words{"--part", "0/2"}, Words{"--part", "3/2"}, Words{"--part", "1"},
               Words{"--part", "1/2x"}, Words{"--trial-seconds", "0"});
  expect_run(Words{kClpulse, "tune"} + option + Words{"true"}, 2, {"'" + option[1] + "' is not"});
}

TEST_CASE_METHOD(Supervised, "Open MPI's ranks share a space, and one final settles the winner",
                 "[.][mpi]") {
  const Words settings = with("a b c kill e f g h throw j k l");
  const bool shared_store = GENERATE(true, false);
  const char* own_store = R"(export CLPULSE_CACHE_DIR=$CLPULSE_CACHE_DIR/$OMPI_COMM_WORLD_RANK
                             "$@" && "$1" cache export $CLPULSE_CACHE_DIR.json)";
  expect_run(on_ranks(4) + Words{"sh", "-c", shared_store ? R"("$@")" : own_store, "sh"} + tune() +
                 program,
             0, {"kill crashed", "the leader of part"}, settings);
  if (!shared_store) {
    const auto before = runs();
    CHECK(before.size() == 12);
    CHECK(before.at("kill").size() == 1);
    expect_run({kClpulse, "cache", "import", folder / "0.json", folder / "1.json",
                folder / "2.json", folder / "3.json"},
               0, {"imported 4 of 4"});
    CHECK(store.contents().winners.empty());
    expect_run(program, 0, {}, settings);
    CHECK(runs().size() == 4);
  }
  const store::Tuning tuning = store.all_tunings().at(0);
  CHECK(tuning.trials.size() == 12);
  CHECK(std::ranges::count(tuning.parts, tuning.winner.value().configuration,
                           &store::FinishedPart::leader) == 1);
}

}  // namespace
}  // namespace clpulse::test
