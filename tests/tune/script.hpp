// A bench whose times a test decides.
#pragma once

#include <set>

#include "cache/fixtures.hpp"
#include "tune/contest.hpp"

namespace clpulse::test {

/// Each run takes a second of the script's clock.
struct Script : tune::Bench {
  std::function<double(std::size_t point, std::size_t nth_sample)> time;
  /// What the clocks show for a run that takes that long.
  std::function<tune::Reading(std::size_t point, double time)> clocks = [](auto, double length) {
    return tune::Reading{length, length + 0.02};
  };
  std::function<tune::Reading(std::size_t point)> first_run = [](auto) { return tune::Reading(); };
  std::function<void(std::size_t point)> on_prepare = [](std::size_t) {};
  std::vector<std::size_t> sampled;
  std::set<std::size_t> prepared;
  double clock = 0;

  std::size_t samples_of(std::size_t point) const { return std::ranges::count(sampled, point); }
  void build(std::size_t /*point*/) override {}
  tune::Reading prepare(std::size_t point) override {
    ++clock;
    on_prepare(point);
    prepared.insert(point);
    return first_run(point);
  }
  tune::Reading sample(std::size_t point) override {
    if (!prepared.contains(point)) throw std::logic_error("sampled before its warm-up and check");
    ++clock;
    const std::size_t nth = samples_of(point);
    sampled.push_back(point);
    return clocks(point, time(point, nth));
  }
  double overhead_ms() override { return 0.02; }
  double seconds() override { return clock; }
};

/// Eight candidates, a to h, of which d is the fastest unless a test says otherwise.
struct ScriptedContest : ScratchStore {
  tune::Points points{std::vector<std::string>{"a", "b", "c", "d", "e", "f", "g", "h"}};
  std::vector<double> times{40, 10.4, 90, 10, 50, 60, 10.2, 70};
  store::Subject subject{.key = store::digest("job"), .compute_units = 4, .name = "job"};
  Script script;
  TuneOptions options;
  std::string checks;

  ScriptedContest() {
    script.time = [this](std::size_t point, std::size_t) { return times[point]; };
  }
  store::Tuning stored() const { return store.find_tuning(subject.full_key()); }
  tune::Journal journal() const { return {store, subject, points, checks}; }
  void hold(const store::Store& in, store::Part part = {}) {
    tune::Journal opened(in, subject, points, checks);
    opened.open();
    tune::hold({"job", 0, options, part}, script, opened);
  }
  std::string winner() {
    hold(store);
    return stored().winner.value().configuration;
  }
};

}  // namespace clpulse::test
