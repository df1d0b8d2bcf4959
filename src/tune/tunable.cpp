#include "tune/tunable.hpp"

#include <algorithm>

#include "cache/program_key.hpp"
#include "cache/program_origin.hpp"
#include "runtime/info.hpp"

namespace clpulse {
namespace {

void require_name(const std::string& name, const std::string& of) {
  if (name.empty()) throw Error(CL_INVALID_VALUE, of + " needs a name");
}

std::shared_ptr<tune::CandidatesData> with_candidate(const tune::CandidatesData& before,
                                                     std::string name, std::string_view code,
                                                     Candidates::Operation operation) {
  require_name(name, "a candidate");
  if (std::ranges::count(before.names, name) > 0) {
    throw Error(CL_INVALID_VALUE, before.name + " has a candidate named " + name + " already");
  }
  if (!operation) throw Error(CL_INVALID_VALUE, "the candidate " + name + " is an empty function");
  auto after = std::make_shared<tune::CandidatesData>(before);
  after->key = store::KeyBuilder().add(before.key).add(name).add(code).key();
  after->names.push_back(std::move(name));
  after->operations.push_back(std::move(operation));
  return after;
}

}  // namespace

tune::KernelIdentity tune::identify(cl_kernel kernel) {
  std::string name = runtime::info_text(clGetKernelInfo, kernel, CL_KERNEL_FUNCTION_NAME);
  const runtime::Origin origin =
      runtime::origin_of(runtime::info<cl_program>(clGetKernelInfo, kernel, CL_KERNEL_PROGRAM));
  store::Key key = store::KeyBuilder().add("kernel").add(name).add(origin.key).key();
  return {std::move(name), std::move(key), origin.complete};
}

Candidates::Candidates(std::string name) {
  require_name(name, "a set of candidates");
  store::Key key = store::KeyBuilder().add("candidates").add(name).key();
  data_ = std::make_shared<tune::CandidatesData>(
      tune::CandidatesData{.name = std::move(name), .key = std::move(key)});
}

Candidates& Candidates::add(std::string name, std::initializer_list<Ref<cl_kernel>> kernels,
                            Operation operation) {
  std::string code;
  bool storable = data_->storable;
  for (const Ref<cl_kernel>& kernel : kernels) {
    const tune::KernelIdentity identity = tune::identify(kernel.get());
    code += identity.key;
    storable = storable && identity.storable;
  }
  auto data = with_candidate(*data_, std::move(name), code, std::move(operation));
  data->storable = storable;
  data_ = std::move(data);
  return *this;
}

Candidates& Candidates::add(std::string name, std::string_view version, Operation operation) {
  data_ = with_candidate(*data_, std::move(name), version, std::move(operation));
  return *this;
}

TunableKernel::TunableKernel(std::string source, std::string name, const Space& space,
                             std::string options) {
  require_name(name, "a kernel");
  auto data = std::make_shared<tune::KernelData>(tune::KernelData{
      std::move(source), std::move(name), std::move(options), tune::Points(space)});
  data->source_key = runtime::source_key(data->source, data->options);
  data->key = store::KeyBuilder()
                  .add("space")
                  .add(data->name)
                  .add(data->source_key.value_or(data->source))
                  .add(data->options)
                  .add(data->points.key())
                  .key();
  data_ = std::move(data);
}

}  // namespace clpulse
