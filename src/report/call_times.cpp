#include "report/call_times.hpp"

#include "common/dispatch_calls.hpp"
#include "report/journal_writer.hpp"

namespace clpulse::report {
namespace {

cl_icd_dispatch untimed{};
bool times_calls = false;
std::atomic<unsigned> numbers_given = 0;
thread_local Nanoseconds thread_waiting = 0;

template <ConstantText Name, auto Slot, typename Result, typename... Args>
void time_slot(Result(CL_API_CALL*& slot)(Args...)) {
  if (slot == nullptr) return;
  slot = [](Args... args) -> Result {
    const CallTimer timer(Name.text, call_number<Name>);
    return (untimed.*Slot)(args...);
  };
}

}  // namespace

void time_calls(cl_icd_dispatch& table) {
  untimed = table;
  times_calls = true;
#define CLPULSE_TIME(name) time_slot<#name, &cl_icd_dispatch::name>(table.name);
  CLPULSE_FOR_EACH_CALL(CLPULSE_TIME)
#undef CLPULSE_TIME
}

void count_as_waiting(Nanoseconds time) { thread_waiting += time; }

void count_call_since(Instant began, std::string_view name, std::atomic<unsigned>& number,
                      Nanoseconds waiting) {
  Counters* all = times_calls ? counters() : nullptr;
  if (all == nullptr) return;
  const Nanoseconds length = (steady_now() - began).count();
  if (unsigned none = 0; number.load(std::memory_order_relaxed) == 0)
    number.compare_exchange_strong(none, ++numbers_given);
  const unsigned own = number.load(std::memory_order_relaxed);
  if (own >= all->calls.size()) return;
  Counters::Call& call = all->calls[own];
  if (call.count.fetch_add(1, std::memory_order_relaxed) == 0) call.name.assign(name);
  if (waiting != 0) call.waiting.fetch_add(waiting, std::memory_order_relaxed);
  call.total.fetch_add(length, std::memory_order_release);
}

[[gnu::noinline]] CallTimer::CallTimer(std::string_view name, std::atomic<unsigned>& number)
    : name_(name), number_(number) {
  if (!times_calls) return;
  waiting_before_ = thread_waiting;
  began_ = steady_now();
}

[[gnu::noinline]] CallTimer::~CallTimer() {
  if (times_calls) count_call_since(began_, name_, number_, thread_waiting - waiting_before_);
}

}  // namespace clpulse::report
