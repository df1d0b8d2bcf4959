#include "check/kinds.hpp"

#include <algorithm>
#include <stdexcept>

namespace clpulse::check {

Kind kind_named(std::string_view name) {
  std::string plain;
  for (const char letter : name) {
    if (letter != ' ')
      plain += letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter + 'a' - 'A') : letter;
  }
  const auto* found = std::ranges::find(kKindNames, plain);
  if (found == kKindNames.end()) {
    throw std::invalid_argument("'" + std::string(name) +
                                "' is not a kind of finding. The kinds are " +
                                names_of(Kinds().set()));
  }
  return static_cast<Kind>(found - kKindNames.begin());
}

Kinds kinds_named(std::string_view list) {
  Kinds kinds;
  for (std::size_t from = 0; from < list.size();) {
    const std::string_view name = list.substr(from, list.find(',', from) - from);
    kinds.set(static_cast<std::size_t>(kind_named(name)));
    from += name.size() + 1;
  }
  return kinds;
}

std::string names_of(Kinds kinds) {
  std::string list;
  for (std::size_t kind = 0; kind < kinds.size(); ++kind) {
    if (kinds[kind]) list.append(list.empty() ? "" : ",").append(kKindNames.at(kind));
  }
  return list;
}

}  // namespace clpulse::check
