// A Tuner that must not benchmark, and winners that were found elsewhere.

#include "cache/program_key.hpp"
#include "support/commands.hpp"
#include "throws.hpp"
#include "tuner_rig.hpp"

namespace clpulse::test {
namespace {

struct LookUp : TunerRig {
  Candidates job =
      Candidates("job").add("wrong", "1", writing({0, 0})).add("right", "1", writing(bumped));
  Outputs checked = Outputs().expect(buffer, bumped);

  Tuner production(const std::filesystem::path& defaults = {}) const {
    return Tuner(device, {.look_up_only = true, .defaults = defaults});
  }
  /// Makes the stored winners those of another machine.
  void change_stored(const std::function<void(store::Subject&)>& change) const {
    std::vector<store::Tuning> tunings = store.all_tunings();
    for (store::Tuning& tuning : tunings) change(tuning.subject);
    store.clear();
    store.merge(tunings);
  }
};

TEST_CASE_METHOD(LookUp, "a look-up gives the winner, the nearest or the default, and runs nothing",
                 "[opencl]") {
  const auto look_up = [&](std::size_t size) {
    launches = 0;
    const Tuning found = production().tune(queue, job, {size}, checked);
    CHECK(launches + found.benchmarked() == 0);
    return std::pair(found.winner().name, found.match());
  };
  CHECK(look_up(8) == std::pair<std::string, Match>("wrong", Match::fallback));
  CHECK(store.contents().trials == 0);
  tuner.tune(queue, job, {8}, checked);
  CHECK(look_up(8) == std::pair<std::string, Match>("right", Match::exact));
  CHECK(look_up(9) == std::pair<std::string, Match>("right", Match::other_shape));
  SECTION("another driver") {
    change_stored(
        [](store::Subject& subject) { subject.key = store::digest(subject.driver = "0.9"); });
  }
  SECTION("more compute units") {
    change_stored([](store::Subject& subject) { ++subject.compute_units; });
  }
  CHECK(look_up(8) == std::pair<std::string, Match>("right", Match::same_shape));
  CHECK(Tuner(device).tune(queue, job, {8}, checked).benchmarked() == 2);
}

TEST_CASE_METHOD(LookUp, "a look-up does not wait for the queue", "[opencl]") {
  cl::UserEvent held(context);
  const std::vector<cl::Event> waits{held};
  queue.enqueueBarrierWithWaitList(&waits);
  CHECK(production().tune(queue, job, {}, checked).match() == Match::fallback);
  held.setStatus(CL_COMPLETE);
}

TEST_CASE_METHOD(LookUp, "a work-group size serves another global size only if it divides it",
                 "[opencl]") {
  const cl::Kernel kernel = built();
  tuner.tune(queue, kernel, {2}, {buffer});
  std::vector<store::Tuning> tunings = store.all_tunings();
  tunings.at(0).winner.value().configuration = "local_x=2";
  store.clear();
  store.merge(tunings);
  const Tuner served = production();
  CHECK(served.tune(queue, kernel, {6}, {buffer}, {3}).local() == Range(2));
  CHECK(served.tune(queue, kernel, {9}, {buffer}, {3}).local() == Range(3));
  CHECK(served.tune(queue, kernel, {9}, {buffer}).local() == Range());
  CHECK(contains(refusal([&] { served.tune(queue, kernel, {9}, {buffer}, {4}); }),
                 "size 4 does not divide"));
}

TEST_CASE_METHOD(LookUp, "a configuration serves another shape only if it can be launched",
                 "[opencl]") {
  std::size_t size = 2;
  const TunableKernel::Setup setup = [&](cl_kernel made, const Configuration& choice) {
    if (size == 4 && choice["local_x"] == 2) throw std::domain_error("not for this size");
    cl::Kernel(made, true).setArg(0, buffer);
    return Launch{.global = size};
  };
  tuner.tune(queue, {bump_source, "bump", Space().work_group({2})}, {size}, setup, {buffer});
  const TunableKernel wider(bump_source, "bump",
                            Space().work_group({2, 1}).default_to("local_x=1"));
  const auto look_up = [&](std::size_t items) {
    return production().tune(queue, wider, {size = items}, setup, {buffer});
  };
  CHECK(look_up(6).origin() == "the winner at shape 2");
  CHECK(look_up(3).winner().name == "local_x=1");
  CHECK(look_up(4).match() == Match::fallback);
  CHECK(production().run(queue, wider, {size = 2}, setup, {buffer}).match() == Match::same_shape);
  CHECK(contents() == bumped);
}

TEST_CASE_METHOD(LookUp, "shipped defaults serve behind the user's store, which they leave alone",
                 "[opencl]") {
  const std::string file = folder / "defaults.json";
  tuner.tune(queue, job, {8}, checked);
  export_tunings(file);
  store.clear();
  const Tuning shipped = Tuner(device, {.defaults = file}).tune(queue, job, {8}, checked);
  CHECK(shipped.benchmarked() == 0);
  CHECK(shipped.winner().name == "right");
  CHECK(production(file).tune(queue, job, {9}, {}).match() == Match::other_shape);
  CHECK(store.all_tunings().empty());

  const Numbers zeros{0, 0};
  Tuner(device, {.retune = true, .defaults = file})
      .tune(queue, job, {8}, Outputs().expect(buffer, zeros));
  CHECK(production(file).tune(queue, job, {8}, {}).winner().name == "wrong");
  CHECK(production(file).tune(queue, job, {9}, {}).winner().name == "wrong");
  CHECK(contains(refusal([&] { production(folder / "missing.json"); }), "missing.json"));
}

TEST_CASE_METHOD(LookUp, "a winner under the key of clpulse 0.1 is exact until it is tuned afresh",
                 "[opencl]") {
  using store::KeyBuilder;
  store::Key key = KeyBuilder().add("candidates").add("job").key();
  for (const char* name : {"wrong", "right"}) key = KeyBuilder().add(key).add(name).add("1").key();
  key = KeyBuilder().add(key).add("8x2").add(runtime::device_key(device())).key();
  store.put_winner(key, {"job", "8x2", "a device", "right", 1e6});
  CHECK(production().tune(queue, job, {8, 2}, {}).match() == Match::exact);
  CHECK(tuner.tune(queue, job, {8, 2}, {}).winner().time_ms == 1.0);
  CHECK(production().tune(queue, job, {8, 3}, {}).match() == Match::other_shape);
  CHECK(launches == 0);
  CHECK(Tuner(device, {.retune = true}).tune(queue, job, {8, 2}, {buffer}).benchmarked() == 2);
  CHECK(store.contents().winners.size() == 1);
}

}  // namespace
}  // namespace clpulse::test
