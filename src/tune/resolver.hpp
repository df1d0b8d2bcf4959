#pragma once

#include <vector>

#include "clpulse/tuner.hpp"
#include "tune/journal.hpp"
#include "tune/problem.hpp"
#include "tune/record.hpp"

namespace clpulse::tune {

/// What all of one Tuner's problems share.
///
/// Thread safety: immutable.
struct TunerSetting {
  /// Throws Error for an invalid device or options.
  TunerSetting(cl_device_id its_device, TuneOptions its_options);

  cl_device_id device;
  TuneOptions options;
  store::Store store;
  std::vector<store::Tuning> shipped;
  store::Part part;
};

struct Resolution {
  Record record;
  std::size_t point = 0;
  std::size_t benchmarked = 0;
};

/// Finds the point to use for one problem at one shape.
///
/// Thread safety: none. Its arguments must outlive it.
class Resolver {
 public:
  Resolver(const TunerSetting& setting, const Problem& problem, cl_command_queue queue,
           std::span<const std::size_t> shape, const OutputsData& outputs);

  /// The same in every process.
  const store::Key& id() const { return id_; }
  /// Nothing if that takes a benchmark.
  std::optional<Resolution> without_benchmark() const;
  /// The queue must be finished, and the device idle. `afresh` discards what is stored.
  Resolution with_benchmark(bool afresh) const;

 private:
  Journal read_journal() const;
  Resolution conclude(const Journal& journal) const;
  Resolution substitute(const Journal& journal) const;
  Resolution choose(std::size_t point, const Journal& journal, Record record) const;

  const TunerSetting& setting_;
  const Problem& problem_;
  cl_command_queue queue_;
  const OutputsData& outputs_;
  store::Key id_;
  store::Subject subject_;
};

}  // namespace clpulse::tune
