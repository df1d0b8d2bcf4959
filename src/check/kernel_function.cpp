#include "check/kernel_function.hpp"

#include <algorithm>

#include "check/argument_info.hpp"
#include "core/model.hpp"

namespace clpulse::check {
namespace {

constexpr std::size_t kLessonsKept = 256;

// An observation's cost is counted in bytes. Its round trips cost as much as this many.
constexpr std::int64_t kFixedCost = 256 << 10;
constexpr std::int64_t kFirstCredit = 64 * kFixedCost;
constexpr std::int64_t kLaunchesForOneObservation = 256;

bool is_name_letter(char letter) {
  return letter == '_' || (letter >= '0' && letter <= '9') ||
         ((letter | ' ') >= 'a' && (letter | ' ') <= 'z');
}

// The next place where a name begins with `start`.
std::size_t find_name(std::string_view text, std::string_view start, std::size_t from = 0) {
  for (from = text.find(start, from); from != std::string_view::npos;
       from = text.find(start, from + 1)) {
    if (from == 0 || !is_name_letter(text[from - 1])) break;
  }
  return from;
}

// Between the braces of its definition. Empty if it is not found, as when a macro makes it.
Range body_of(std::string_view source, std::string_view function) {
  for (std::size_t at = find_name(source, function); at != std::string_view::npos;
       at = find_name(source, function, at + 1)) {
    const std::size_t after = source.find_first_not_of(" \t\r\n", at + function.size());
    const std::size_t open = source.find_first_of("{;", at);
    if (open == std::string_view::npos || source[after] != '(' || source[open] != '{') continue;
    std::size_t end = open + 1;
    for (int depth = 1; depth != 0 && end < source.size(); ++end)
      depth += source[end] == '{' ? 1 : source[end] == '}' ? -1 : 0;
    return {open, end};
  }
  return {};
}

// A structure's fields may each have a writer, so only built-in types count for more than a byte.
std::size_t element_size_of(std::string_view type) {
  constexpr std::array<std::pair<std::string_view, std::size_t>, 9> kSizes{{{"short", 2},
                                                                            {"ushort", 2},
                                                                            {"half", 2},
                                                                            {"int", 4},
                                                                            {"uint", 4},
                                                                            {"float", 4},
                                                                            {"long", 8},
                                                                            {"ulong", 8},
                                                                            {"double", 8}}};
  const std::string_view scalar = type.substr(0, type.find_last_not_of("0123456789* ") + 1);
  const auto* found =
      std::ranges::find(kSizes, scalar, [](const auto& entry) { return entry.first; });
  return found != kSizes.end() ? found->second : 1;
}

KernelFunction::Parameter describe_parameter(cl_kernel kernel, cl_uint index) {
  const auto query = [index](cl_kernel of, cl_uint name, std::size_t capacity, void* value,
                             std::size_t* size) {
    return core::cl().clGetKernelArgInfo(of, index, name, capacity, value, size);
  };
  const auto space = info_of<cl_uint>(query, kernel, CL_KERNEL_ARG_ADDRESS_QUALIFIER);
  const auto qualifiers = info_of<cl_bitfield>(query, kernel, CL_KERNEL_ARG_TYPE_QUALIFIER);
  const auto access = info_of<cl_uint>(query, kernel, CL_KERNEL_ARG_ACCESS_QUALIFIER);
  const std::string type = text_of(query, kernel, CL_KERNEL_ARG_TYPE_NAME);
  return {.name = text_of(query, kernel, CL_KERNEL_ARG_NAME),
          .is_const = (qualifiers & CL_KERNEL_ARG_TYPE_CONST) != 0 ||
                      space == CL_KERNEL_ARG_ADDRESS_CONSTANT ||
                      access == CL_KERNEL_ARG_ACCESS_READ_ONLY,
          .is_value = space == CL_KERNEL_ARG_ADDRESS_PRIVATE && !type.starts_with("image"),
          .element_size = element_size_of(type)};
}

}  // namespace

bool source_uses_atomics(std::string_view source, std::string_view kernel,
                         std::string_view all_kernels) {
  std::vector<Range> other_bodies;
  for (std::size_t from = 0;
       from < all_kernels.size() && find_name(source, "atom") != std::string_view::npos;) {
    const std::string_view name = all_kernels.substr(from, all_kernels.find(';', from) - from);
    if (name != kernel && !name.empty()) other_bodies.push_back(body_of(source, name));
    from += name.size() + 1;
  }
  for (const std::string_view start : {"atomic_", "atom_"}) {
    for (std::size_t at = find_name(source, start); at != std::string_view::npos;
         at = find_name(source, start, at + 1)) {
      if (std::ranges::none_of(other_bodies,
                               [at](Range body) { return body.contains({at, at + 1}); }))
        return true;
    }
  }
  return false;
}

std::shared_ptr<KernelFunction> describe_function(cl_kernel kernel, cl_program program,
                                                  std::string name) {
  const cl_icd_dispatch& cl = core::cl();
  auto function = std::make_shared<KernelFunction>(
      KernelFunction{.name = std::move(name), .credit = kFirstCredit});
  const bool can_ask = has_argument_info(program);
  const auto count = info_of<cl_uint>(cl.clGetKernelInfo, kernel, CL_KERNEL_NUM_ARGS);
  for (cl_uint index = 0; index < count; ++index)
    function->parameters.push_back(can_ask ? describe_parameter(kernel, index)
                                           : KernelFunction::Parameter{});
  function->ever_observed.resize(count);
  function->ever_changed.resize(count);
  const std::string source = text_of(cl.clGetProgramInfo, program, CL_PROGRAM_SOURCE);
  function->may_use_atomics =
      source.empty() || find_name(source, "#include") != std::string_view::npos ||
      source_uses_atomics(source, function->name,
                          text_of(cl.clGetProgramInfo, program, CL_PROGRAM_KERNEL_NAMES));
  return function;
}

const KernelFunction::Parameter& KernelFunction::parameter(unsigned index) const {
  return parameters.at(index);
}

void KernelFunction::expect(Access& access, std::uint64_t signature, bool is_only_writable) const {
  signature += access.argument;
  if (!lessons.empty() && lessons[signature % kLessonsKept].signature == signature) {
    access.expected = lessons[signature % kLessonsKept].expected;
    access.expected_unchanged = lessons[signature % kLessonsKept].unchanged;
  } else if (is_only_writable &&
             (ever_changed[access.argument] || !ever_observed[access.argument])) {
    access.expected = Access::Expected::writes_some;  // Or else the kernel would do nothing.
  }
}

// A launch that changes nothing may have written the same values again, and so teaches nothing.
void KernelFunction::learn(const Access& observed, std::uint64_t signature) {
  ever_observed[observed.argument] = true;
  if (!observed.has_changed()) return;
  ever_changed[observed.argument] = true;
  signature += observed.argument;
  lessons.resize(kLessonsKept);
  const std::optional<std::uint64_t> unchanged = observed.changed->unchanged_of_whole();
  lessons[signature % kLessonsKept] = {
      signature, unchanged ? Access::Expected::writes_all : Access::Expected::writes_some,
      unchanged.value_or(0)};
}

bool KernelFunction::takes_observation(std::uint64_t bytes) {
  const std::int64_t cost = kFixedCost + static_cast<std::int64_t>(bytes);
  credit = std::min(credit + cost / kLaunchesForOneObservation, kFirstCredit);
  if (forced_observations != 0) {
    --forced_observations;
    return true;
  }
  if (credit <= 0) return false;
  credit -= cost;
  return true;
}

}  // namespace clpulse::check
