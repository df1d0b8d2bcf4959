#include "check/calls.hpp"
#include "common/dispatch_calls.hpp"

namespace clpulse::check {
namespace {

cl_icd_dispatch unwrapped{};

template <ConstantText Name, auto Slot, typename Result, typename... Args>
void wrap_slot(Result(CL_API_CALL*& slot)(Args...)) {
  if (slot == nullptr) return;
  slot = [](Args... args) -> Result { return checked_call(Name.text, unwrapped.*Slot, args...); };
}

}  // namespace

void wrap_calls(cl_icd_dispatch& table) {
  unwrapped = table;
#define CLPULSE_WRAP(name) wrap_slot<#name, &cl_icd_dispatch::name>(table.name);
  CLPULSE_FOR_EACH_CALL(CLPULSE_WRAP)
#undef CLPULSE_WRAP
}

}  // namespace clpulse::check
