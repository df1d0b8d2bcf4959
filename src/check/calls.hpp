// The outermost wrapper of every OpenCL call. It knows which call each thread is in and from where,
// and refuses one that names a released object.
#pragma once

#include <CL/cl_icd.h>

#include <tuple>

#include "check/handles.hpp"
#include "check/watchdog.hpp"
#include "common/constant_text.hpp"

namespace clpulse::check {

/// Spans one call of the program's, on the calling thread's stack. Nothing here throws.
class ProgramCall {
 public:
  /// `frame` is the address of the frame that it is in.
  ProgramCall(std::string_view its_name, const void* frame);
  ProgramCall(const ProgramCall&) = delete;
  ProgramCall& operator=(const ProgramCall&) = delete;
  ~ProgramCall();

  /// This thread's innermost. Null in a call of the library's.
  static ProgramCall* current();
  /// The current call's. No lock may be held the first time.
  static Actor actor();

  /// The error to refuse the call with, or CL_SUCCESS.
  cl_int admit(std::span<const Handles> arguments);
  void finish(Handles result, cl_int error);

  const std::string_view name;
  Activity activity;
  /// A callback may retain or release the new object before the call returns it.
  bool shares_result_early = false;

 private:
  const Site* site();

  const void* const frame_;
  ProgramCall* const outer_;
  std::optional<const Site*> site_;
};

template <typename Result, typename... Args>
[[gnu::noinline]] Result checked_call(std::string_view name, Result(CL_API_CALL* next)(Args...),
                                      Args... args) {
  ProgramCall call(name, __builtin_frame_address(0));
  cl_int error = CL_SUCCESS;
  if constexpr (sizeof...(Args) != 0) {
    // The count of a list is the argument before it.
    cl_uint count = 0;
    const std::array<Handles, sizeof...(Args)> named{handles_in(args, count)...};
    error = call.admit(named);
  }
  if constexpr (std::is_void_v<Result>) {
    if (error == CL_SUCCESS) next(args...);
  } else if constexpr (std::is_same_v<Result, cl_int>) {
    if (error != CL_SUCCESS) return error;
    error = next(args...);
    call.finish({}, error);
    return error;
  } else {
    std::tuple arguments(args...);
    auto& last = std::get<sizeof...(Args) - 1>(arguments);
    constexpr bool kHasErrorOutput = std::is_same_v<decltype(last), cl_int*&>;
    if constexpr (kHasErrorOutput) {
      if (last == nullptr) last = &error;
      *last = error;
    }
    if (error != CL_SUCCESS) return nullptr;
    Result result = std::apply(next, arguments);
    if constexpr (kHasErrorOutput) error = *last;
    cl_uint no_count = 0;
    call.finish(handles_in(result, no_count), error);
    return result;
  }
}

/// `checked<"clName", f>` is `f` within that wrapper.
template <ConstantText Name, auto Function>
struct Checked;

template <ConstantText Name, typename Result, typename... Args,
          Result(CL_API_CALL* Function)(Args...)>
struct Checked<Name, Function> {
  static Result CL_API_CALL call(Args... args) {
    return checked_call(Name.text, Function, args...);
  }
};

template <ConstantText Name, auto Function>
inline constexpr auto checked = &Checked<Name, Function>::call;

/// Wraps every call of the table.
void wrap_calls(cl_icd_dispatch& table);

}  // namespace clpulse::check
