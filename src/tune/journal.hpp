#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cache/store.hpp"
#include "tune/points.hpp"
#include "tune/race.hpp"

namespace clpulse::tune {

/// Everything that has been found out about one problem, written to the store as it arrives.
///
/// Thread safety: none. The points must outlive it.
class Journal {
 public:
  /// Reads what is stored under `key`; with no key, nothing is read or written. `checks` describes
  /// how results are checked, and is empty if they are not. What was found under other checks does
  /// not count, except that any winner will do for a caller who checks nothing.
  Journal(store::Store store, std::optional<store::Key> key, const Points& points,
          std::string checks);

  std::optional<std::size_t> winner() const { return winner_; }
  std::size_t size() const { return outcomes_.size(); }
  const Outcome& at(std::size_t point) const { return outcomes_.at(point); }
  /// The winner, then the others from fast to slow, then the failures.
  std::vector<Outcome> ranking() const;

  /// Readies the store for results. Call it before the members below.
  void open();
  /// Notes that a point is about to run. One that has twice taken its process with it counts as a
  /// failure, since otherwise a kernel that crashes or hangs would stop every later run as well.
  void announce(std::size_t point);
  void record(const Outcome& outcome);
  /// `description` gives the name, shape and device.
  void record_winner(std::size_t point, store::Winner description);
  void erase();

 private:
  void read_trial(const store::Trial& trial);

  store::Store store_;
  std::optional<store::Key> key_;
  const Points& points_;
  std::string checks_;
  bool store_matches_ = false;  ///< Whether what is stored was found under checks_.
  std::map<std::size_t, Outcome> outcomes_;
  std::vector<std::size_t> interrupted_;
  std::optional<std::size_t> winner_;
};

}  // namespace clpulse::tune
