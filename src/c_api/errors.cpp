#include "c_api/errors.hpp"

#include <cxxabi.h>
#include <pthread.h>

#include <cstdlib>
#include <cstring>

#include "clpulse/program_cache.hpp"
#include "common/names.hpp"

namespace clpulse::c_api {
namespace {

thread_local clpulse_error_kind last_kind = CLPULSE_ERROR_OTHER;
thread_local std::uint64_t failures = 0;

// Not a thread_local string, which would be gone before the exit handlers run.
pthread_key_t message_key() {
  static const pthread_key_t key = [] {
    pthread_key_t made{};
    pthread_key_create(&made, std::free);
    return made;
  }();
  return key;
}

cl_int keep(cl_int code, const char* message, clpulse_error_kind kind = CLPULSE_ERROR_OTHER) {
  void* before = pthread_getspecific(message_key());
  pthread_setspecific(message_key(), strdup(message));
  std::free(before);
  last_kind = kind;
  ++failures;
  return code;
}

template <typename Class>
bool is(const Error& error) {
  return dynamic_cast<const Class*>(&error) != nullptr;
}

clpulse_error_kind kind_of(const Error& error) {
  if (is<RecorderLostError>(error)) return CLPULSE_ERROR_RECORDER_LOST;
  if (is<CommandError>(error)) return CLPULSE_ERROR_COMMAND;
  if (is<UnsupportedError>(error)) return CLPULSE_ERROR_UNSUPPORTED;
  if (is<TimingDisabledError>(error)) return CLPULSE_ERROR_TIMING_DISABLED;
  if (is<NotRecordedError>(error)) return CLPULSE_ERROR_NOT_RECORDED;
  if (is<DeviceMismatchError>(error)) return CLPULSE_ERROR_DEVICE_MISMATCH;
  if (is<InterprocessTimingError>(error)) return CLPULSE_ERROR_INTERPROCESS_TIMING;
  if (is<HandleError>(error)) return CLPULSE_ERROR_IPC_HANDLE;
  return is<BuildError>(error) ? CLPULSE_ERROR_BUILD : CLPULSE_ERROR_OTHER;
}

}  // namespace

// The sanitizer takes the reference to __forced_unwind, which has no object, for a null one.
__attribute__((no_sanitize("null"))) cl_int guarded(const char* call,
                                                    FunctionRef<void()> body) try {
  try {
    body();
    return CL_SUCCESS;
  } catch (const BadArgument& bad) {
    throw Error(bad.code, std::string(call) + ": " + bad.what());
  }
} catch (const abi::__forced_unwind&) {
  throw;  // The thread is cancelled, which must not be stopped.
} catch (const Error& error) {
  return keep(error.code(), error.what(), kind_of(error));
} catch (const std::bad_alloc&) {
  return keep(CL_OUT_OF_HOST_MEMORY, "out of memory");
} catch (const std::exception& error) {
  return keep(CL_INVALID_OPERATION, error.what());
} catch (...) {
  return keep(CL_INVALID_OPERATION, "a callback threw an exception");
}

void call_back(const char* what, FunctionRef<cl_int()> callback) {
  const std::uint64_t before = failures;
  const cl_int code = callback();
  if (code == CL_SUCCESS) return;
  throw Error(code, failures != before ? clpulse_last_error() : std::string(what) + " failed");
}

}  // namespace clpulse::c_api

int clpulse_version() { return CLPULSE_VERSION; }

const char* clpulse_last_error() {
  const void* message = pthread_getspecific(clpulse::c_api::message_key());
  return message != nullptr ? static_cast<const char*>(message) : "";
}

clpulse_error_kind clpulse_last_error_kind() { return clpulse::c_api::last_kind; }

const char* clpulse_error_name(cl_int code) {
  return clpulse::error_name(code).data();  // NOLINT(bugprone-suspicious-stringview-data-usage)
}

cl_int clpulse_fail(cl_int code, const char* message) {
  return clpulse::c_api::keep(code, message != nullptr ? message : "a callback failed");
}
