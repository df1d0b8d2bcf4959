// C's handles are numbers in a table, and are never used twice, so that a stale or mistyped one is
// an error. Any thread may call these.
#pragma once

#include <memory>

#include "c_api/arguments.hpp"
#include "clpulse/clpulse.hpp"

namespace clpulse::c_api {

struct HandleKind {
  const char* name;
  cl_int error = CL_INVALID_VALUE;
};

void* add_handle(const HandleKind& kind, std::shared_ptr<void> object);
/// These two throw BadArgument.
std::shared_ptr<void> find_handle(const HandleKind& kind, const void* handle);
void remove_handle(const HandleKind& kind, const void* handle);

/// The object, which lives on if another thread releases its handle.
template <typename Handle>
auto object_of(Handle* handle) {
  return std::static_pointer_cast<typename Handle::Object>(find_handle(Handle::kind, handle));
}

/// The body of a call that makes a handle, which is null after a failure. `make` returns a pointer.
template <typename Handle, typename Make>
cl_int create(const char* call, Handle** handle, const Make& make) {
  return guarded(call, [&] {
    *required(handle, "the place for the new handle") = nullptr;
    std::shared_ptr<typename Handle::Object> object = make();
    *handle = static_cast<Handle*>(add_handle(Handle::kind, std::move(object)));
  });
}

template <typename Handle>
cl_int release(const char* call, Handle* handle) {
  return guarded(call, [&] { remove_handle(Handle::kind, handle); });
}

}  // namespace clpulse::c_api

// No object of these types exists. Each says what its handles stand for.
#define CLPULSE_HANDLE(name, ObjectType, ...)                                           \
  struct clpulse_##name##_s {                                                           \
    using Object = ObjectType; /* NOLINT(bugprone-macro-parentheses) */                 \
    static constexpr clpulse::c_api::HandleKind kind{#name __VA_OPT__(, ) __VA_ARGS__}; \
  }

CLPULSE_HANDLE(queue, clpulse::Queue, CL_INVALID_COMMAND_QUEUE);
CLPULSE_HANDLE(event, clpulse::Event, CL_INVALID_EVENT);
CLPULSE_HANDLE(command, clpulse::Command, CL_INVALID_EVENT);
CLPULSE_HANDLE(tunable, clpulse::TunableKernel);
CLPULSE_HANDLE(candidates, clpulse::Candidates);
CLPULSE_HANDLE(outputs, clpulse::Outputs);
