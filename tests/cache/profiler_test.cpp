#include "clpulse/profiler.hpp"

#include <thread>

#include "device.hpp"
#include "support/catch.hpp"

namespace clpulse::test {
namespace {

constexpr const char* adding_source = R"(
kernel void add(global int* numbers, int amount, local int* scratch) {
  scratch[get_local_id(0)] = amount;
  numbers[get_global_id(0)] += scratch[get_local_id(0)];
})";

struct Adding : ScratchDevice {
  static constexpr std::size_t count = 1 << 16;
  static constexpr std::size_t bytes = count * sizeof(int);

  // Uploads ones, adds `amount` and then 100, and downloads the sums.
  Profiler& describe(Profiler& profiler, int amount = 10, const Range& local = 16) {
    return profiler.upload(buffer, ones.data(), bytes)
        .launch(kernel, count, local, {buffer, amount, cl::Local(256)})
        .launch(kernel, cl::NDRange(count), local, {buffer(), 100, KernelArgument::local(256)})
        .download(buffer, sums.data(), bytes);
  }

  Program program = cache.build(context, adding_source);
  cl::Kernel kernel{program, "add"};
  cl::Buffer buffer{context, CL_MEM_READ_WRITE, bytes};
  Queue queue{context, device};
  std::vector<int> ones = std::vector<int>(count, 1);
  std::vector<int> sums = std::vector<int>(count);
};

std::int64_t nanoseconds_since(std::chrono::steady_clock::time_point start) {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now() - start).count();
}

}  // namespace

TEST_CASE_METHOD(Adding, "A span's profile has XLA's meanings", "[opencl][profiler]") {
  const auto options = GENERATE(QueueOptions{}, QueueOptions{.profiling = false},
                                QueueOptions{.out_of_order = true});
  Profiler profiler(Queue(context, device, options), program);
  const auto start = std::chrono::steady_clock::now();
  const auto [profile, upload_ns, source] = describe(profiler).run();
  CHECK(upload_ns + profile.compute_and_transfer_time_ns < nanoseconds_since(start));
  CHECK(std::ranges::count(sums, 111) == count);

  CHECK(!profile.compilation_cache_hit);
  CHECK(profile.compile_time_ms == std::llround(std::ceil(program.compile_time_ms())));
  CHECK(profile.executable_size_in_bytes == store.contents().programs.at(0).size);
  CHECK(!profile.profile_cache_hit);
  CHECK(upload_ns > 0);
  CHECK(profile.compute_time_ns > 0);
  CHECK(profile.compute_and_transfer_time_ns > profile.compute_time_ns);
  CHECK(profile.compute_cycle_count ==
        profile.compute_time_ns * device.getInfo<CL_DEVICE_MAX_CLOCK_FREQUENCY>() / 1000);
  CHECK(source == TimeSource::driver);
}

TEST_CASE_METHOD(Adding, "Bad timestamps give possible times, and say so", "[.bad-timestamps]") {
  for (int round = 0; round < 20; ++round) {
    Profiler profiler(Queue(context, device));
    const auto start = std::chrono::steady_clock::now();
    const auto [profile, upload_ns, source] = describe(profiler).run();
    CHECK(upload_ns + profile.compute_and_transfer_time_ns < nanoseconds_since(start));
    CHECK(source != TimeSource::driver);
    CHECK(source != TimeSource::unknown);
    CHECK(sums.back() == 111);
  }
}

TEST_CASE_METHOD(Adding, "Each step counts in its own phase alone", "[opencl][profiler]") {
  using enum Profiler::Phase;
  const bool profiling = GENERATE(true, false);
  const Queue own(context, device, {.profiling = profiling});
  for (const Profiler::Phase phase : {upload, compute, download}) {
    const auto start = std::chrono::steady_clock::now();
    const auto nap = [] { std::this_thread::sleep_for(std::chrono::milliseconds(10)); };
    const auto [profile, upload_ns, source] =
        Profiler(own).step(phase, "first", nap).step(phase, "second", nap).run();
    const std::int64_t total = upload_ns + profile.compute_and_transfer_time_ns;
    CHECK(total > 19'000'000);
    CHECK(total < nanoseconds_since(start));
    CHECK(upload_ns == (phase == upload ? total : 0));
    CHECK(profile.compute_time_ns == (phase == compute ? total : 0));
    CHECK((source >= TimeSource::host) == !profiling);
  }
}

