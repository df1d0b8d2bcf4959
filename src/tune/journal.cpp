#include "tune/journal.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>
#include <csignal>
#include <tuple>

namespace clpulse::tune {
namespace {

// Two kinds of stored trial are not results. One with no configuration holds the checks. One whose
// failure is a mark, a host and a process id was being tried by that process.
constexpr std::string_view first_mark = "\ttrying on ";
constexpr std::string_view second_mark = "\ttrying again on ";

constexpr double ns_per_ms = 1e6;

std::string on_this_host(std::string_view mark) {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  return std::string(mark) + host.data() + ' ';
}

/// Whether `text` is the mark of a process that is known to have ended.
bool left_behind(const std::string& text, std::string_view mark) {
  const std::string start = on_this_host(mark);
  if (!text.starts_with(start)) return false;
  pid_t process = 0;
  std::from_chars(text.data() + start.size(), text.data() + text.size(), process);
  return process > 0 && kill(process, 0) != 0 && errno == ESRCH;
}

}  // namespace

Journal::Journal(store::Store store, std::optional<store::Key> key, const Points& points,
                 std::string checks)
    : store_(std::move(store)), key_(std::move(key)), points_(points), checks_(std::move(checks)) {
  if (!key_) return;
  // The winner first: once it is there, so are all of its trials.
  std::optional<store::Winner> winner = store_.find_winner(*key_);
  const std::vector<store::Trial> trials = store_.find_trials(*key_);
  // Another process may have begun afresh between the two, and its note is not this winner's.
  if (winner && !checks_.empty() && winner != store_.find_winner(*key_)) winner.reset();
  const auto note = std::ranges::find(trials, "", &store::Trial::configuration);
  store_matches_ = checks_ == (note == trials.end() ? "" : note->failure);
  if (!store_matches_ && !(winner && checks_.empty())) return;

  for (const store::Trial& trial : trials) read_trial(trial);
  if (winner) winner_ = points_.find(winner->configuration);
  if (winner_) outcomes_[*winner_] = {*winner_, winner->time_ns / ns_per_ms};
}

void Journal::read_trial(const store::Trial& trial) {
  const std::optional<std::size_t> point = points_.find(trial.configuration);
  if (!point) return;
  if (trial.time_ns) {
    outcomes_[*point] = {*point, *trial.time_ns / ns_per_ms};
  } else if (left_behind(trial.failure, first_mark)) {
    interrupted_.push_back(*point);
  } else if (left_behind(trial.failure, second_mark)) {
    outcomes_[*point] = {*point, {}, "twice the process ended while trying it"};
  } else if (!trial.failure.starts_with(first_mark) && !trial.failure.starts_with(second_mark)) {
    outcomes_[*point] = {*point, {}, trial.failure};
  }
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

void Journal::open() {
  if (!key_ || store_matches_) return;
  // Results that cannot be labelled with their checks must not be stored at all.
  store_matches_ = store_.forget_tuning(*key_, checks_);
  if (!store_matches_) key_.reset();
}

void Journal::announce(std::size_t point) {
  if (!key_) return;
  const bool again = std::ranges::count(interrupted_, point) > 0;
  const std::string mark = on_this_host(again ? second_mark : first_mark);
  store_.put_trial(*key_, {points_.name(point), {}, mark + std::to_string(getpid())}, checks_);
}

void Journal::record(const Outcome& outcome) {
  outcomes_[outcome.point] = outcome;
  if (!key_) return;
  store::Trial trial{points_.name(outcome.point), {}, outcome.failure};
  if (outcome.time_ms) trial.time_ns = *outcome.time_ms * ns_per_ms;
  store_.put_trial(*key_, trial, checks_);
}

void Journal::record_winner(std::size_t point, store::Winner description) {
  winner_ = point;
  description.configuration = points_.name(point);
  description.time_ns = outcomes_.at(point).time_ms.value_or(0) * ns_per_ms;
  if (key_) store_.put_winner(*key_, description, checks_);
}

void Journal::erase() {
  outcomes_.clear();
  interrupted_.clear();
  winner_.reset();
  if (key_) store_.forget_tuning(*key_);
  store_matches_ = checks_.empty();
}

}  // namespace clpulse::tune
