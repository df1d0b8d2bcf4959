#include "workarounds/faults.hpp"
#include "support/catch.hpp"

TEST_CASE("workarounds are chosen by name and version") {
  using clpulse::workarounds::faults_of;
  using enum clpulse::workarounds::Fault;
  const std::string pocl = "Portable Computing Language";
  CHECK(faults_of({"Intel Gen OCL Driver", "OpenCL 1.2 beignet 1.1.2", ""}).has(not_thread_safe));
  CHECK_FALSE(
      faults_of({"Intel Gen OCL Driver", "OpenCL 2.0 beignet 1.3", ""}).has(not_thread_safe));
  CHECK(faults_of({pocl, "OpenCL 3.0 PoCL 7.2  Linux", "cpu-haswell"}).has(fragile_failures));
  CHECK(faults_of({pocl, "OpenCL 3.0 PoCL 7.1", "cpu-minimal-haswell"}).has(fragile_failures));
  CHECK(faults_of({pocl, "OpenCL 2.0 pocl 1.8", "pthread"}).has(fragile_failures));
  CHECK_FALSE(faults_of({pocl, "OpenCL 3.0 PoCL 10.0", "cpu-haswell"}).has(fragile_failures));
  CHECK(faults_of({pocl, "OpenCL 3.0 PoCL 3.1", "basic-haswell"}).has(runs_inside_enqueue));
  CHECK(faults_of({pocl, "OpenCL 3.0 PoCL 8.0", "cpu-minimal-haswell"}).has(runs_inside_enqueue));
  const std::string built_with_remote = "OpenCL 3.0 PoCL 6.0  Linux, REMOTE";
  const auto remote = faults_of(
      {pocl, built_with_remote, "cpu-haswell", "6.0", "OpenCL 3.0 PoCL HSTR: pocl-remote: cpu"});
  CHECK((remote.has(writes_to_old_frames) && remote.has(fragile_failures)));
  CHECK_FALSE(
      faults_of({pocl, built_with_remote, "cpu-haswell", "6.0", "OpenCL 3.0 PoCL HSTR: cpu"})
          .has(writes_to_old_frames));
  CHECK(faults_of({"rusticl", "OpenCL 3.0", "llvmpipe", "22.3.6"}).has(waits_end_early));
  CHECK_FALSE(faults_of({"rusticl", "OpenCL 3.0", "llvmpipe", "26.1.2"}).has(waits_end_early));
  CHECK(faults_of({"rusticl", "OpenCL 3.0", "llvmpipe", "26.1.2"}).has(destroys_early));
  CHECK(faults_of({"Intel(R) OpenCL Graphics", "OpenCL 3.0", "Arc"}).has(callbacks_spin));
  CHECK_FALSE(faults_of({"Intel(R) OpenCL", "OpenCL 3.0 LINUX", "Xeon"}).has(callbacks_spin));
  CHECK(faults_of({"Intel(R) OpenCL", "OpenCL 3.0", "Xeon"}).has(deadlocks_on_last_reference));
  CHECK(faults_of({"AMD Accelerated Parallel Processing", "", "gfx90a"}).has(batches_until_asked));
  CHECK_FALSE(faults_of({"NVIDIA CUDA", "OpenCL 3.0 CUDA", "H100"}).has(runs_inside_enqueue));
}
