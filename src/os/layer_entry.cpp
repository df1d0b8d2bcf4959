#include "os/layer_entry.hpp"

#include <dlfcn.h>
#include <unwind.h>

#include <algorithm>
#include <cstdlib>
#include <string>
#include <string_view>

#include "common/info.hpp"
#include "os/variables.hpp"

namespace clpulse {
namespace {

constexpr cl_uint kSlotsInOpenCl3 = 149;
constexpr cl_uint kOurSlots = sizeof(cl_icd_dispatch) / sizeof(void*);

// From cl_layer.h, whose declarations of the entry points differ between releases.
constexpr cl_uint kApiVersionQuery = 0x4240;
constexpr cl_uint kNameQuery = 0x4241;
constexpr cl_uint kApiVersion = 100;

}  // namespace

bool LayerInit::valid() const {
  return slots >= kSlotsInOpenCl3 && next != nullptr && slots_out != nullptr &&
         table_out != nullptr;
}

cl_icd_dispatch LayerInit::next_table() const {
  cl_icd_dispatch table{};
  std::memcpy(&table, next, std::min(slots, kOurSlots) * sizeof(void*));
  return table;
}

cl_int LayerInit::answer(const cl_icd_dispatch& table) const {
  *slots_out = std::min(slots, kOurSlots);
  *table_out = &table;
  return CL_SUCCESS;
}

cl_int layer_info(const char* name, cl_uint query, std::size_t capacity, void* value,
                  std::size_t* size) {
  const InfoReply reply{capacity, value, size};
  if (query == kApiVersionQuery) return reply.with(kApiVersion);
  return query == kNameQuery ? reply.text(name) : CL_INVALID_VALUE;
}

void keep_loaded(const void* address) {
  Dl_info module{};
  if (dladdr(address, &module) == 0) return;
  dlopen(module.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}

void prepare_unwinder() {
  _Unwind_Backtrace([](_Unwind_Context*, void*) { return _URC_NORMAL_STOP; }, nullptr);
}

void stay_in_environment(const void* address) {
  const std::string layers = text_variable("OPENCL_LAYERS");
  Dl_info module{};
  if (layers.empty() || dladdr(address, &module) == 0) return;
  const std::string_view path = module.dli_fname;
  if (layers.find(path.substr(path.rfind('/') + 1)) != std::string::npos) return;
  // Replacing a variable swaps one pointer, which other threads' getenv calls survive.
  setenv("OPENCL_LAYERS", (layers + ':' + module.dli_fname).c_str(), 1);
}

}  // namespace clpulse
