#include "tune/journal.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <tuple>

#include "os/job.hpp"
#include "os/process_view.hpp"

namespace clpulse::tune {
namespace {

constexpr double ns_per_ms = 1e6;

// The failure of a trial that is under way is this, and the id of the process that runs it.
std::string mark_for(bool again) {
  return fmt::format("{}{}on {} ", store::Trial::kUnderWay, again ? "again " : "", os::host_name());
}

/// Whether `text` is that mark, from a process that is known to have ended.
bool left_behind(const std::string& text, const std::string& mark) {
  if (!text.starts_with(mark)) return false;
  pid_t process = 0;
  std::from_chars(text.data() + mark.size(), text.data() + text.size(), process);
  return process > 0 && ProcessView(std::to_string(process)).has_ended();
}

// The parts of a division of the space of which all are finished, or none.
std::vector<store::FinishedPart> whole_division(std::vector<store::FinishedPart> parts) {
  std::map<std::int64_t, std::int64_t> finished;
  for (const store::FinishedPart& each : parts) {
    const std::int64_t count = each.part.count;
    if (++finished[count] < count) continue;
    std::erase_if(parts,
                  [&](const store::FinishedPart& other) { return other.part.count != count; });
    return parts;
  }
  return {};
}

}  // namespace

Journal::Journal(store::Store store, store::Subject subject, const Points& points,
                 std::optional<std::string> checks, std::span<const store::Tuning> shipped)
    : store_(std::move(store)),
      subject_(std::move(subject)),
      points_(points),
      checks_(std::move(checks)) {
  if (!is_stored()) return;
  store::Tuning stored = store_.find_tuning(subject_.full_key());
  if (take_winner(stored)) return;
  store::Tuning old = store_.find_tuning(subject_.key);
  if (take_winner(old)) {
    old_entry_ = std::move(old);
    return;
  }
  for (const std::int64_t units : {subject_.compute_units, std::int64_t{0}}) {
    for (const store::Tuning& tuning : shipped) {
      const store::Subject& its = tuning.subject;
      if (its.key == subject_.key && its.compute_units == units && take_winner(tuning)) return;
    }
  }

  if (stored.trials.empty() && stored.parts.empty() && !old.winner && checks_ == old.checks)
    old_entry_ = stored = old;
  if (!checks_ || (checks_->empty() && !whole_division(stored.parts).empty()))
    checks_ = stored.checks;
  if (checks_ != stored.checks) return;
  for (const store::Trial& trial : stored.trials) read_trial(trial);
  parts_ = std::move(stored.parts);
}

bool Journal::take_winner(const store::Tuning& tuning) {
  const bool checked_enough = checks_.value_or("").empty() || checks_ == tuning.checks;
  if (!tuning.winner || !checked_enough) return false;
  const std::optional<std::size_t> point = points_.find(tuning.winner->configuration);
  if (!point) return false;
  for (const store::Trial& trial : tuning.trials) read_trial(trial);
  outcomes_[*point] = {*point, tuning.winner->time_ns / ns_per_ms};
  winner_ = point;
  return true;
}

void Journal::read_trial(const store::Trial& trial) {
  const std::optional<std::size_t> point = points_.find(trial.configuration);
  if (!point) return;
  if (trial.time_ns) {
    outcomes_[*point] = {*point, *trial.time_ns / ns_per_ms};
  } else if (!trial.failure.starts_with(store::Trial::kUnderWay)) {
    outcomes_[*point] = {*point, {}, trial.failure};
  } else if (left_behind(trial.failure, mark_for(false))) {
    interrupted_.push_back(*point);
  } else if (left_behind(trial.failure, mark_for(true))) {
    outcomes_[*point] = {*point, {}, "twice the process ended while trying it"};
  }
}

bool Journal::has_failed(std::size_t point) const {
  return outcomes_.contains(point) && !at(point).time_ms;
}

std::vector<Outcome> Journal::ranking() const {
  std::vector<Outcome> ranking;
  ranking.reserve(outcomes_.size());
  for (const auto& [point, outcome] : outcomes_) ranking.push_back(outcome);
  std::ranges::sort(ranking, {}, [&](const Outcome& outcome) {
    return std::tuple(outcome.point != winner_, !outcome.time_ms, outcome.time_ms.value_or(0),
                      outcome.point);
  });
  return ranking;
}

std::optional<std::size_t> Journal::leader_of(store::Part part) const {
  const auto found = std::ranges::find(parts_, part, &store::FinishedPart::part);
  return found == parts_.end() ? std::nullopt : points_.find(found->leader);
}

std::optional<std::vector<std::size_t>> Journal::leaders_of_all_parts() const {
  const std::vector<store::FinishedPart> division = whole_division(parts_);
  if (division.empty()) return std::nullopt;
  std::vector<std::size_t> leaders;
  for (const store::FinishedPart& each : division) {
    if (const auto point = points_.find(each.leader)) leaders.push_back(*point);
  }
  return leaders;
}

void Journal::describe_old_winner() const {
  if (!old_entry_ || !winner_) return;
  store::Subject old = subject_;
  old.compute_units = 0;
  const std::vector<store::Tuning> known = store_.find_winners(old.code, old.device);
  if (std::ranges::count(known, old, &store::Tuning::subject) == 0) store_.describe(old);
}

void Journal::forget(store::Part part) const {
  if (is_stored()) store_.forget_tuning(subject_.key);
  forget_own(part);
}

// This leaves any entry of clpulse 0.1.
void Journal::forget_own(store::Part part) const {
  if (!is_stored()) return;
  if (part.count == 1) {
    store_.forget_tuning(subject_.full_key());
    return;
  }
  const Grid own = points_.grid().part(part.number - 1, part.count);
  std::vector<std::string> names;
  for (const store::Trial& trial : store_.find_tuning(subject_.full_key()).trials) {
    const std::optional<std::size_t> point = points_.find(trial.configuration);
    if (point && own.find(points_.grid(), *point)) names.push_back(trial.configuration);
  }
  store_.forget_part(subject_.full_key(), part, names);
}

void Journal::open() {
  // Results that cannot be labelled with their checks must not be stored at all.
  if (is_stored() && !store_.begin_tuning(subject_, checks_.value_or(""))) subject_.key.clear();
  if (!is_stored() || !old_entry_ || outcomes_.empty()) return;
  for (const auto& [point, outcome] : outcomes_) write(outcome);
  store_.forget_tuning(subject_.key);
}

void Journal::write(const Outcome& outcome) const {
  if (!is_stored()) return;
  store::Trial trial{points_.name(outcome.point), {}, outcome.failure};
  if (outcome.time_ms) trial.time_ns = *outcome.time_ms * ns_per_ms;
  store_.put_trial(subject_.full_key(), trial, checks_.value_or(""));
}

void Journal::announce(std::size_t point) {
  const bool again = std::ranges::count(interrupted_, point) > 0;
  write({point, {}, mark_for(again) + std::to_string(getpid())});
}

bool Journal::note_overdue(std::size_t point, const std::string& reason) const {
  return is_stored() && store_.put_trial(subject_.full_key(), {points_.name(point), {}, reason},
                                         checks_.value_or(""));
}

void Journal::withdraw_overdue(std::size_t point) {
  outcomes_.contains(point) ? write(at(point)) : announce(point);
}

void Journal::record(const Outcome& outcome) {
  note(outcome);
  write(outcome);
}

void Journal::record_tentatively(const Outcome& outcome) {
  note(outcome);
  ranking().front().time_ms ? write(outcome) : tentative_.push_back(outcome);
}

void Journal::note(const Outcome& outcome) {
  outcomes_[outcome.point] = outcome;
  if (!outcome.time_ms) return;
  for (const Outcome& failure : std::exchange(tentative_, {})) write(failure);
}

void Journal::record_part(store::Part part, std::optional<std::size_t> leader) {
  const store::FinishedPart finished{part, leader ? points_.name(*leader) : ""};
  parts_ = is_stored() ? store_.put_part(subject_.full_key(), finished, checks_.value_or(""))
                       : std::vector{finished};
  if (whole_division(parts_).empty()) return;
  for (const store::Trial& trial : store_.find_tuning(subject_.full_key()).trials)
    read_trial(trial);
}

void Journal::record_winner(std::size_t point) {
  winner_ = point;
  if (!is_stored()) return;
  store_.put_winner(subject_.full_key(),
                    {subject_.name, subject_.shape, subject_.device, points_.name(point),
                     at(point).time_ms.value_or(0) * ns_per_ms},
                    checks_.value_or(""), whole_division(parts_));
}

void Journal::erase(store::Part part) {
  outcomes_.clear();
  interrupted_.clear();
  parts_.clear();
  winner_.reset();
  forget_own(part);
}

}  // namespace clpulse::tune
