// What the tuner is given: spaces, kernels, candidates and outputs.

#include <charconv>
#include <sstream>

#include "c_api/handles.hpp"
#include "tune/outputs.hpp"

CLPULSE_HANDLE(space, clpulse::Space);

namespace clpulse::c_api {
namespace {

std::string parameter_of(const char* configuration, const char* name) {
  const std::string start = std::string(required(name, "the name")) + '=';
  std::istringstream words(required(configuration, "the configuration"));
  for (std::string word; words >> word;) {
    if (word.starts_with(start)) return word.substr(start.size());
  }
  throw BadArgument(std::string("\"") + configuration + "\" has no parameter " + name);
}

template <typename T>
std::vector<T> vector_of(const T* first, std::size_t count, const char* name) {
  const std::span<const T> values = array(first, count, name);
  return {values.begin(), values.end()};
}

void add_reference(clpulse_outputs outputs, tune::Reference reference, const void* numbers,
                   std::size_t count) {
  if (reference.width == 0 || count > PTRDIFF_MAX / reference.width)
    throw BadArgument("the width is 0, or the count is negative");
  opencl(reference.buffer, "the buffer", CL_INVALID_MEM_OBJECT);
  reference.bytes =
      array(static_cast<const std::byte*>(numbers), count * reference.width, "the reference");
  tune::OutputsData::expect(*object_of(outputs), reference);
}

}  // namespace
}  // namespace clpulse::c_api

using namespace clpulse;
using namespace clpulse::c_api;

cl_int clpulse_parameter_value(const char* configuration, const char* name, int64_t* value) {
  return guarded(__func__, [&] {
    const std::string text = parameter_of(configuration, name);
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(),
                                              *required(value, "the place for the value"));
    if (error != std::errc() || *end != '\0')
      throw BadArgument(text + " is not a whole number; use clpulse_parameter_text");
  });
}

cl_int clpulse_parameter_text(const char* configuration, const char* name, char* text,
                              size_t capacity) {
  return guarded(__func__, [&] {
    const std::string found = parameter_of(configuration, name);
    if (found.size() >= capacity)
      throw BadArgument("the text needs " + std::to_string(found.size() + 1) + " bytes");
    std::memcpy(required(text, "the place for the text"), found.c_str(), found.size() + 1);
  });
}

cl_int clpulse_space_create(clpulse_space* space) {
  return create(__func__, space, [] { return std::make_shared<Space>(); });
}

cl_int clpulse_space_define(clpulse_space space, const char* name, const int64_t* values,
                            size_t count) {
  return guarded(__func__, [&] {
    object_of(space)->define(required(name, "the name"), vector_of(values, count, "the values"));
  });
}

cl_int clpulse_space_define_text(clpulse_space space, const char* name, const char* const* values,
                                 size_t count) {
  return guarded(__func__, [&] {
    std::vector<std::string> texts;
    for (const char* value : array(values, count, "the values"))
      texts.emplace_back(required(value, "a value"));
    object_of(space)->define_text(required(name, "the name"), std::move(texts));
  });
}

cl_int clpulse_space_work_group(clpulse_space space, const size_t* x, size_t x_count,
                                const size_t* y, size_t y_count, const size_t* z, size_t z_count) {
  return guarded(__func__, [&] {
    object_of(space)->work_group(vector_of(x, x_count, "x"), vector_of(y, y_count, "y"),
                                 vector_of(z, z_count, "z"));
  });
}

cl_int clpulse_space_require(clpulse_space space, clpulse_constraint constraint, void* data) {
  return guarded(__func__, [&] {
    required(constraint, "the constraint");
    object_of(space)->require([constraint, data](const Configuration& configuration) {
      cl_bool allowed = CL_FALSE;
      call_back("a constraint",
                [&] { return constraint(configuration.name().c_str(), &allowed, data); });
      return allowed != CL_FALSE;
    });
  });
}

cl_int clpulse_space_default_to(clpulse_space space, const char* configuration) {
  return guarded(__func__, [&] {
    object_of(space)->default_to(required(configuration, "the configuration"));
  });
}

cl_int clpulse_space_release(clpulse_space space) { return release(__func__, space); }

cl_int clpulse_tunable_create(const char* source, const char* kernel_name, clpulse_space space,
                              const char* compiler_options, clpulse_tunable* tunable) {
  return create(__func__, tunable, [&] {
    return std::make_shared<TunableKernel>(required(source, "the source"),
                                           required(kernel_name, "the kernel's name"),
                                           *object_of(space), or_empty(compiler_options));
  });
}

cl_int clpulse_tunable_release(clpulse_tunable tunable) { return release(__func__, tunable); }

cl_int clpulse_candidates_create(const char* name, clpulse_candidates* candidates) {
  return create(__func__, candidates,
                [&] { return std::make_shared<Candidates>(required(name, "the name")); });
}

cl_int clpulse_candidates_add(clpulse_candidates candidates, const char* name, const char* version,
                              clpulse_operation operation, void* data) {
  return guarded(__func__, [&] {
    required(operation, "the operation");
    object_of(candidates)
        ->add(required(name, "the name"), required(version, "the version"),
              [operation, data](cl_command_queue queue) {
                call_back("the operation", [&] { return operation(queue, data); });
              });
  });
}

cl_int clpulse_candidates_release(clpulse_candidates candidates) {
  return release(__func__, candidates);
}

cl_int clpulse_outputs_create(clpulse_outputs* outputs) {
  return create(__func__, outputs, [] { return std::make_shared<Outputs>(); });
}

cl_int clpulse_outputs_add(clpulse_outputs outputs, cl_mem changed) {
  return guarded(__func__, [&] {
    object_of(outputs)->add(opencl(changed, "the output", CL_INVALID_MEM_OBJECT));
  });
}

cl_int clpulse_outputs_expect_exactly(clpulse_outputs outputs, cl_mem buffer, const void* reference,
                                      size_t count, size_t width) {
  return guarded(__func__, [&] {
    add_reference(outputs, {.buffer = buffer, .width = width, .floating = false}, reference, count);
  });
}

cl_int clpulse_outputs_expect_near(clpulse_outputs outputs, cl_mem buffer, const void* reference,
                                   size_t count, size_t width, double relative, double absolute) {
  return guarded(__func__, [&] {
    if (width != sizeof(float) && width != sizeof(double))
      throw BadArgument("the width must be that of a float or a double");
    add_reference(
        outputs,
        {.buffer = buffer, .width = width, .floating = true, .tolerance = {relative, absolute}},
        reference, count);
  });
}

cl_int clpulse_outputs_check(clpulse_outputs outputs, clpulse_check check, void* data) {
  return guarded(__func__, [&] {
    required(check, "the check");
    object_of(outputs)->check([check, data](cl_command_queue queue) {
      cl_bool is_right = CL_FALSE;
      call_back("the check", [&] { return check(queue, &is_right, data); });
      return is_right != CL_FALSE;
    });
  });
}

cl_int clpulse_outputs_release(clpulse_outputs outputs) { return release(__func__, outputs); }
