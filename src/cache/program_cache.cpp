#include "clpulse/program_cache.hpp"

#include "cache/program_build.hpp"
#include "runtime/info.hpp"

namespace clpulse {

BuildError::BuildError(cl_int code, const std::string& log)
    : Error(code, "could not build the program; correct its source or options" +
                      (log.empty() ? "" : ". The compiler said:\n" + log)),
      log_(std::make_shared<const std::string>(log)) {}

Program::Program(std::shared_ptr<const runtime::BuiltProgram> built) noexcept
    : built_(std::move(built)) {}

cl_program Program::get() const noexcept { return built_->program.get(); }
bool Program::cache_hit() const noexcept { return built_->cache_hit; }
double Program::compile_time_ms() const noexcept { return built_->compile_time_ms; }
std::size_t Program::binary_size() const noexcept { return built_->binary_size; }
const std::string& Program::log() const noexcept { return built_->log; }

struct __attribute__((visibility("hidden"))) ProgramCache::Impl {
  store::Store store;
};

ProgramCache::ProgramCache() : impl_(std::make_shared<const Impl>()) {}

ProgramCache::ProgramCache(const std::filesystem::path& folder) {
  if (folder.empty()) throw Error(CL_INVALID_VALUE, "the cache's folder is empty; name one");
  store::Settings settings = store::Settings::from_environment();
  settings.folder = folder;
  impl_ = std::make_shared<const Impl>(Impl{store::Store(settings)});
}

Program ProgramCache::build(Ref<cl_context> context, std::string_view source,
                            std::string_view options) const {
  const auto devices =
      runtime::info_list<cl_device_id>(clGetContextInfo, context.get(), CL_CONTEXT_DEVICES);
  return runtime::build_cached(impl_->store, context.get(), devices, source, options);
}

Program ProgramCache::build(Ref<cl_context> context, Ref<cl_device_id> device,
                            std::string_view source, std::string_view options) const {
  cl_device_id only = device.get();
  return runtime::build_cached(impl_->store, context.get(), {&only, 1}, source, options);
}

}  // namespace clpulse
