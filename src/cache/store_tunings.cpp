// The members of Store that keep the tuner's results.

#include <fmt/format.h>

#include <algorithm>

#include "cache/file.hpp"
#include "cache/store.hpp"

namespace clpulse::store {
namespace {

constexpr std::string_view subject_columns =
    "key_without_units, compute_units, code, subjects.name, subjects.shape, subjects.device, "
    "driver";

Subject read_subject(const Rows& row) {
  return {row.bytes(0), row.integer(1), row.bytes(2), row.bytes(3),
          row.bytes(4), row.bytes(5),   row.bytes(6)};
}

// The checks are kept as the failure of a trial with no configuration.
std::string read_checks(Database& database, const Key& key) {
  const Rows row =
      database.run("SELECT failure FROM trials WHERE key = ? AND configuration = ''", key);
  return row ? row.bytes(0) : "";
}

std::optional<Winner> read_winner(Database& database, const Key& key) {
  const Rows row = database.run(
      "SELECT name, shape, device, configuration, time_ns FROM winners WHERE key = ?", key);
  if (!row) return std::nullopt;
  return Winner{row.bytes(0), row.bytes(1), row.bytes(2), row.bytes(3), row.real(4).value_or(0)};
}

std::vector<FinishedPart> read_parts(Database& database, const Key& key) {
  std::vector<FinishedPart> parts;
  if (!has_added_tables(database)) return parts;
  Rows row = database.run(
      "SELECT number, count, leader FROM parts WHERE key = ? ORDER BY count, number", key);
  for (; row; row.next()) parts.push_back({{row.integer(0), row.integer(1)}, row.bytes(2)});
  return parts;
}

Tuning read_tuning(Database& database, const Key& key) {
  Tuning tuning{.checks = read_checks(database, key),
                .winner = read_winner(database, key),
                .parts = read_parts(database, key)};
  Rows row = database.run(
      "SELECT configuration, time_ns, failure FROM trials WHERE key = ? AND configuration != ''"
      " ORDER BY id",
      key);
  for (; row; row.next()) tuning.trials.push_back({row.bytes(0), row.real(1), row.bytes(2)});
  return tuning;
}

void delete_results(Database& database, const Key& key) {
  for (const char* table : {"winners", "trials", "parts"}) {
    database.run(fmt::format("DELETE FROM {} WHERE key = ?", table), key);
  }
}

void write_subject(Database& database, const Subject& subject) {
  database.run("REPLACE INTO subjects VALUES (?, ?, ?, ?, ?, ?, ?, ?)", subject.full_key(),
               subject.key, subject.compute_units, subject.code, subject.name, subject.shape,
               subject.device, subject.driver);
}

void begin_under_checks(Database& database, const Subject& subject, std::string_view checks) {
  write_subject(database, subject);
  const Key key = subject.full_key();
  if (read_checks(database, key) == checks) return;
  delete_results(database, key);
  if (checks.empty()) return;
  database.run("INSERT INTO trials (key, configuration, failure) VALUES (?, '', ?)", key, checks);
}

void write_trial(Database& database, const Key& key, const Trial& trial) {
  database.run(
      "INSERT INTO trials (key, configuration, time_ns, failure) VALUES (?1, ?2, ?3, ?4)"
      " ON CONFLICT (key, configuration) DO UPDATE SET time_ns = ?3, failure = ?4",
      key, trial.configuration, trial.time_ns, trial.failure);
}

void write_winner(Database& database, const Key& key, const Winner& winner) {
  database.run(
      "REPLACE INTO winners (key, name, shape, device, configuration, time_ns)"
      " VALUES (?, ?, ?, ?, ?, ?)",
      key, winner.name, winner.shape, winner.device, winner.configuration,
      std::optional(winner.time_ns));
}

// Returns whether it is new.
bool add_part(Database& database, const Key& key, const FinishedPart& finished) {
  database.run("INSERT OR IGNORE INTO parts VALUES (?, ?, ?, ?)", key, finished.part.number,
               finished.part.count, finished.leader);
  return database.run("SELECT changes()").integer(0) != 0;
}

bool has_result(Database& database, const Key& key, const std::string& configuration) {
  const Rows row = database.run("SELECT failure FROM trials WHERE key = ? AND configuration = ?",
                                key, configuration);
  return row && !row.bytes(0).starts_with(Trial::kUnderWay);
}

// A winner that serves any number of compute units would be hidden by one for this number.
bool would_hide_a_winner(Database& database, const Tuning& theirs) {
  const Key& key = theirs.subject.key;
  return read_winner(database, key) &&
         (theirs.checks.empty() || theirs.checks == read_checks(database, key));
}

bool merge_tuning(Database& database, const Tuning& theirs) {
  const Key key = theirs.subject.full_key();
  const Tuning ours = read_tuning(database, key);
  if (ours.winner || (!ours.trials.empty() && ours.checks != theirs.checks)) return false;
  const auto refutes_winner = [&](const Trial& trial) {
    return theirs.winner && trial.configuration == theirs.winner->configuration && !trial.time_ns &&
           !trial.failure.starts_with(Trial::kUnderWay);
  };
  if (std::ranges::any_of(ours.trials, refutes_winner)) return false;
  begin_under_checks(database, theirs.subject, theirs.checks);
  bool added = theirs.winner.has_value();
  if (theirs.winner) write_winner(database, key, *theirs.winner);
  for (const Trial& trial : theirs.trials) {
    if (has_result(database, key, trial.configuration)) continue;
    write_trial(database, key, trial);
    added = true;
  }
  for (const FinishedPart& part : theirs.parts) added = add_part(database, key, part) || added;
  return added;
}

}  // namespace

Tuning Store::find_tuning(const Key& key) const {
  Tuning found;
  attempt(Access::read, [&](Database& database) { found = read_tuning(database, key); });
  return found;
}

std::vector<Tuning> Store::find_winners(const Key& code, std::string_view device) const {
  std::vector<Tuning> found;
  attempt(Access::read, [&](Database& database) {
    if (!has_added_tables(database)) return;
    Rows row = database.run(fmt::format("SELECT {} FROM subjects JOIN winners USING (key)"
                                        " WHERE code = ? AND subjects.device = ?",
                                        subject_columns),
                            code, device);
    for (; row; row.next()) {
      const Subject subject = read_subject(row);
      found.push_back({.subject = subject, .winner = read_winner(database, subject.full_key())});
    }
  });
  return found;
}

bool Store::describe(const Subject& subject) const {
  return attempt(Access::write, [&](Database& database) { write_subject(database, subject); });
}

bool Store::begin_tuning(const Subject& subject, std::string_view checks) const {
  return attempt(Access::write,
                 [&](Database& database) { begin_under_checks(database, subject, checks); });
}

bool Store::write_under_checks(const Key& key, std::string_view checks, const Work& work) const {
  bool same_checks = false;
  const bool committed = attempt(Access::write, [&](Database& database) {
    same_checks = read_checks(database, key) == checks;
    if (same_checks) work(database);
  });
  return committed && same_checks;
}

bool Store::put_trial(const Key& key, const Trial& trial, std::string_view checks) const {
  return write_under_checks(key, checks,
                            [&](Database& database) { write_trial(database, key, trial); });
}

bool Store::put_winner(const Key& key, const Winner& winner, std::string_view checks,
                       std::span<const FinishedPart> among) const {
  return write_under_checks(key, checks, [&](Database& database) {
    const std::vector<FinishedPart> finished = read_parts(database, key);
    const auto stands = [&](const FinishedPart& part) {
      return std::ranges::count(finished, part) > 0;
    };
    if (std::ranges::all_of(among, stands)) write_winner(database, key, winner);
  });
}

std::vector<FinishedPart> Store::put_part(const Key& key, const FinishedPart& part,
                                          std::string_view checks) const {
  std::vector<FinishedPart> parts;
  const bool written = write_under_checks(key, checks, [&](Database& database) {
    add_part(database, key, part);
    parts = read_parts(database, key);
  });
  return written ? parts : std::vector{part};
}

bool Store::forget_tuning(const Key& key) const {
  return attempt(Access::write, [&](Database& database) {
    delete_results(database, key);
    database.run("DELETE FROM subjects WHERE key = ?", key);
  });
}

bool Store::forget_part(const Key& key, Part part,
                        std::span<const std::string> configurations) const {
  return attempt(Access::write, [&](Database& database) {
    database.run("DELETE FROM winners WHERE key = ?", key);
    database.run("DELETE FROM parts WHERE key = ? AND (number = ? OR count != ?)", key, part.number,
                 part.count);
    for (const std::string& configuration : configurations) {
      database.run("DELETE FROM trials WHERE key = ? AND configuration = ?", key, configuration);
    }
  });
}

std::vector<Tuning> Store::all_tunings() const {
  std::vector<Tuning> all;
  insist(Access::read, [&](Database& database) {
    std::vector<Tuning> read;
    const bool has_subjects = has_added_tables(database);
    Rows keys = database.run(fmt::format("SELECT key FROM winners UNION SELECT key FROM trials {}",
                                         has_subjects ? "UNION SELECT key FROM parts" : ""));
    for (; keys; keys.next()) {
      const Key key = keys.bytes(0);
      Tuning& tuning = read.emplace_back(read_tuning(database, key));
      const Winner winner = tuning.winner.value_or(Winner());
      tuning.subject = {
          .key = key, .name = winner.name, .shape = winner.shape, .device = winner.device};
      if (!has_subjects) continue;
      const Rows row =
          database.run(fmt::format("SELECT {} FROM subjects WHERE key = ?", subject_columns), key);
      if (row) tuning.subject = read_subject(row);
    }
    all = std::move(read);
  });
  return all;
}

std::size_t Store::merge(std::span<const Tuning> tunings) const {
  std::size_t added = 0;
  insist(Access::write, [&](Database& database) {
    added = 0;
    std::vector<const Tuning*> wanted;
    for (const Tuning& tuning : tunings) {
      if (!would_hide_a_winner(database, tuning)) wanted.push_back(&tuning);
    }
    for (const Tuning* tuning : wanted) added += merge_tuning(database, *tuning) ? 1 : 0;
  });
  return added;
}

}  // namespace clpulse::store
