#include "tune/problem.hpp"

#include <algorithm>
#include <array>
#include <exception>
#include <list>

#include "cache/program_build.hpp"
#include "cache/program_key.hpp"
#include "runtime/info.hpp"

namespace clpulse::tune {
namespace {

using runtime::info;

/// The most recently used builds of a kernel, failed ones included. Points that differ only in
/// their work-group size share one.
class Builds {
 public:
  Builds(cl_device_id device, const KernelData& kernel) : device_(device), kernel_(kernel) {}

  cl_kernel get(cl_command_queue queue, std::size_t point) {
    constexpr std::size_t most_kept = 64;
    const std::string options = kernel_.options + kernel_.points.macros(point);
    const auto found = std::ranges::find(builds_, options, &Build::options);
    if (found != builds_.end()) {
      builds_.splice(builds_.begin(), builds_, found);
    } else {
      if (builds_.size() == most_kept) builds_.pop_back();
      builds_.push_front(build(queue, options));
    }
    if (builds_.front().error) std::rethrow_exception(builds_.front().error);
    return builds_.front().kernel.get();
  }

 private:
  struct Build {
    std::string options;
    runtime::Owned<cl_kernel> kernel;
    std::exception_ptr error;
  };

  Build build(cl_command_queue queue, const std::string& options) const try {
    const auto context = info<cl_context>(clGetCommandQueueInfo, queue, CL_QUEUE_CONTEXT);
    const auto program = runtime::compile(context, {&device_, 1}, kernel_.source, options);
    return {options, create_kernel(program.get(), kernel_.name)};
  } catch (const Error&) {
    return {options, nullptr, std::current_exception()};
  }

  cl_device_id device_;
  const KernelData& kernel_;
  std::list<Build> builds_;
};

std::optional<store::Key> key_if(bool storable, const store::Key& key) {
  return storable ? std::optional(key) : std::nullopt;
}

}  // namespace

runtime::Owned<cl_kernel> create_kernel(cl_program program, const std::string& name) {
  cl_int code = CL_SUCCESS;
  runtime::Owned<cl_kernel> kernel(clCreateKernel(program, name.c_str(), &code));
  runtime::check(code, "find the kernel " + name + " in its source");
  return kernel;
}

Launch set_up(cl_kernel kernel, const TunableKernel::Setup& setup,
              const Configuration& configuration) {
  Launch launch = setup(kernel, configuration);
  if (launch.local.dimensions() == 0) launch.local = configuration.local();
  return launch;
}

Problem work_group_problem(cl_device_id device, cl_kernel kernel, const Range& global) {
  if (global.dimensions() == 0 || global[0] == 0 || global[1] == 0 || global[2] == 0) {
    throw Error(CL_INVALID_GLOBAL_WORK_SIZE,
                "the global size is empty, so there is nothing to tune");
  }
  const KernelIdentity identity = identify(kernel);
  Problem problem{.name = identity.name};
  const auto required = info<std::array<std::size_t, 3>>(clGetKernelWorkGroupInfo, kernel, device,
                                                         CL_KERNEL_COMPILE_WORK_GROUP_SIZE);
  if (required[0] != 0) {
    std::array<std::vector<std::size_t>, 3> only;
    for (std::size_t i = 0; i < global.dimensions(); ++i) only[i] = {required[i]};
    problem.points = std::make_shared<Points>(Space().work_group(only[0], only[1], only[2]));
  } else {
    problem.points = std::make_shared<Points>(Points::work_groups(
        global,
        runtime::info_list<std::size_t>(clGetDeviceInfo, device, CL_DEVICE_MAX_WORK_ITEM_SIZES),
        info<std::size_t>(clGetKernelWorkGroupInfo, kernel, device, CL_KERNEL_WORK_GROUP_SIZE)));
    problem.baseline = 0;
  }
  problem.key = key_if(identity.storable, identity.key + problem.points->key());
  problem.run = [=, points = problem.points](cl_command_queue queue, std::size_t point) {
    return time_kernel(queue, kernel, {global, points->configuration(point).local()});
  };
  return problem;
}

Problem space_problem(cl_device_id device, const KernelData& kernel,
                      const TunableKernel::Setup& setup) {
  // After an edit to a header, the compiler would read other code than the key stands for.
  const bool storable =
      kernel.source_key && kernel.source_key == runtime::source_key(kernel.source, kernel.options);
  const auto run = [&, builds = std::make_shared<Builds>(device, kernel)](cl_command_queue queue,
                                                                          std::size_t point) {
    cl_kernel built = builds->get(queue, point);
    return time_kernel(queue, built, set_up(built, setup, kernel.points.configuration(point)));
  };
  return {.name = kernel.name,
          .key = key_if(storable, kernel.key),
          .points = {&kernel.points, [](const Points*) {}},
          .run = run};
}

Problem candidates_problem(const CandidatesData& candidates) {
  if (candidates.names.empty()) {
    throw Error(CL_INVALID_VALUE, candidates.name + " has no candidates; add at least one");
  }
  const auto run = [&](cl_command_queue queue, std::size_t point) {
    return time_operation(queue, candidates.operations[point]);
  };
  return {.name = candidates.name,
          .key = key_if(candidates.storable, candidates.key),
          .points = std::make_shared<Points>(candidates.names),
          .baseline = 0,
          .run = run};
}

}  // namespace clpulse::tune
