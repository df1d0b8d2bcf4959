// --hang-after and --check.

#include "layer/commands.hpp"

using namespace clpulse::test;

namespace {

const Words kEndIfHung = layered({"--hang-after", "1", "--check"});

}  // namespace

TEST_CASE("a hang is followed to its root, and --check ends the program", "[layer]") {
  expect_run(
      simulated("stuck") + kEndIfHung + subject("stuck-kernel"), 1,
      {"hang: kernel 'blur' on queue 1 has been pending for", "in state running",
       "cause: the device has not ended kernel 'blur' on queue 1", "ending the hung program"});
  expect_run(kEndIfHung + subject("unset-gate"), 1,
             {"hang: copy_buffer on queue 1", "in state queued", "waits for a user event",
              "cause: a user event that was never set"});
  expect_run(simulated("stuck") + kEndIfHung + subject("failed-dependency"), 1,
             {"cause: a failed dependency: a user event ended with status -42"});
}

TEST_CASE("--hang-after reports once, and the program runs on", "[layer]") {
  const auto outcome = expect_run(layered({"--hang-after", "0.1"}) + subject("dawdler"), 0);
  CAPTURE(outcome.err);
  CHECK(occurrences(outcome.err, "hang: copy_buffer on queue 1") == 1);
  CHECK(occurrences(outcome.err, "hang: a callback of copy_buffer on queue 1") == 1);
}

TEST_CASE("leaked events are counted by their command", "[layer]") {
  const Words said{"3 events of kernel 'count' never", "1 event of copy_buffer never",
                   "1 event of marker never"};
  expect_run(layered({"--hang-after", "300"}) + subject("leaks"), 0, said);
  expect_run(layered({"--check"}) + subject("leaks"), 1, said);
  expect_run(subject("leaks"), 1, said, {"OPENCL_LAYERS=" + kLayer, "CLPULSE_CHECK=1"});
}

TEST_CASE("--check lists what the program relied on, wherever it runs", "[layer]") {
  const Words checked = simulated(GENERATE("pocl", "needs-flush")) + layered({"--check"});
  expect_run(checked + subject("no-flush"), 1,
             {"a callback waited on copy_buffer in queue 1, which the program had not flushed"});
  expect_run(checked + subject("no-cross-queue-flush"), 1,
             {"a command waited on copy_buffer in queue 1, which the program had not flushed"});
  expect_run(checked + subject("blocks-in-callback"), 1, {"clFinish blocked inside a callback"});
  expect_silence(checked + subject("correct"));
}

TEST_CASE("the documented CTest recipe passes a correct program and fails a faulty one",
          "[layer]") {
  const std::string page = read_file(CLPULSE_SOURCE_DIR "/docs/checking.md");
  const std::size_t begin = page.find("```cmake\n");
  REQUIRE(begin != std::string::npos);
  const std::string recipe = page.substr(begin + 9, page.find("```\n", begin + 9) - begin - 9);
  const ScratchFolder project;
  write_file(project / "clpulseConfig.cmake",
             "add_executable(clpulse::cli IMPORTED)\nset_property(TARGET clpulse::cli PROPERTY "
             "IMPORTED_LOCATION " +
                 kClpulse + ")\n");
  write_file(
      project / "CMakeLists.txt",
      "cmake_minimum_required(VERSION 3.22)\nproject(user NONE)\nadd_executable(my_test IMPORTED)\n"
      "set_property(TARGET my_test PROPERTY IMPORTED_LOCATION " +
          project / "my_test" + ")\n" + recipe);
  write_file(project / "my_test", "#!/bin/sh\nexec " + kSubject + " $SUBJECT\n");
  std::filesystem::permissions(project / "my_test", std::filesystem::perms::owner_all);
  expect_run({"cmake", "-S", project.path(), "-B", project / "build", "-GNinja",
              "-Dclpulse_DIR=" + project.path().string()},
             0);
  const Words ctest{"ctest", "--test-dir", project / "build", "--output-on-failure"};
  expect_run(ctest, 0, {"100% tests passed"}, {"SUBJECT=correct"});
  expect_run(ctest + Words{"-R", "check"}, 8, {"had not flushed"},
             {"SUBJECT=no-cross-queue-flush"});
}
