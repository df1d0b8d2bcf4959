#include "cache/program_build.hpp"

#include <algorithm>
#include <chrono>
#include <vector>

#include "cache/includes.hpp"
#include "cache/program_key.hpp"
#include "cache/program_origin.hpp"
#include "runtime/info.hpp"

namespace clpulse::runtime {
namespace {

using Devices = std::span<const cl_device_id>;

cl_int build_program(cl_program program, Devices devices, std::string_view options) {
  return clBuildProgram(program, static_cast<cl_uint>(devices.size()), devices.data(),
                        std::string(options).c_str(), nullptr, nullptr);
}

void append_log(std::string& logs, const std::string& log) {
  if (logs.find(log) == std::string::npos) logs += log;
}

std::string build_log(cl_program program, cl_device_id device) try {
  std::string log = info_text(clGetProgramBuildInfo, program, device, CL_PROGRAM_BUILD_LOG);
  return log.find_first_not_of(" \r\n") == std::string::npos ? "" : log;
} catch (const Error&) {
  return "";  // The build's own error says more than the lack of a log.
}

store::Key binary_key(const store::Key& source, cl_device_id device) {
  return store::KeyBuilder().add("binary").add(source).add(device_key(device)).key();
}

// Leaves `built` alone unless every device has a binary that the driver accepts.
void load_stored(BuiltProgram& built, const store::Key& source, cl_context context, Devices devices,
                 std::string_view options) {
  std::vector<store::Binary> binaries;
  std::vector<const unsigned char*> starts;
  std::vector<std::size_t> sizes;
  binaries.reserve(devices.size());
  for (cl_device_id device : devices) {
    auto found = built.store.find_binary(binary_key(source, device));
    if (!found) return;
    const std::string& bytes = binaries.emplace_back(std::move(*found)).bytes;
    starts.push_back(reinterpret_cast<const unsigned char*>(bytes.data()));
    sizes.push_back(bytes.size());
  }
  cl_int code = CL_SUCCESS;
  Owned<cl_program> program(clCreateProgramWithBinary(context, static_cast<cl_uint>(devices.size()),
                                                      devices.data(), sizes.data(), starts.data(),
                                                      nullptr, &code));
  if (code != CL_SUCCESS || build_program(program.get(), devices, options) != CL_SUCCESS) return;
  built.program = std::move(program);
  built.cache_hit = true;
  for (const store::Binary& binary : binaries) {
    built.binary_size += binary.bytes.size();
    append_log(built.log, binary.log);
    note_loaded(binary.bytes, source);
  }
}

std::string describe_program(cl_program program, std::string_view options) {
  std::string name;
  try {
    name = info_text(clGetProgramInfo, program, CL_PROGRAM_KERNEL_NAMES);
  } catch (const Error&) {
    name = "program";  // OpenCL 1.1 has no such query.
  }
  if (!options.empty()) name.append(" ").append(options);
  constexpr std::size_t longest = 72;
  return name.size() > longest ? name.substr(0, longest - 3) + "..." : name;
}

}  // namespace

Owned<cl_program> compile(cl_context context, Devices devices, std::string_view source,
                          std::string_view options) {
  std::string text = clean_source(source);
  // A driver's own cache may key on the source alone, and serve code from before a header's edit.
  if (const auto headers = fingerprint_headers(text, options); headers && !headers->empty()) {
    text += "\n\n// headers " + *headers + "\n";
  }
  const char* start = text.c_str();
  const std::size_t length = text.size();
  cl_int code = CL_SUCCESS;
  Owned<cl_program> program(clCreateProgramWithSource(context, 1, &start, &length, &code));
  check(code, "create a program; check the context and that the source is not empty");
  code = build_program(program.get(), devices, options);
  if (code == CL_BUILD_PROGRAM_FAILURE || code == CL_INVALID_BUILD_OPTIONS) {
    std::string logs;
    for (cl_device_id device : devices) append_log(logs, build_log(program.get(), device));
    throw BuildError(code, logs);
  }
  check(code, "build a program; check that the device belongs to the context");
  return program;
}

std::vector<std::string> fetch_binaries(cl_program program, Devices devices) try {
  const auto all = info_list<cl_device_id>(clGetProgramInfo, program, CL_PROGRAM_DEVICES);
  std::vector<std::size_t> sizes(all.size());
  check(clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizes.size() * sizeof(std::size_t),
                         sizes.data(), nullptr),
        querying);
  std::vector<std::string> binaries(all.size());
  std::vector<char*> starts(all.size());
  for (std::size_t index = 0; index < all.size(); ++index) {
    binaries[index].resize(sizes[index]);
    starts[index] = binaries[index].data();
  }
  check(clGetProgramInfo(program, CL_PROGRAM_BINARIES, starts.size() * sizeof(char*), starts.data(),
                         nullptr),
        querying);
  std::vector<std::string> wanted;
  for (cl_device_id device : devices) {
    const auto place = std::ranges::find(all, device);
    wanted.push_back(place == all.end() ? "" : std::move(binaries[place - all.begin()]));
  }
  return wanted;
} catch (const Error&) {
  return std::vector<std::string>(devices.size());
}

Program build_cached(const store::Store& store, cl_context context, Devices devices,
                     std::string_view source, std::string_view options) {
  const auto built = std::make_shared<BuiltProgram>(
      BuiltProgram{.store = store, .source_key = source_key(source, options)});
  // Drivers need not keep the arguments' names and types in a binary.
  const bool binary_will_do = options.find("-cl-kernel-arg-info") == std::string_view::npos;
  if (const auto& key = built->source_key; key && binary_will_do) {
    load_stored(*built, *key, context, devices, options);
    if (built->cache_hit) return Program(built);
  }

  const auto start = std::chrono::steady_clock::now();
  built->program = compile(context, devices, source, options);
  cl_program program = built->program.get();
  // Timed as well, because this is when some drivers generate machine code.
  std::vector<std::string> binaries = fetch_binaries(program, devices);
  built->compile_time_ms =
      std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
  // If a header changed meanwhile, there is no telling which version the compiler read.
  if (built->source_key != source_key(source, options)) built->source_key.reset();
  if (const auto& key = built->source_key) note_compiled(program, *key);

  for (std::size_t index = 0; index < devices.size(); ++index) {
    const store::Binary binary{.name = describe_program(program, options),
                               .device = info_text(clGetDeviceInfo, devices[index], CL_DEVICE_NAME),
                               .log = build_log(program, devices[index]),
                               .bytes = std::move(binaries[index])};
    built->binary_size += binary.bytes.size();
    append_log(built->log, binary.log);
    if (const auto& key = built->source_key; key && binary_will_do && !binary.bytes.empty()) {
      store.put_binary(binary_key(*key, devices[index]), binary);
    }
  }
  return Program(built);
}

}  // namespace clpulse::runtime
