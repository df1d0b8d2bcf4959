// One finding, as the layer makes it and the command completes and prints it.
#pragma once

#include <vector>

#include "check/kinds.hpp"

namespace clpulse::check {

struct Frame {
  std::string module;
  std::uint64_t address = 0;  ///< Within the call instruction, as the module was linked.
  // The command adds these, where there is debug information.
  std::string function;
  std::string file;
  int line = 0;
};

/// A command, or a call that enqueues none, and its part in a finding.
struct Party {
  std::string name;  ///< Such as "kernel", "read_buffer" or "clFinish".
  std::string kernel;
  unsigned queue = 0;  ///< Zero for none.
  std::string role;    ///< Such as "writes it".
  int argument = -1;
  std::string argument_name;
  std::vector<Frame> stack;  ///< Innermost first.
};

struct Finding {
  Kind kind = Kind::race;
  /// Tells apart findings of one kind with the same parties.
  std::string topic;
  std::string message;
  /// If there is one, it follows the count, in place of the message, for a count above one.
  std::string plural;
  std::uint64_t count = 1;
  bool count_is_final = true;  ///< False if the process may have died before telling the last.
  struct Bytes {
    std::string memory;
    std::uint64_t begin = 0;
    std::uint64_t end = 0;
  };
  std::optional<Bytes> bytes;
  std::vector<std::string> details;
  std::vector<Party> parties;
  std::string fix;
};

/// Such as "kernel 'blur'" or "read_buffer", and the same with " on queue 2".
std::string description_of(std::string_view name, std::string_view kernel);
std::string description_of(std::string_view name, std::string_view kernel, unsigned queue);

/// The message with its count.
std::string headline_of(const Finding& finding);
/// All its lines, from "KIND: ", with no final line end.
std::string report_of(const Finding& finding);

}  // namespace clpulse::check
