// A confined driver would run a build's callback on the driver thread, where it could wait for a
// lock that the caller holds. Such drivers build within the call, so the caller runs it afterwards.

#include "layer/check.hpp"
#include "layer/confinement.hpp"

namespace clpulse::layer {
namespace {

struct BuildCallback {
  void(CL_CALLBACK* notify)(cl_program, void*) = nullptr;
  void* data = nullptr;

  /// Leaves this one empty if the object's driver must not have it.
  BuildCallback withhold_from(const void* object) {
    return notify != nullptr && has_confined_driver(object) ? std::exchange(*this, {})
                                                            : BuildCallback{};
  }

  void run(cl_program program) const {
    if (notify != nullptr) notify(program, data);
  }
};

cl_int build_program(cl_program program, cl_uint count, const cl_device_id* devices,
                     const char* options, decltype(BuildCallback::notify) notify, void* data) {
  if (notify == nullptr) note_blocking_call("clBuildProgram");
  BuildCallback given{notify, data};
  const BuildCallback withheld = given.withhold_from(program);
  const cl_int error =
      driver().clBuildProgram(program, count, devices, options, given.notify, given.data);
  static std::atomic<bool> renewed = false;
  if (engine().used() && !renewed.exchange(true)) lifecycle().renew_exit_handler();
  if (error == CL_SUCCESS || error == CL_BUILD_PROGRAM_FAILURE) withheld.run(program);
  return error;
}

cl_int compile_program(cl_program program, cl_uint count, const cl_device_id* devices,
                       const char* options, cl_uint header_count, const cl_program* headers,
                       const char** header_names, decltype(BuildCallback::notify) notify,
                       void* data) {
  BuildCallback given{notify, data};
  const BuildCallback withheld = given.withhold_from(program);
  const cl_int error = driver().clCompileProgram(program, count, devices, options, header_count,
                                                 headers, header_names, given.notify, given.data);
  // Some give the code of a failed build.
  if (error == CL_SUCCESS || error == CL_COMPILE_PROGRAM_FAILURE ||
      error == CL_BUILD_PROGRAM_FAILURE) {
    withheld.run(program);
  }
  return error;
}

cl_program link_program(cl_context context, cl_uint count, const cl_device_id* devices,
                        const char* options, cl_uint input_count, const cl_program* inputs,
                        decltype(BuildCallback::notify) notify, void* data, cl_int* error) {
  BuildCallback given{notify, data};
  const BuildCallback withheld = given.withhold_from(context);
  cl_int result = CL_SUCCESS;
  cl_program program = driver().clLinkProgram(context, count, devices, options, input_count, inputs,
                                              given.notify, given.data, &result);
  set_error(error, result);
  if (program != nullptr || result == CL_LINK_PROGRAM_FAILURE) withheld.run(program);
  return program;
}

}  // namespace

void hook_builds(Driver& table) {
  table.clBuildProgram = boundary<build_program>;
  table.clCompileProgram = boundary<compile_program>;
  table.clLinkProgram = boundary<link_program>;
}

}  // namespace clpulse::layer
