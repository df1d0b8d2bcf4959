#include "report/builds.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <unordered_set>

#include "core/model.hpp"
#include "report/journal_writer.hpp"
#include "report/launches.hpp"

namespace clpulse::report {
namespace {

using BuildCallback = void(CL_CALLBACK*)(cl_program, void*);

cl_icd_dispatch beneath_builds{};

std::string_view kernel_names_of(cl_program program) {
  constexpr std::size_t kMostNamed = 3;
  const std::string list = text_of(core::cl().clGetProgramInfo, program, CL_PROGRAM_KERNEL_NAMES);
  std::vector<std::string_view> names;
  for (std::size_t begin = 0, end = 0; begin < list.size(); begin = end + 1) {
    end = std::min(list.find(';', begin), list.size());
    names.push_back(std::string_view(list).substr(begin, end - begin));
  }
  const std::size_t named = std::min(names.size(), kMostNamed);
  std::string text = fmt::to_string(fmt::join(std::span(names).first(named), ", "));
  if (named < names.size()) text += fmt::format(" and {} more", names.size() - named);
  return lasting_text(std::move(text));
}

// Nothing for a program with no source. Another context needs its own program, so that counts too.
std::optional<std::size_t> fingerprint_of(cl_program program, std::span<const cl_device_id> devices,
                                          const char* options) noexcept try {
  const auto query = core::cl().clGetProgramInfo;
  std::string all = text_of(query, program, CL_PROGRAM_SOURCE);
  if (all.empty()) return std::nullopt;
  all.append(1, '\0').append(options != nullptr ? options : "");
  all.append(bytes_of(info_of<cl_context>(query, program, CL_PROGRAM_CONTEXT)));
  for (cl_device_id device : devices) all.append(bytes_of(device));
  return std::hash<std::string>()(all);
} catch (const std::bad_alloc&) {
  return std::nullopt;
}

// `built` is null if it has no kernels to name, or if a callback may have released it.
void post_build(HostSpan span, cl_int error, cl_program built,
                std::optional<std::size_t> fingerprint = std::nullopt) noexcept try {
  struct Fingerprints : Guarded<std::unordered_set<std::size_t>> {};
  span.status = error;
  if (built != nullptr && error == CL_SUCCESS) span.kernels = kernel_names_of(built);
  span.from_source = fingerprint && error == CL_SUCCESS;
  span.repeated =
      span.from_source && !os::per_process<Fingerprints>().lock()->insert(*fingerprint).second;
  post(span);
} catch (const std::bad_alloc&) {
  warn_of_lost_row();
}

cl_int CL_API_CALL time_build(cl_program program, cl_uint count, const cl_device_id* devices,
                              const char* options, BuildCallback notify, void* data) {
  const auto fingerprint =
      fingerprint_of(program, {devices, devices != nullptr ? count : 0}, options);
  const Instant started = steady_now();
  const cl_int error =
      beneath_builds.clBuildProgram(program, count, devices, options, notify, data);
  post_build(span_since(started, Activity::build, "clBuildProgram"), error,
             notify == nullptr ? program : nullptr, fingerprint);
  forget_launches_of(program);
  return error;
}

template <typename... Rest>
cl_int CL_API_CALL time_compile(cl_program program, Rest... rest) {
  const Instant started = steady_now();
  const cl_int error = beneath_builds.clCompileProgram(program, rest...);
  post_build(span_since(started, Activity::build, "clCompileProgram"), error, nullptr);
  forget_launches_of(program);
  return error;
}

cl_program CL_API_CALL time_link(cl_context context, cl_uint device_count,
                                 const cl_device_id* devices, const char* options, cl_uint count,
                                 const cl_program* inputs, BuildCallback notify, void* data,
                                 cl_int* error_output) {
  const Instant started = steady_now();
  cl_int error = CL_SUCCESS;
  cl_program program = beneath_builds.clLinkProgram(context, device_count, devices, options, count,
                                                    inputs, notify, data, &error);
  post_build(span_since(started, Activity::build, "clLinkProgram"), error,
             notify == nullptr ? program : nullptr);
  forget_launches_of(program);
  set_error(error_output, error);
  return program;
}

// Some drivers generate machine code only when they are asked for the binary.
cl_int CL_API_CALL time_binary_query(cl_program program, cl_program_info name, size_t capacity,
                                     void* value, size_t* size) {
  const Instant started = steady_now();
  const cl_int error = beneath_builds.clGetProgramInfo(program, name, capacity, value, size);
  if (error == CL_SUCCESS && (name == CL_PROGRAM_BINARY_SIZES || name == CL_PROGRAM_BINARIES))
    post_build(span_since(started, Activity::build, "clGetProgramInfo"), error, program);
  return error;
}

}  // namespace

void hook_builds(cl_icd_dispatch& table) {
  beneath_builds = table;
  table.clBuildProgram = time_build;
  table.clCompileProgram = time_compile;
  table.clLinkProgram = time_link;
  table.clGetProgramInfo = time_binary_query;
}

}  // namespace clpulse::report
