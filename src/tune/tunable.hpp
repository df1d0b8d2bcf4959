#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cache/key.hpp"
#include "clpulse/tunable.hpp"
#include "tune/points.hpp"

namespace clpulse::tune {

struct CandidatesData {
  std::string name;
  std::vector<std::string> names;
  std::vector<Candidates::Operation> operations;
  store::Key key;        ///< Covers the names and the code.
  bool storable = true;  ///< False if the key misses some of the code.

  static const CandidatesData& of(const Candidates& candidates) { return *candidates.data_; }
};

struct KernelData {
  std::string source;
  std::string name;
  std::string options;
  Points points;
  std::optional<store::Key> source_key;  ///< When the object was made.
  store::Key key;                        ///< Covers all of the above.

  static const KernelData& of(const TunableKernel& kernel) { return *kernel.data_; }
};

struct KernelIdentity {
  std::string name;
  store::Key key;
  bool storable;  ///< False if the key misses some of the code.
};

KernelIdentity identify(cl_kernel kernel);

}  // namespace clpulse::tune
