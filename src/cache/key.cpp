#include "cache/key.hpp"

#include <fmt/format.h>
#include <xxhash.h>

namespace clpulse::store {

std::string digest(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

KeyBuilder& KeyBuilder::add(std::string_view field) {
  fields_.append(std::to_string(field.size())).append(":").append(field);
  return *this;
}

KeyBuilder& KeyBuilder::add(std::uint64_t field) { return add(std::to_string(field)); }

}  // namespace clpulse::store
