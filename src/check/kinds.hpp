// The kinds of finding, for the layer and for the command.
#pragma once

#include <array>
#include <bitset>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace clpulse::check {

enum class Kind : std::uint8_t {
  race,
  host_memory,
  mapping,
  lifetime,
  flush,
  blocking,
  leak,
  failure,
  hang,
};

inline constexpr std::array<std::string_view, 9> kKindNames{
    "race", "host-memory", "mapping", "lifetime", "flush", "blocking", "leak", "failure", "hang"};

using Kinds = std::bitset<kKindNames.size()>;

/// What `run --check` looks for.
inline constexpr const char* kKindsOfRun = "flush,blocking,leak,hang";

// How the command passes its options to the layer.
inline constexpr const char* kCheckVariable = "CLPULSE_CHECK";
inline constexpr const char* kKindsVariable = "CLPULSE_CHECK_KINDS";
inline constexpr const char* kStrictVariable = "CLPULSE_CHECK_STRICT";

inline std::string_view name_of(Kind kind) { return kKindNames.at(static_cast<std::size_t>(kind)); }

/// In any letter case. Throws std::invalid_argument, with the names that there are.
Kind kind_named(std::string_view name);
/// The same for names with commas between them.
Kinds kinds_named(std::string_view list);
std::string names_of(Kinds kinds);

}  // namespace clpulse::check
