// Whether two accesses with no order between them are a mistake, and the report if they are.
#pragma once

#include "check/access.hpp"

namespace clpulse::check {

struct Conflict {
  Range bytes;
  /// It is only possible, and so is for --strict.
  bool in_doubt = false;
};

std::optional<Conflict> conflict_between(const Access& one, const Access& other);

/// Reports the conflict, if there is one that is wanted, and returns whether there was.
bool judge_unordered(const Access& earlier, const Access& later);
/// The same for a command that was enqueued while `map` was open.
void judge_use_while_mapped(const Access& map, const Access& use);
void report_free_while_pending(const Access& pending, const Actor& freer, const MemoryName& memory);

/// Such as "buffer 2", with the bytes counted from its start.
Finding::Bytes bytes_of(const MemoryName& memory, Range range);

}  // namespace clpulse::check
