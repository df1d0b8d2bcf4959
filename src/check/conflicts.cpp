#include "check/conflicts.hpp"

#include <fmt/format.h>

#include "check/kernel_function.hpp"

namespace clpulse::check {
namespace {

using Mode = Access::Mode;
using Expected = Access::Expected;

// A kernel with this many work items for each element that was left alone must use others too.
constexpr std::uint64_t kItemsForUnchangedElement = 8;

// What was seen of this launch comes before what was expected of it.
std::optional<std::uint64_t> unchanged_of_whole(const Access& launch) {
  if (launch.has_changed()) return launch.changed->unchanged_of_whole();
  return launch.expected == Expected::writes_all ? std::optional(launch.expected_unchanged)
                                                 : std::nullopt;
}

// The first bytes that `writer` is known to write and `other` to use.
std::optional<Range> overwritten_bytes(const Access& writer, const Access& other) {
  if (writer.mode == Mode::read) return std::nullopt;
  const auto shared_with_other = [&](const auto& written) -> std::optional<Range> {
    if (other.mode != Mode::argument) return first_shared_run(written, other.region);
    return other.has_changed() ? first_shared_run(written, *other.changed) : std::nullopt;
  };
  const bool covers_argument = other.mode == Mode::argument && writer.region.covers(other.region);
  if (writer.mode == Mode::write)
    return covers_argument ? other.region.extent() : shared_with_other(writer.region);

  if (const std::optional<std::uint64_t> unchanged = unchanged_of_whole(writer)) {
    if (*unchanged == 0)
      return covers_argument ? other.region.extent() : shared_with_other(writer.region);
    // The rest may be a border, which the other command alone uses.
    const bool uses_more = other.mode == Mode::argument
                               ? covers_argument && other.region.covers(writer.region) &&
                                     other.work_items >= *unchanged * kItemsForUnchangedElement
                               : other.region.covers(writer.region);
    if (uses_more) return writer.region.extent();
  }
  if (writer.has_changed()) return shared_with_other(*writer.changed);
  const bool is_wholly_used = other.mode != Mode::argument && other.region.covers(writer.region);
  return writer.expected != Expected::nothing && is_wholly_used
             ? std::optional(writer.region.extent())
             : std::nullopt;
}

bool may_write(const Access& access) {
  if (access.mode != Mode::argument) return access.mode == Mode::write;
  return access.is_writer() || !access.function->parameter(access.argument).is_const;
}

bool may_be_atomic_updates(const Access& one, const Access& other) {
  if (one.may_synchronize || other.may_synchronize) return true;
  const auto updates = [](const Access& access) {
    return access.mode == Mode::argument && access.function->may_use_atomics &&
           (access.has_changed() || access.expected != Expected::nothing);
  };
  return updates(one) && updates(other);
}

std::string role_of(const Access& access) {
  if (access.kind == Kind::lifetime) return "frees it";
  if (access.mode != Mode::argument) return access.mode == Mode::write ? "writes it" : "reads it";
  if (access.has_changed()) return "writes it";
  return access.expected != Expected::nothing ? "is expected to write it" : "is given it";
}

Party party_of(const Access& access, std::string role) {
  Party party = access.operation->actor.party(std::move(role));
  if (access.mode != Mode::argument) return party;
  party.argument = static_cast<int>(access.argument);
  party.argument_name = access.function->parameter(access.argument).name;
  return party;
}

std::string name_of(const MemoryName& memory) {
  return memory.number != 0 ? fmt::format("{} {}", memory.type, memory.number)
                            : std::string(memory.type);
}

std::string fix_for(const Actor& earlier, const Actor& later) {
  if (earlier.queue == later.queue) {
    return fmt::format(
        "put the event of the earlier {} in the wait list of the later {}, or a barrier between "
        "them",
        earlier.what(), later.what());
  }
  return fmt::format(
      "put the event of {} in the wait list of {} and flush queue {}, or finish that queue first",
      earlier.where(), later.where(), earlier.queue);
}

std::optional<Conflict> wanted_conflict(const Access& one, const Access& other) {
  if (one.operation->is_void || other.operation->is_void) return std::nullopt;
  const std::optional<Conflict> conflict = conflict_between(one, other);
  return conflict && (options().strict || !conflict->in_doubt) ? conflict : std::nullopt;
}

}  // namespace

std::optional<Conflict> conflict_between(const Access& one, const Access& other) {
  std::optional<Range> bytes = overwritten_bytes(one, other);
  if (!bytes) bytes = overwritten_bytes(other, one);
  const bool frees = one.kind == Kind::lifetime || other.kind == Kind::lifetime;
  if (bytes) return Conflict{*bytes, !frees && may_be_atomic_updates(one, other)};
  if (!may_write(one) && !may_write(other)) return std::nullopt;
  bytes = first_shared_run(one.region, other.region);
  return bytes ? std::optional(Conflict{*bytes, true}) : std::nullopt;
}

Finding::Bytes bytes_of(const MemoryName& memory, Range range) {
  const std::string name = memory.number != 0
                               ? fmt::format("{} ({} bytes)", name_of(memory), memory.range.size())
                               : fmt::format("host memory at {:#x}", memory.range.begin);
  return {name, range.begin - memory.range.begin, range.end - memory.range.begin};
}

bool judge_unordered(const Access& earlier, const Access& later) {
  const std::optional<Conflict> conflict = wanted_conflict(earlier, later);
  if (!conflict) return false;
  const Actor& first = earlier.operation->actor;
  const Actor& second = later.operation->actor;
  const Kind kind = std::max(earlier.kind, later.kind);
  add_finding(
      {kind, conflict->in_doubt ? "possibly unordered" : "unordered", first, &second},
      [&](Finding& finding) {
        const MemoryName& memory =
            earlier.memory.number != 0 || later.memory.number == 0 ? earlier.memory : later.memory;
        finding.message = fmt::format(
            "{} and {} {} with no order between them", first.where(), second.where(),
            (conflict->in_doubt ? "may use the same bytes of " : "use ") + name_of(memory));
        finding.bytes = bytes_of(memory, conflict->bytes);
        finding.parties = {party_of(earlier, role_of(earlier)), party_of(later, role_of(later))};
        finding.fix = fix_for(first, second);
      });
  return true;
}

void judge_use_while_mapped(const Access& map, const Access& use) {
  std::optional<Conflict> conflict = wanted_conflict(map, use);
  // By the specification, a map of any part is a map of the whole object.
  if (!conflict && options().strict && (map.mode == Mode::write || may_write(use)))
    conflict = {use.region.extent(), true};
  if (!conflict) return;
  const Actor& user = use.operation->actor;
  add_finding({Kind::mapping, conflict->in_doubt ? "possibly mapped" : "mapped",
               map.operation->actor, &user},
              [&](Finding& finding) {
                const char* purpose = map.mode == Mode::write ? "writing" : "reading";
                finding.message = fmt::format("{} uses {} while {} is mapped for {}", user.where(),
                                              name_of(map.memory),
                                              conflict->in_doubt ? "part of it" : "it", purpose);
                finding.bytes = bytes_of(map.memory, conflict->bytes);
                finding.parties = {party_of(map, "maps it"), party_of(use, role_of(use))};
                finding.fix = "unmap it first, and make " + user.what() + " wait for the unmap";
              });
}

void report_free_while_pending(const Access& pending, const Actor& freer,
                               const MemoryName& memory) {
  const Actor& user = pending.operation->actor;
  add_finding({Kind::lifetime, "freed", user, &freer}, [&](Finding& finding) {
    finding.message = fmt::format("{} frees {} before the program has waited for {}", freer.what(),
                                  name_of(memory), user.where());
    finding.bytes = bytes_of(
        memory, first_shared_run(pending.region, Region(memory.range)).value_or(memory.range));
    finding.parties = {party_of(pending, role_of(pending)),
                       freer.party("frees it, and does not wait")};
    finding.fix = "wait for " + user.what() + " first, or enqueue the freeing behind it";
  });
}

}  // namespace clpulse::check
