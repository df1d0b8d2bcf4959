#include "check/argument_info.hpp"

#include <string>

#include "core/boundary.hpp"
#include "core/model.hpp"

namespace clpulse::check {
namespace {

// The macro shows that the option before it is ours.
constexpr std::string_view kAddedOptions = " -cl-kernel-arg-info -DCLPULSE_CHECKING";

cl_icd_dispatch beneath_builds{};

template <auto Slot, typename... Rest>
cl_int build_with_info(cl_program program, cl_uint count, const cl_device_id* devices,
                       const char* given, Rest... rest) {
  std::size_t source_size = 0;
  core::cl().clGetProgramInfo(program, CL_PROGRAM_SOURCE, 0, nullptr, &source_size);
  if (source_size <= 1 || !has_argument_info(program))
    return (beneath_builds.*Slot)(program, count, devices, given, rest...);
  const std::string all = std::string(given != nullptr ? given : "").append(kAddedOptions);
  return (beneath_builds.*Slot)(program, count, devices, all.c_str(), rest...);
}

template <auto Slot, typename... Rest>
void hook_build(cl_int(CL_API_CALL*& slot)(cl_program, cl_uint, const cl_device_id*, const char*,
                                           Rest...)) {
  slot = core::boundary<build_with_info<Slot, Rest...>>;
}

cl_int get_build_info(cl_program program, cl_device_id device, cl_program_build_info name,
                      size_t capacity, void* value, size_t* size) {
  const auto query = [device](cl_program of, cl_uint what, size_t room, void* into,
                              size_t* needed) {
    return beneath_builds.clGetProgramBuildInfo(of, device, what, room, into, needed);
  };
  // A driver may drop the space at the start.
  std::string all =
      name == CL_PROGRAM_BUILD_OPTIONS ? text_of(query, program, name) : std::string();
  const std::size_t added = all.rfind(kAddedOptions.substr(1));
  if (added == std::string::npos) return query(program, name, capacity, value, size);
  all.resize(added - std::min<std::size_t>(added, 1));
  return InfoReply{capacity, value, size}.text(all.c_str());
}

}  // namespace

bool has_argument_info(cl_program program) {
  const core::Device* device = core::first_device_of(
      info_of<cl_context>(core::cl().clGetProgramInfo, program, CL_PROGRAM_CONTEXT));
  return device != nullptr && device->has_marker_lists;  // Both came with OpenCL 1.2.
}

void ask_for_argument_info(cl_icd_dispatch& table) {
  beneath_builds = table;
  hook_build<&cl_icd_dispatch::clBuildProgram>(table.clBuildProgram);
  hook_build<&cl_icd_dispatch::clCompileProgram>(table.clCompileProgram);
  table.clGetProgramBuildInfo = core::boundary<get_build_info>;
}

}  // namespace clpulse::check
