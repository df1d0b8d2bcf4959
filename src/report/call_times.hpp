// The program's time in each OpenCL function. Any thread may use these.
#pragma once

#include <CL/cl_icd.h>

#include <atomic>
#include <string_view>

#include "common/constant_text.hpp"
#include "os/clock.hpp"
#include "report/journal.hpp"

namespace clpulse::report {

/// Wraps every call of the table. Until then, a CallTimer does nothing.
void time_calls(cl_icd_dispatch& table);
/// The call that this thread is in has spent that long waiting for commands.
void count_as_waiting(Nanoseconds time);

/// Counts the time until now toward a function. `number` is the function's own, and zero at first.
void count_call_since(Instant began, std::string_view name, std::atomic<unsigned>& number,
                      Nanoseconds waiting = 0);

/// The same for its life.
class CallTimer {
 public:
  CallTimer(std::string_view name, std::atomic<unsigned>& number);
  CallTimer(const CallTimer&) = delete;
  CallTimer& operator=(const CallTimer&) = delete;
  ~CallTimer();

 private:
  std::string_view name_;
  std::atomic<unsigned>& number_;
  Instant began_;
  Nanoseconds waiting_before_ = 0;
};

template <ConstantText Name>
inline std::atomic<unsigned> call_number = 0;

/// `timed<"clName", f>` is `f` under a CallTimer.
template <ConstantText Name, auto Function>
struct Timed;

template <ConstantText Name, typename Result, typename... Args,
          Result(CL_API_CALL* Function)(Args...)>
struct Timed<Name, Function> {
  static Result CL_API_CALL call(Args... args) {
    const CallTimer timer(Name.text, call_number<Name>);
    return Function(args...);
  }
};

template <ConstantText Name, auto Function>
inline constexpr auto timed = &Timed<Name, Function>::call;

}  // namespace clpulse::report
