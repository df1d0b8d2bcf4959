// Counts the program's references to each object, to find those used after their last release, and
// under --strict those never released. An object that was not seen being made is never blamed.
//
// Thread safety: any thread, with no lock held.
#pragma once

#include <CL/cl.h>

#include <span>

#include "check/findings.hpp"

namespace clpulse::check {

/// One handle among a call's arguments, or a list of them.
struct Handles {
  enum class Type : std::uint8_t { none, context, queue, memory, sampler, program, kernel, event };
  Type type = Type::none;
  bool is_list = false;
  cl_uint count = 0;
  const void* value = nullptr;  ///< The handle, or the list.
};

template <typename T>
constexpr Handles::Type type_of_handle() {
  using enum Handles::Type;
  if constexpr (std::is_same_v<T, cl_context>) return context;
  if constexpr (std::is_same_v<T, cl_command_queue>) return queue;
  if constexpr (std::is_same_v<T, cl_mem>) return memory;
  if constexpr (std::is_same_v<T, cl_sampler>) return sampler;
  if constexpr (std::is_same_v<T, cl_program>) return program;
  if constexpr (std::is_same_v<T, cl_kernel>) return kernel;
  if constexpr (std::is_same_v<T, cl_event>) return event;
  return none;
}

/// `count` carries a list's length over from the argument before it.
template <typename T>
Handles handles_in(T argument, cl_uint& count) {
  using Element = std::remove_pointer_t<T>;
  constexpr Handles::Type kListed = type_of_handle<std::remove_const_t<Element>>();
  if constexpr (std::is_same_v<T, cl_uint>) count = argument;
  if constexpr (type_of_handle<T>() != Handles::Type::none) {
    return {type_of_handle<T>(), false, 1, argument};
  } else if constexpr (kListed != Handles::Type::none && std::is_const_v<Element>) {
    return {kListed, true, count, argument};
  } else {
    return {};
  }
}

template <typename T>
Handles one_handle(T handle) {
  return {type_of_handle<T>(), false, 1, handle};
}

/// Before a call. It counts a retain or a release. If the call names a released object, it reports
/// that and returns the specification's error.
cl_int check_handles(std::string_view call, std::span<const Handles> arguments) noexcept;

/// By the current call.
void note_created(Handles made) noexcept;
/// Something else keeps it alive for the program, as when a query returned it. Only a release too
/// many is blamed from now on.
void note_borrowed(const void* handle);
/// Nothing is known of it from now on.
void stop_counting(const void* handle);
/// The program has a function that makes objects unseen, perhaps at a released one's address.
void stop_blaming_handles();

/// An event is valid while its callback runs.
void note_callback(cl_event event, bool begins);

void report_unreleased_objects();

}  // namespace clpulse::check
