#include "clpulse/named_range.hpp"

#include <utility>

#include "report/options.hpp"
#include "report/range_service.h"

namespace clpulse {
namespace {

// With no report asked for, a NamedRange must not be what starts OpenCL.
const clpulse_range_service* find_range_service() noexcept try {
  cl_platform_id platform = nullptr;
  if (!report::reports_requested() || clGetPlatformIDs(1, &platform, nullptr) != CL_SUCCESS)
    return nullptr;
  return static_cast<const clpulse_range_service*>(
      clGetExtensionFunctionAddressForPlatform(platform, CLPULSE_RANGE_SERVICE_NAME));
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
