#include <dlfcn.h>

#include "device.hpp"
#include "support/catch.hpp"

namespace {

// The two functions below stand between this program and the driver.
cl_device_info altered_property = 0;
std::function<void()> before_compiling;

}  // namespace

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info param_name, size_t param_value_size,
                       void* param_value, size_t* param_value_size_ret) {
  static const auto real =
      reinterpret_cast<decltype(&clGetDeviceInfo)>(dlsym(RTLD_NEXT, "clGetDeviceInfo"));
  const cl_int code = real(device, param_name, param_value_size, param_value, param_value_size_ret);
  if (param_name == altered_property && param_value != nullptr) ++*static_cast<char*>(param_value);
  return code;
}

cl_program clCreateProgramWithSource(cl_context context, cl_uint count, const char** strings,
                                     const size_t* lengths, cl_int* errcode_ret) {
  static const auto real = reinterpret_cast<decltype(&clCreateProgramWithSource)>(
      dlsym(RTLD_NEXT, "clCreateProgramWithSource"));
  if (before_compiling) std::exchange(before_compiling, nullptr)();
  return real(context, count, strings, lengths, errcode_ret);
}

namespace clpulse::test {
namespace {

constexpr const char* answer_source = "kernel void answer(global int* out) {\n *out = N;\n}\n";

int answer_of(const cl::Program& program) {
  const auto context = program.getInfo<CL_PROGRAM_CONTEXT>();
  const cl::CommandQueue queue(context, program.getInfo<CL_PROGRAM_DEVICES>().front());
  const cl::Buffer out(context, CL_MEM_WRITE_ONLY, sizeof(int));
  cl::Kernel kernel(program, "answer");
  kernel.setArg(0, out);
  queue.enqueueNDRangeKernel(kernel, cl::NullRange, 1);
  int answer = 0;
  queue.enqueueReadBuffer(out, CL_TRUE, 0, sizeof answer, &answer);
  return answer;
}

}  // namespace

TEST_CASE_METHOD(ScratchDevice, "A second build is a hit that compiles nothing", "[opencl]") {
  const std::string source = std::string("#warning take care\n") + answer_source;
  const Program first = cache.build(context, source, "-DN=1");
  CHECK(!first.cache_hit());
  CHECK(first.compile_time_ms() > 0);
  CHECK(contains(first.log(), "take care"));

  before_compiling = [] {};
  const Program second = ProgramCache(folder.path()).build(context(), device, source, "-DN=1");
  CHECK(std::exchange(before_compiling, nullptr));
  CHECK(second.cache_hit());
  CHECK(second.compile_time_ms() == 0);
  CHECK(second.log() == first.log());
  CHECK(second.binary_size() == first.binary_size());
  CHECK(second.binary_size() > 0);
  CHECK(answer_of(second) == 1);
  CHECK(store.contents().programs.at(0).name == "answer -DN=1");

  const cl::Program outlives_its_origin = cache.build(context, source, "-DN=2");
  CHECK(outlives_its_origin.getInfo<CL_PROGRAM_REFERENCE_COUNT>() == 1);
  CHECK(answer_of(outlives_its_origin) == 2);
}

TEST_CASE_METHOD(ScratchDevice, "Another device or driver is a miss", "[opencl]") {
  cache.build(context, answer_source, "-DN=1");
  for (const cl_device_info property : {CL_DEVICE_NAME, CL_DRIVER_VERSION}) {
    altered_property = property;
    CHECK(!cache.build(context, answer_source, "-DN=1").cache_hit());
    altered_property = 0;
  }
  CHECK(cache.build(context, answer_source, "-DN=1").cache_hit());
}

TEST_CASE_METHOD(ScratchDevice, "A header's edit is never served stale", "[opencl]") {
  const std::string options = "-I " + folder.path().string();
  const auto build = [&](const std::string& include) {
    return cache.build(context, include + answer_source, options);
  };
  const auto set_header = [&](int n) {
    write_file(folder / "n.h", "#define N " + std::to_string(n));
  };
  const std::string include = "#include \"n.h\"\n";
  set_header(1);
  before_compiling = [&] { set_header(2); };
  CHECK(answer_of(build(include)) == 2);
  set_header(1);
  CHECK(answer_of(build(include)) == 1);
  CHECK(build(include).cache_hit());
  set_header(2);
  CHECK(answer_of(build(include)) == 2);
  REQUIRE(store.contents().programs.size() == 2);

  CHECK(answer_of(build("#define NAME \"n.h\"\n#include NAME\n")) == 2);
  CHECK(store.contents().programs.size() == 2);
}

TEST_CASE_METHOD(ScratchDevice, "CRLF and a byte-order mark make no difference", "[opencl]") {
  const char* windows = "\xef\xbb\xbfkernel void answer(global int* out) {\r\n *out = N;\r\n}\r\n";
  CHECK(answer_of(cache.build(context, windows, "-DN=1")) == 1);
  CHECK(cache.build(context, answer_source, "-DN=1").cache_hit());
}

TEST_CASE_METHOD(ScratchDevice, "A damaged or rejected binary is a miss", "[opencl]") {
  cache.build(context, answer_source, "-DN=1");
  SECTION("damaged") { open().script("UPDATE binaries SET bytes = substr(bytes, 1, 200)"); }
  SECTION("rejected") {
    const store::Key key = open().run("SELECT key FROM binaries").bytes(0);
    REQUIRE(store.put_binary(key, binary_of(1000)));
  }
  const Program rebuilt = cache.build(context, answer_source, "-DN=1");
  CHECK(!rebuilt.cache_hit());
  CHECK(answer_of(rebuilt) == 1);
  CHECK(cache.build(context, answer_source, "-DN=1").cache_hit());
}

TEST_CASE_METHOD(ScratchDevice, "Programs are built without a usable store", "[opencl]") {
  std::filesystem::create_directory(store.file());
  const Warnings warnings;
  CHECK(answer_of(cache.build(context, answer_source, "-DN=1")) == 1);
  CHECK(!cache.build(context, answer_source, "-DN=1").cache_hit());
  CHECK(warnings.count() == 1);
}

TEST_CASE_METHOD(ScratchDevice, "A failed build throws with the log", "[opencl]") {
  const auto failure = [&](const char* options) {
    try {
      cache.build(context, answer_source, options);
    } catch (const BuildError& error) {
      return error;
    }
    return BuildError(CL_SUCCESS, "");
  };
  const BuildError undeclared = failure("-DN=no_such_name");
  CHECK(undeclared.code() == CL_BUILD_PROGRAM_FAILURE);
  CHECK(contains(undeclared.log(), "no_such_name"));
  CHECK(contains(undeclared.what(), undeclared.log()));
  CHECK(failure("-no-such-option").code() == CL_INVALID_BUILD_OPTIONS);
  CHECK_THROWS_AS(cache.build(cl_context{}, answer_source), Error);
  CHECK_THROWS_AS(ProgramCache(""), Error);
  CHECK(store.contents().programs.empty());
}

}  // namespace clpulse::test
