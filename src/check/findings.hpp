// Counts findings, and sends them to the command as they are made, so that they survive a crash.
// With no command to tell, they are printed at exit.
//
// Thread safety: any thread, under any lock but the model's.
#pragma once

#include "check/options.hpp"
#include "check/sites.hpp"
#include "common/function_ref.hpp"

namespace clpulse::check {

/// A command, or a call that enqueues none.
struct Actor {
  std::string_view name;  ///< A constant.
  std::string kernel;
  unsigned queue = 0;
  const Site* site = nullptr;

  std::string what() const { return description_of(name, kernel); }
  std::string where() const { return description_of(name, kernel, queue); }
  Party party(std::string role = {}) const;
};

/// What is counted together. `topic` is a constant.
struct Occurrence {
  Kind kind;
  std::string_view topic;
  const Actor& first;
  const Actor* second = nullptr;
  std::uint64_t count = 1;
};

using FindingId = std::size_t;

/// Counts it, unless its kind is not wanted. Only the first time is `describe` asked for the text.
FindingId add_finding(const Occurrence& occurrence, FunctionRef<void(Finding&)> describe);
/// Takes back one count, for which the program has turned out not to be to blame.
void withdraw_finding(FindingId finding);

/// What the checks had to leave out.
enum class Unchecked : std::uint8_t {
  unobserved_launch,
  unknown_memory,
  fine_grained_memory,
  opaque_command,
  unwrapped_function,
  forgotten_command,
  sampled_source,
  unverified_source,
};
void count_unchecked(Unchecked what, std::uint64_t count = 1);
void count_command();

/// Sends or prints what is left. True if the process itself must fail for what it printed.
bool close_findings();

}  // namespace clpulse::check
