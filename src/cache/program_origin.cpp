#include "cache/program_origin.hpp"

#include <map>

#include "cache/program_build.hpp"
#include "cache/program_key.hpp"
#include "common/guarded.hpp"
#include "runtime/info.hpp"

namespace clpulse::runtime {
namespace {

/// Source keys by a digest of what the driver holds. A handle would not do: it may be reused.
Guarded<std::map<store::Key, store::Key>>& noted_origins() {
  static auto* const origins = new Guarded<std::map<store::Key, store::Key>>;  // Outlives exit.
  return *origins;
}

std::optional<store::Key> noted_origin(const store::Key& contents) {
  const auto origins = noted_origins().lock();
  const auto found = origins->find(contents);
  return found == origins->end() ? std::nullopt : std::optional(found->second);
}

struct ProgramText {
  std::string source;
  std::string options;
  std::vector<cl_device_id> devices;  ///< Those for which it is built.

  explicit ProgramText(cl_program program)
      : source(info_text(clGetProgramInfo, program, CL_PROGRAM_SOURCE)),
        devices(info_list<cl_device_id>(clGetProgramInfo, program, CL_PROGRAM_DEVICES)) {
    std::erase_if(devices, [&](cl_device_id device) {
      cl_build_status status = CL_BUILD_NONE;
      clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_STATUS, sizeof status, &status,
                            nullptr);
      return status != CL_BUILD_SUCCESS;
    });
    for (cl_device_id device : devices) {
      const std::string own =
          info_text(clGetProgramBuildInfo, program, device, CL_PROGRAM_BUILD_OPTIONS);
      if (own != options) options += (options.empty() ? "" : " ") + own;
    }
  }

  store::Key digest() const { return store::KeyBuilder().add(source).add(options).key(); }
};

}  // namespace

Origin origin_of(cl_program program) {
  const ProgramText text(program);
  if (!text.source.empty()) {
    std::optional<store::Key> key = noted_origin(text.digest());
    if (!key) key = source_key(text.source, text.options);
    return {key.value_or(text.digest()), key.has_value()};
  }
  store::KeyBuilder key;
  bool complete = false;
  for (const std::string& binary : fetch_binaries(program, text.devices)) {
    const store::Key contents = store::digest(binary);
    if (const auto noted = noted_origin(contents)) return {*noted, true};
    key.add(contents);
    complete = complete || !binary.empty();
  }
  return {key.add(text.options).key(), complete};
}

void note_compiled(cl_program program, const store::Key& source) {
  const store::Key contents = ProgramText(program).digest();
  noted_origins().lock()->insert_or_assign(contents, source);
}

void note_loaded(std::string_view binary, const store::Key& source) {
  const store::Key contents = store::digest(binary);
  noted_origins().lock()->insert_or_assign(contents, source);
}

}  // namespace clpulse::runtime
