#include "clpulse/named_range.hpp"

#include <dlfcn.h>

#include <sstream>
#include <utility>

#include "report/options.hpp"
#include "report/range_service.h"

namespace clpulse {
namespace {

// It makes no OpenCL call, since the program may yet fork, or choose its drivers.
const clpulse_range_service* find_range_service() noexcept try {
  if (!report::reports_requested()) return nullptr;
  std::istringstream layers(text_variable("OPENCL_LAYERS"));
  for (std::string path; std::getline(layers, path, ':');) {
    void* layer = path.ends_with("libclpulse_layer.so") ? dlopen(path.c_str(), RTLD_LAZY) : nullptr;
    if (void* entry = layer != nullptr ? dlsym(layer, CLPULSE_RANGE_SERVICE_NAME) : nullptr)
      return reinterpret_cast<const clpulse_range_service* (*)()>(entry)();
  }
  return nullptr;
} catch (const std::bad_alloc&) {
  return nullptr;
}

const clpulse_range_service* range_service() {
  static const clpulse_range_service* const found = find_range_service();
  return found;
}

}  // namespace

NamedRange::NamedRange(std::string_view name) noexcept {
  if (const clpulse_range_service* service = range_service())
    handle_ = service->begin(name.data(), name.size());
}

void NamedRange::end() noexcept {
  if (handle_ != 0) range_service()->end(std::exchange(handle_, 0));
}

}  // namespace clpulse
