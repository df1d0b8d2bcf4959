#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "cache/store.hpp"
#include "tune/points.hpp"
#include "tune/race.hpp"

namespace clpulse::tune {

/// Everything that has been found out about one problem, written to the store as it arrives.
///
/// Thread safety: none, except where stated. The points must outlive it.
class Journal {
 public:
  /// Reads what is stored about the subject, and failing a winner there, takes one from `shipped`.
  /// With no key, nothing is read or written.
  ///
  /// `checks` describes how results are checked, and is empty if they are not. What was found under
  /// other checks does not count, except that a caller who checks nothing takes any winner, and the
  /// leaders of any finished parts. With no value, everything counts.
  Journal(store::Store store, store::Subject subject, const Points& points,
          std::optional<std::string> checks, std::span<const store::Tuning> shipped = {});

  const Points& points() const { return points_; }
  std::optional<std::size_t> winner() const { return winner_; }
  bool has_failed(std::size_t point) const;
  const Outcome& at(std::size_t point) const { return outcomes_.at(point); }
  /// The winner, then the others from fast to slow, then the failures.
  std::vector<Outcome> ranking() const;

  std::optional<std::size_t> leader_of(store::Part part) const;
  /// Nothing until every part of one division of the space is finished.
  std::optional<std::vector<std::size_t>> leaders_of_all_parts() const;

  /// Lets a look-up find a winner that clpulse 0.1 stored, which has no record of its code.
  void describe_old_winner() const;
  /// Removes from the store what is known about that part, which may be the whole.
  void forget(store::Part part) const;

  /// Readies the store for results. Call it before the members below.
  void open();
  /// Notes that a point is about to run. One that has twice taken its process with it counts as a
  /// failure, since otherwise a kernel that crashes or hangs would stop every later run as well.
  void announce(std::size_t point);
  /// Stores a running point as failed, if it can. Another thread may call it during a run.
  bool note_overdue(std::size_t point, const std::string& reason) const;
  void withdraw_overdue(std::size_t point);
  void record(const Outcome& outcome);
  /// For a failure that may be the program's and not the point's. It is stored only once some point
  /// has worked.
  void record_tentatively(const Outcome& outcome);
  /// For a point of another process's part, which only that one stores.
  void note(const Outcome& outcome);
  /// If that finishes the last part, it also reads the other parts' results.
  void record_part(store::Part part, std::optional<std::size_t> leader);
  void record_winner(std::size_t point);
  /// Forgets everything here, and that part in the store.
  void erase(store::Part part);

 private:
  bool is_stored() const { return !subject_.key.empty(); }
  bool take_winner(const store::Tuning& tuning);
  void read_trial(const store::Trial& trial);
  void forget_own(store::Part part) const;
  void write(const Outcome& outcome) const;

  store::Store store_;
  store::Subject subject_;
  const Points& points_;
  std::optional<std::string> checks_;
  std::map<std::size_t, Outcome> outcomes_;
  std::vector<std::size_t> interrupted_;
  std::vector<Outcome> tentative_;
  std::vector<store::FinishedPart> parts_;
  std::optional<std::size_t> winner_;
  /// What was read from an entry of clpulse 0.1, under the key without the compute units.
  std::optional<store::Tuning> old_entry_;
};

}  // namespace clpulse::tune