TEST_CASE_METHOD(Adding, "A span follows the work already on its queue", "[opencl][profiler]") {
  const Queue plain(context, device, {.profiling = false});
  plain.enqueue_host_function([] { std::this_thread::sleep_for(std::chrono::milliseconds(20)); });
  cl::CommandQueue(plain).enqueueFillBuffer(buffer, 7, 0, bytes);
  Profiler(plain).download(buffer, sums.data(), sizeof(int), bytes - sizeof(int)).run();
  CHECK(sums[0] == 7);
  CHECK(sums[1] == 0);
}

TEST_CASE_METHOD(Adding, "Only the same work recalls a stored profile", "[opencl][profiler]") {
  const auto recall = [&](int amount = 10, const Range& local = 16) {
    sums[0] = 0;
    Profiler profiler(queue, program);
    const ProfileResult result = describe(profiler, amount, local).recall_or_run();
    CHECK(sums[0] == (result.profile.profile_cache_hit ? 0 : amount + 101));
    return result;
  };
  ProfileResult expected = recall();
  CHECK(!expected.profile.profile_cache_hit);

  program = ProgramCache().build(context, adding_source);
  kernel = cl::Kernel(program, "add");
  buffer = cl::Buffer(context, CL_MEM_READ_WRITE, bytes);
  expected.profile.profile_cache_hit = true;
  expected.profile.compilation_cache_hit = true;
  expected.profile.compile_time_ms = 0;
  CHECK(recall() == expected);

  Profiler again(queue, program);
  const ProfileResult fresh = describe(again).run();
  CHECK(!fresh.profile.profile_cache_hit);
  CHECK(recall().profile.compute_time_ns == fresh.profile.compute_time_ns);

  CHECK(!recall(11).profile.profile_cache_hit);
  CHECK(!recall(10, 32).profile.profile_cache_hit);
  buffer = cl::Buffer(context, CL_MEM_READ_WRITE, 2 * bytes);
  CHECK(!recall().profile.profile_cache_hit);
  program = cache.build(context, adding_source, "-DOTHER");
  kernel = cl::Kernel(program, "add");
  CHECK(!recall().profile.profile_cache_hit);
  CHECK(recall().profile.profile_cache_hit);
}

TEST_CASE_METHOD(Adding, "A span that is wrong says why", "[opencl][profiler]") {
  const auto refusal = [&](const std::function<void(Profiler&)>& describe_wrongly) -> std::string {
    try {
      Profiler profiler(queue, program);
      describe_wrongly(profiler);
      profiler.recall_or_run();
      return "";
    } catch (const Error& error) {
      return error.what();
    }
  };
  const cl::Kernel foreign(cache.build(context, adding_source), "add");
  const std::vector<KernelArgument> right{buffer, 1, cl::Local(256)};
  CHECK(contains(refusal([&](Profiler& span) { span.launch(kernel, count); }), "the arguments"));
  CHECK(contains(refusal([&](Profiler& span) { span.launch(foreign, count, 16, right); }),
                 "own Program"));
  CHECK(contains(refusal([&](Profiler& span) { span.launch(kernel, count, 16, {buffer}); }),
                 "takes 3 arguments, not 1"));
  CHECK(contains(refusal([&](Profiler& span) { span.launch(kernel, {4, 4}, 4, right); }),
                 "CL_INVALID_WORK_DIMENSION"));
  CHECK(contains(refusal([&](Profiler& span) { span.launch(kernel, count, count, right); }),
                 "launch kernel add"));
  CHECK(contains(refusal([&](Profiler& span) {
                   span.launch(kernel, count, 16, {buffer, 1.0, cl::Local(256)});
                 }),
                 "argument 1 of kernel add"));
  CHECK(contains(refusal([&](Profiler& span) { span.upload(buffer, ones.data(), bytes, 1); }),
                 "at offset 1"));
  CHECK(contains(refusal([&](Profiler& span) { span.download(buffer, nullptr, bytes); }), "null"));
  CHECK_THROWS_AS(Profiler(queue).recall_or_run(), Error);

  kernel.setArg(1, 5);
  kernel.setArg(2, cl::Local(256));
  Profiler preset(queue, program);
  preset.upload(buffer, ones.data(), bytes).launch(kernel, count, 16);
  preset.download(buffer, sums.data(), bytes).run();
  CHECK(sums[0] == 6);
  CHECK(store.contents().profiles == 0);
}

}  // namespace clpulse::test
