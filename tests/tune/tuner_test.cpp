// The Tuner on a real device. No test here depends on which of two working choices is faster.

#include "clpulse/tuner.hpp"

#include <atomic>
#include <cmath>
#include <future>
#include <thread>

#include "clpulse/queue.hpp"
#include "support/catch.hpp"
#include "support/commands.hpp"
#include "throws.hpp"
#include "tune/device_bench.hpp"
#include "tune/race.hpp"
#include "tuner_rig.hpp"

namespace clpulse::test {
namespace {

TEST_CASE_METHOD(TunerRig, "a work-group size is one call, and the data ends as after one run",
                 "[opencl]") {
  const cl::Kernel kernel = built();
  const Tuning first = tuner.run(queue, kernel, {2}, {buffer});
  CHECK(contents() == bumped);
  CHECK(first.benchmarked() == 3);  // The driver's choice, 1 and 2.
  CHECK(first.trials().back().time_ms > 0.0);
  CHECK(first.csv().starts_with("local_x,time_ms,failure\n"));

  const Tuning again = Tuner(device).run(queue, kernel, cl::NDRange(2), {buffer});
  CHECK(again.benchmarked() == 0);
  CHECK(again.table() == first.table());
  queue.enqueueNDRangeKernel(kernel, cl::NullRange, 2,
                             tuner.tune(queue, kernel, {2}, {buffer}).local());
  CHECK(contents() == Numbers{13, 23});
  CHECK(contains(run({kClpulse, "cache", "list"}).out, first.winner().name));
}

TEST_CASE_METHOD(TunerRig, "a required work-group size is the only one tried", "[opencl]") {
  const cl::Kernel kernel =
      built(std::string("__attribute__((reqd_work_group_size(2, 1, 1))) ") + bump_source);
  const Tuning tuning = tuner.tune(queue, kernel, {2}, {buffer});
  CHECK(tuning.trials().size() == 1);
  CHECK(tuning.local() == Range(2));
  CHECK(contents() == start);
}

TEST_CASE_METHOD(TunerRig, "a change of source, header, options or size tunes afresh", "[opencl]") {
  const std::string source = std::string("#include \"step.h\"\n") + bump_source;
  const std::string options = "-I " + folder.path().string();
  write_file(folder / "step.h", "");
  CHECK(tunes_afresh(kernel_of(cache.build(context, source, options)), Range(1)));
  const Program loaded = cache.build(context, source, options);
  REQUIRE(loaded.cache_hit());
  CHECK_FALSE(tunes_afresh(kernel_of(loaded), Range(1)));
  write_file(folder / "step.h", "// edited");
  CHECK(tunes_afresh(built(source, options.c_str()), Range(1)));

  const cl::Kernel plain = built();
  CHECK(tunes_afresh(plain, Range(1)));
  CHECK(tunes_afresh(plain, Range(2)));
  CHECK_FALSE(tunes_afresh(built(), Range(1)));
  CHECK(tunes_afresh(built(bump_source, "-DUNUSED"), Range(1)));
}

TEST_CASE_METHOD(TunerRig, "another device has winners of its own", "[opencl]") {
  // POCL offers a second device, under another name, only to a process that asks at its start.
  const std::vector<std::string> command{"/proc/self/exe", "tunes one job"};
  CHECK(contains(run(command, {"POCL_DEVICES=pthread"}).out, "benchmarked 1"));
  CHECK(contains(run(command, {"POCL_DEVICES=pthread"}).out, "benchmarked 0"));
  CHECK(contains(run(command, {"POCL_DEVICES=basic"}).out, "benchmarked 1"));
}

TEST_CASE("tunes one job", "[.][opencl]") {
  const cl::CommandQueue queue{cl::Context(CL_DEVICE_TYPE_DEFAULT)};
  const auto job = Candidates("job").add("idle", "1", [](cl_command_queue) {});
  const Tuning tuning = Tuner(queue.getInfo<CL_QUEUE_DEVICE>()).tune(queue, job, {}, {});
  CHECK(tuning.winner().name == "idle");
  std::printf("benchmarked %zu\n", tuning.benchmarked());
}

TEST_CASE_METHOD(TunerRig, "a kernel that its owner has released is let go", "[opencl]") {
  const cl::Program program(context, bump_source);
  program.build("");
  tuner.tune(queue, kernel_of(program), {1}, {buffer});
  const Tuner later(device);
  for (int call = 0; call < 20; ++call) later.tune(queue, kernel_of(program), {1}, {buffer});
  CHECK(program.getInfo<CL_PROGRAM_REFERENCE_COUNT>() <= 3);  // Ours, and a kernel in each Tuner.
}

TEST_CASE_METHOD(TunerRig, "what does not build, launch or compute rightly is skipped",
                 "[opencl]") {
  const std::string source =
      "#if STEP == 2\n#error no such step\n#endif\n"
      "kernel void bump(global int* x) { x[get_global_id(0)] += STEP; }";
  const Space space = Space().define("STEP", {0, 1, 2}).work_group({2, 1 << 20});
  const TunableKernel kernel(source, "bump", space);
  const TunableKernel::Setup setup = [&](cl_kernel made, const Configuration&) {
    cl::Kernel(made, true).setArg(0, buffer);
    return Launch{.global = 2};
  };
  const Tuning tuning = tuner.run(queue, kernel, {2}, setup, Outputs().expect(buffer, bumped));
  CHECK(contents() == bumped);
  REQUIRE(tuning.trials().size() == 6);
  CHECK(tuning.winner().name == "STEP=1 local_x=2");
  CHECK(contains(tuning.trials()[1].failure, "wrong result: element 0"));
  CHECK(contains(tuning.trials()[2].failure, "CL_INVALID_WORK_"));
  CHECK(contains(tuning.trials()[2].failure, "global size 2 and work-group size 1048576"));
  CHECK(contains(tuning.trials()[4].failure, "no such step"));

  CHECK(Tuner(device).run(queue, kernel, {2}, setup, {buffer}).benchmarked() == 0);
  CHECK(contents() == Numbers{12, 22});
  const Tuner::Shape shape{2};
  const Space small = Space().define("STEP", {1}).work_group({2});
  CHECK(tunes_afresh(TunableKernel(source, "bump", small), shape, setup));
  CHECK_FALSE(tunes_afresh(TunableKernel(source, "bump", small), shape, setup));
  CHECK(tunes_afresh(TunableKernel(source + "\n", "bump", small), shape, setup));
  CHECK(tunes_afresh(TunableKernel(source, "bump", small, "-w"), shape, setup));
}

TEST_CASE_METHOD(TunerRig, "a parameter may be a type, and one build log is given once",
                 "[opencl]") {
  const char* source =
      "kernel void bump(global T* x) { x[0] += 1; }\n#ifdef BROKEN\n#error broken\n#endif";
  const Space space = Space().define_text("T", {"int", "int2"});
  const TunableKernel::Setup setup = [&](cl_kernel made, const Configuration&) {
    cl::Kernel(made, true).setArg(0, buffer);
    return Launch{.global = 1};
  };
  const Tuning tuning =
      tuner.tune(queue, {source, "bump", space}, {}, setup, Outputs().expect(buffer, bumped));
  CHECK(tuning.winner().configuration.text("T") == "int2");
  CHECK(tuning.winner().configuration.build_options() == "-DT=int2");
  CHECK(tuning.csv().starts_with("T,time_ms,failure\n\"int2\","));
  CHECK(contains(refusal([&] { tuning.winner().configuration["T"]; }), "use text(\"T\")"));

  const std::string error =
      refusal([&] { tuner.tune(queue, {source, "bump", space, "-DBROKEN"}, {}, setup, {}); });
  CAPTURE(error);
  CHECK(contains(error, "T=int and 1 more: does not build"));
  CHECK(error.ends_with("(CL_BUILD_PROGRAM_FAILURE)"));
}

TEST_CASE_METHOD(TunerRig, "an argument that is set wrongly or not at all is named", "[opencl]") {
  const TunableKernel kernel("kernel void k(global int* x, int n, float f) { x[0] = n * f; }", "k",
                             Space().work_group({1}));
  const auto error_of = [&](const std::function<void(cl::Kernel)>& set) {
    const TunableKernel::Setup setup = [&](cl_kernel made, const Configuration&) {
      set(cl::Kernel(made, true));
      return Launch{.global = 1};
    };
    return refusal([&] { tuner.tune(queue, kernel, {}, setup, {buffer}); });
  };
  const std::string wrong = error_of([&](cl::Kernel made) {
    made.setArg(0, buffer), made.setArg(1, cl_long{1}), made.setArg(2, 1.0F);
  });
  const std::string missing =
      error_of([&](cl::Kernel made) { made.setArg(0, buffer), made.setArg(1, 1); });
  const std::string backwards =
      error_of([&](cl::Kernel made) { made.setArg(2, 1.0F), made.setArg(1, cl_long{1}); });
  CAPTURE(wrong, missing, backwards);
  CHECK(contains(wrong, "argument 1 (int n): clSetKernelArg failed"));
  CHECK(wrong.ends_with("(CL_INVALID_ARG_SIZE)"));
  CHECK(contains(missing, "argument 2 (float f): could not launch"));
  CHECK(contains(backwards, "local_x=1: clSetKernelArg failed (CL_INVALID_ARG_SIZE)"));
}

TEST_CASE_METHOD(TunerRig, "a run's false time is replaced by the host's", "[opencl]") {
  const tune::Work work{.run = [](cl_command_queue on, std::size_t) {
    tune::Reading reading = tune::time_operation(on, [](cl_command_queue own) {
      Queue(own).enqueue_host_function(
          [] { std::this_thread::sleep_for(std::chrono::milliseconds(150)); });
    });
    reading.device_ms = 0;
    return reading;
  }};
  const Outputs none;
  tune::DeviceBench bench(queue(), tune::OutputsData::of(none), work);
  CHECK(tune::race(bench, std::vector<std::size_t>{0}, 1, {}).front().time_ms > 75.0);
}

TEST_CASE_METHOD(TunerRig, "a checking function keeps a wrong candidate from winning", "[opencl]") {
  Candidates job("job");
  job.add("idle", "1", [](cl_command_queue) {});
  job.add("throws", "1", [](cl_command_queue) { throw std::runtime_error("not today"); });
  job.add("right", "1", writing(bumped));
  tuner.tune(queue, job, {}, {buffer});  // An unchecked winner must not serve the next call.
  const auto is_right = [&](cl_command_queue) { return contents() == bumped; };
  const Tuning tuning = tuner.tune(queue, job, {}, Outputs{buffer}.check(is_right));
  CHECK(tuning.winner().name == "right");
  CHECK(tuning.trials()[2].failure == "not today");
  CHECK(contents() == start);

  launches = 0;
  tuner.run(queue, job, {}, {buffer});
  Tuner(device).run(queue, job, {}, {buffer});
  CHECK(launches == 2);
}

TEST_CASE_METHOD(TunerRig, "floats are compared within the tolerance, and NaN is not near",
                 "[opencl]") {
  const std::vector<float> expected{100, INFINITY};
  const auto floats = [&](float a, float b) {
    return writing({std::bit_cast<cl_int>(a), std::bit_cast<cl_int>(b)});
  };
  Candidates job("job");
  job.add("near", "", floats(100.5, INFINITY)).add("far", "", floats(102, INFINITY));
  job.add("nan", "", floats(NAN, INFINITY)).add("finite", "", floats(100, 1e30F));
  const Tuning tuning =
      tuner.tune(queue, job, {}, Outputs().expect(buffer, expected, {.relative = 0.01}));
  CHECK(tuning.winner().name == "near");
  CHECK(tuning.trials()[1].failure == "wrong result: element 0 is 102 and should be 100");

  const std::string error =
      refusal([&] { tuner.tune(queue, job, {}, Outputs().expect(buffer, expected)); });
  CHECK(contains(error, "near: wrong result"));
  CHECK(store.contents().winners.empty());
  CHECK(contents() == start);
}

TEST_CASE_METHOD(TunerRig, "a change of candidates or shape, or a request, tunes afresh",
                 "[opencl]") {
  const auto job = [&](const char* name, const char* version) {
    return Candidates("job").add(name, version, writing(bumped));
  };
  const Tuner::Shape shape{bucket(1000)};
  CHECK(tunes_afresh(job("a", "1"), shape));
  CHECK_FALSE(tunes_afresh(job("a", "1"), Tuner::Shape{bucket(900)}));
  CHECK(tunes_afresh(job("a", "1"), Tuner::Shape{bucket(1100)}));
  CHECK(tunes_afresh(job("a", "2"), shape));
  CHECK(tunes_afresh(job("b", "1"), shape));
  CHECK(tunes_afresh(job("a", "1").add("b", "1", writing(bumped)), shape));
  CHECK(tunes_afresh(job("a", "1").add("b", {built()}, writing(bumped)), shape));
  CHECK(tunes_afresh(job("a", "1").add("b", {built(bump_source, "-DUNUSED")}, writing(bumped)),
                     shape));

  const Tuner anew(device, {.retune = true});
  CHECK(anew.tune(queue, job("a", "1"), shape, {buffer}).benchmarked() == 1);
  CHECK(anew.tune(queue, job("a", "1"), shape, {buffer}).benchmarked() == 0);
}

TEST_CASE_METHOD(TunerRig, "a candidate's time covers all that it enqueues", "[opencl]") {
  const auto job = Candidates("job").add("a", "1", [](cl_command_queue on) {
    for (int part = 0; part < 2; ++part) {
      Queue(on).enqueue_host_function(
          [] { std::this_thread::sleep_for(std::chrono::milliseconds(5)); });
    }
  });
  CHECK(tuner.tune(queue, job, {}, {}).winner().time_ms > 9.0);
}

TEST_CASE_METHOD(TunerRig, "threads that ask for one key tune it once", "[opencl]") {
  const auto job = Candidates("job").add("a", "1", writing(bumped));
  std::atomic<std::size_t> benchmarked = 0;
  {
    std::vector<std::jthread> threads(8);
    for (std::size_t i = 0; i < threads.size(); ++i) {
      threads[i] = std::jthread([&, own = i % 2 == 0 ? tuner : Tuner(device)] {
        benchmarked += own.tune(queue, job, {}, {buffer}).benchmarked();
      });
    }
  }
  CHECK(benchmarked == 1);
}

TEST_CASE_METHOD(TunerRig, "a candidate may tune another problem, but not its own", "[opencl]") {
  const auto inner = Candidates("inner").add("a", "1", writing(bumped));
  Candidates outer("outer");
  outer.add("nested", "1", [&](cl_command_queue on) { tuner.run(on, inner, {}, {buffer}); });
  outer.add("circular", "1", [&](cl_command_queue on) { tuner.run(on, outer, {}, {buffer}); });
  const Tuning tuning = tuner.run(queue, outer, {}, Outputs().expect(buffer, bumped));
  CHECK(contains(tuning.trials()[1].failure, "its own winner"));
  CHECK(contents() == bumped);
}

TEST_CASE_METHOD(TunerRig, "a winner can be run while another thread is in its setup", "[opencl]") {
  const TunableKernel kernel(bump_source, "bump", Space().work_group({2}));
  const TunableKernel::Setup setup = [&](cl_kernel made, const Configuration&) {
    cl::Kernel(made, true).setArg(0, buffer);
    return Launch{.global = 2};
  };
  tuner.run(queue, kernel, {2}, setup, {buffer});
  const cl::Buffer elsewhere(queue, start.begin(), start.end(), false);
  std::future<void> other;
  const TunableKernel::Setup waiting = [&](cl_kernel made, const Configuration&) {
    cl::Kernel(made, true).setArg(0, elsewhere);
    other = std::async(std::launch::async, [&] { tuner.run(queue, kernel, {2}, setup, {buffer}); });
    CHECK(other.wait_for(std::chrono::seconds(30)) == std::future_status::ready);
    return Launch{.global = 2};
  };
  tuner.run(queue, kernel, {2}, waiting, {elsewhere});
  other.get();
  CHECK(contents() == Numbers{12, 22});
}

TEST_CASE_METHOD(TunerRig, "buffers and images are restored when a tuning is stopped", "[opencl]") {
  const cl::Image2D image(context, CL_MEM_COPY_HOST_PTR, {CL_RGBA, CL_UNSIGNED_INT8}, 1, 2, 0,
                          start.data());
  const auto job = Candidates("job").add("a", "1", [&](cl_command_queue on) {
    writing(bumped)(on);
    cl::CommandQueue(on, true).enqueueWriteImage(image, true, {}, {1, 2, 1}, 0, 0, bumped.data());
  });
  const Tuner stopping(device,
                       {.progress = [](const TuneProgress&) { throw std::domain_error(""); }});
  CHECK_THROWS_AS(stopping.run(queue, job, {}, {buffer, image}), std::domain_error);
  CHECK(launches > 0);
  CHECK(contents() == start);
  Numbers pixels(2);
  queue.enqueueReadImage(image, true, {}, {1, 2, 1}, 0, 0, pixels.data());
  CHECK(pixels == start);
}

TEST_CASE_METHOD(TunerRig, "a store that cannot be used does not stop the tuner", "[opencl]") {
  write_file(folder / "file", "");
  const Warnings warnings;
  const Tuner homeless(device, {.cache_folder = folder / "file"});
  const auto job = Candidates("job").add("a", "1", writing(bumped));
  CHECK(homeless.tune(queue, job, {}, Outputs().expect(buffer, bumped)).benchmarked() == 1);
  CHECK(homeless.run(queue, job, {}, {buffer}).benchmarked() == 0);
  CHECK(contents() == bumped);
}

TEST_CASE_METHOD(TunerRig, "bad requests are refused with their cause", "[opencl]") {
  Candidates job("job");
  const Numbers too_long(3);
  CHECK(contains(refusal([&] { Tuner(device, {.max_tries = 0}); }), "max_tries"));
  CHECK(contains(refusal([&] { Tuner(device, {.max_seconds = NAN}); }), "max_seconds"));
  CHECK(contains(refusal([&] { tuner.run(queue, job, {}, {}); }), "no candidates"));
  job.add("a", "1", writing(bumped));
  CHECK(contains(refusal([&] { job.add("a", "2", writing(bumped)); }), "named a already"));
  CHECK(contains(refusal([&] { Outputs().expect(buffer, too_long); }), "has 12 bytes"));
  CHECK(contains(refusal([&] { Outputs().expect(buffer, start, {-1}); }), "tolerance"));
  CHECK(contains(refusal([&] { tuner.run(queue, job, {}, Outputs().expect(buffer, start)); }),
                 "before anything has run"));
  CHECK(contains(refusal([&] { tuner.run(queue, built(), {2, 0}, {}); }), "global size is empty"));
  CHECK(launches == 0);
}

}  // namespace
}  // namespace clpulse::test
