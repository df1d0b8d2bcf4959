#pragma once

#include <variant>
#include <vector>

#include "report/records.hpp"

namespace clpulse::report {

/// What the next command to start was waiting for.
enum class IdleCause : std::uint8_t { host, user_event, other_queue, flush, build, driver };

struct IdleCauses {
  std::array<Nanoseconds, 6> times{};

  Nanoseconds& operator[](IdleCause cause) { return times[static_cast<std::size_t>(cause)]; }
  Nanoseconds operator[](IdleCause cause) const { return times[static_cast<std::size_t>(cause)]; }
  IdleCauses& operator+=(const IdleCauses& other);
  Nanoseconds total() const;
};

/// The time in which nothing ran, between the first start and the last end, and why. Commands may
/// overlap and come in any order.
///
/// Memory is bounded, since old gaps are merged. The totals stay exact unless a command arrives
/// over a thousand commands late; it then takes its share of the merged gaps that it partly covers.
///
/// Thread safety: none.
class IdleTime {
 public:
  IdleTime() = default;
  /// `builds` is busy while the host builds a program, and must outlive this.
  explicit IdleTime(const IdleTime* builds) : builds_(builds) {}

  void add_busy(Nanoseconds started, Nanoseconds ended);
  void add_busy(const Command& command);
  /// Frees nearly all its memory, for when no more is expected.
  void compact();

  IdleCauses causes() const;
  Nanoseconds total() const { return causes().total(); }
  Nanoseconds busy() const { return last_ - first_ - total(); }

 private:
  /// When each cause but the last stopped holding a command back.
  using CauseEnds = std::array<Nanoseconds, 5>;

  struct Gap {
    Nanoseconds from;
    Nanoseconds to;
    /// Those of the command that ends it, or the sums if it is several gaps merged.
    std::variant<CauseEnds, IdleCauses> causes;

    Gap part(Nanoseconds part_from, Nanoseconds part_to) const;
  };

  void add_busy(Nanoseconds started, Nanoseconds ended, const CauseEnds& cause_ends);
  void fill_gaps(Nanoseconds started, Nanoseconds ended, const CauseEnds& cause_ends);
  void merge_oldest(std::size_t pairs);
  void merge_less_recent();
  void add_causes(IdleCauses& sums, const Gap& gap) const;
  Nanoseconds busy_within(Nanoseconds from, Nanoseconds to) const;

  const IdleTime* builds_ = nullptr;
  bool any_ = false;
  std::size_t in_order_ = 0;  ///< How many commands in a row began after all before them.
  Nanoseconds first_ = 0;
  Nanoseconds last_ = 0;
  CauseEnds first_cause_ends_{};
  std::vector<Gap> gaps_;  ///< In order.
};

}  // namespace clpulse::report
