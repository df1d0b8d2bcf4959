#include "check/calls.hpp"

#include <utility>

#include "check/failures.hpp"
#include "check/flushes.hpp"

namespace clpulse::check {
namespace {

thread_local ProgramCall* innermost_call = nullptr;

}  // namespace

ProgramCall::ProgramCall(std::string_view its_name, const void* frame)
    : name(its_name), frame_(frame), outer_(std::exchange(innermost_call, this)) {
  note_call(name, true);
  if (!options().finds(Kind::hang)) return;
  const bool builds =
      name == "clBuildProgram" || name == "clCompileProgram" || name == "clLinkProgram";
  activity.begin(builds ? Activity::Type::build : Activity::Type::call, {name, {}, 0, site()});
}

ProgramCall::~ProgramCall() {
  activity.end();
  note_call(name, false);
  innermost_call = outer_;
}

ProgramCall* ProgramCall::current() { return innermost_call; }

Actor ProgramCall::actor() {
  if (innermost_call != nullptr) return {innermost_call->name, {}, 0, innermost_call->site()};
  return {"a call of the clpulse library", {}, 0, site_above(__builtin_frame_address(0))};
}

const Site* ProgramCall::site() {
  if (!site_) site_ = site_above(frame_);
  return *site_;
}

cl_int ProgramCall::admit(std::span<const Handles> arguments) {
  return options().tracks_handles() ? check_handles(name, arguments) : CL_SUCCESS;
}

void ProgramCall::finish(Handles result, cl_int error) try {
  if (error != CL_SUCCESS && options().strict) report_error(error);
  if (result.type == Handles::Type::none || !options().tracks_handles()) return;
  shares_result_early ? stop_counting(result.value) : note_created(result);
} catch (const std::bad_alloc&) {
  return;
}

}  // namespace clpulse::check
