#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace clpulse::store {

/// The name of an entry: 32 hexadecimal digits from KeyBuilder.
using Key = std::string;

/// The 128-bit XXH3 hash of `bytes`, as 32 hexadecimal digits.
std::string digest(std::string_view bytes);

/// Hashes a list of fields. Each carries its length, so ("ab", "c") and ("a", "bc") differ.
/// The result is the same on every machine, and stored keys depend on its staying so.
class KeyBuilder {
 public:
  KeyBuilder& add(std::string_view field);
  KeyBuilder& add(std::uint64_t field);
  Key key() const { return digest(fields_); }

 private:
  std::string fields_;
};

}  // namespace clpulse::store
