#pragma once

#include <condition_variable>
#include <optional>
#include <thread>

#include "common/function_ref.hpp"
#include "common/guarded.hpp"
#include "os/clock.hpp"
#include "tune/journal.hpp"
#include "tune/supervisor_link.hpp"

namespace clpulse::tune {

/// A bench whose steps may never end. OpenCL cannot stop a kernel, so it does what is possible: it
/// tells `clpulse tune` of each step, and a thread names a run that is overdue and stores it as
/// failed, in case the process is killed.
///
/// Thread safety: one thread must make, use and destroy it. Its arguments must outlive it.
class WatchedBench final : public Bench {
 public:
  /// No run is overdue before `least_patience`.
  WatchedBench(Bench& bench, Journal& journal, const SupervisorLink& supervisor, std::string label,
               Duration least_patience = std::chrono::seconds(5));
  WatchedBench(const WatchedBench&) = delete;
  WatchedBench& operator=(const WatchedBench&) = delete;
  ~WatchedBench() override;

  void build(std::size_t point) override;
  Reading prepare(std::size_t point) override;
  Reading sample(std::size_t point) override;
  double overhead_ms() override { return bench_.overhead_ms(); }
  /// Includes earlier starts of the program.
  double seconds() override;

 private:
  enum class Kind : std::uint8_t { build, first_run, sample };
  struct Step {
    std::size_t point;
    Kind kind;
  };
  struct Watch {
    std::optional<std::size_t> running;
    std::optional<double> fastest_ms;
    Duration patience{};
    Duration waited{};
    bool overdue = false;
    bool closing = false;
  };

  Reading take(Step step, FunctionRef<Reading()> work);
  void begin(Step step);
  void end(Step step, bool worked);
  void watch();

  Bench& bench_;
  Journal& journal_;
  const SupervisorLink& supervisor_;
  const std::string label_;
  const Duration least_patience_;
  WatchedBench* enclosing_;  ///< Its work has started this tuning, and is not timed meanwhile.
  std::optional<Step> step_;
  std::optional<double> fastest_ms_;
  std::optional<Duration> shortest_first_run_;
  Guarded<Watch> watch_;
  std::condition_variable closed_;
  std::thread thread_;
};

}  // namespace clpulse::tune
