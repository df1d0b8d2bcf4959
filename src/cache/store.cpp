#include "cache/store.hpp"

#include <fmt/format.h>

#include <charconv>
#include <map>

#include "cache/file.hpp"
#include "os/message.hpp"
#include "os/process.hpp"
#include "os/variables.hpp"

namespace clpulse::store {
namespace {

using Steady = std::chrono::steady_clock;

struct Health {
  bool warned = false;
  Steady::time_point avoid_until;
  std::chrono::milliseconds patience_spent{};  ///< A caller with more still tries.
};

// Its lock also serializes this process's transactions, so no child is forked with SQLite's held.
auto lock_health_by_file() { return os::lock_inherited<std::map<std::filesystem::path, Health>>(); }

std::filesystem::path folder_from_environment() {
  if (const auto own = text_variable("CLPULSE_CACHE_DIR"); !own.empty()) return own;
  // The XDG specification says to ignore a relative path.
  if (const std::filesystem::path xdg = text_variable("XDG_CACHE_HOME"); xdg.is_absolute()) {
    return xdg / "clpulse";
  }
  const std::filesystem::path home = text_variable("HOME");
  return home.empty() ? home : home / ".cache/clpulse";
}

std::optional<std::int64_t> cap_from_environment() {
  const std::string value = text_variable("CLPULSE_CACHE_MAX_MB");
  const std::string_view text = value;
  if (text.empty()) return std::nullopt;
  std::uint32_t megabytes = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), megabytes);
  if (error == std::errc() && end == text.end()) return std::int64_t{megabytes} << 20;
  static std::once_flag warned;
  std::call_once(warned, [&] {
    say(fmt::format("CLPULSE_CACHE_MAX_MB={} is not a whole number of megabytes; using {}", text,
                    Settings().binary_cap >> 20));
  });
  return std::nullopt;
}

std::string checksum(const Key& key, std::string_view bytes) {
  return KeyBuilder().add(key).add(digest(bytes)).key();
}

}  // namespace

Settings Settings::from_environment(const std::filesystem::path& folder) {
  Settings settings{.folder = folder.empty() ? folder_from_environment() : folder};
  settings.binary_cap = cap_from_environment().value_or(settings.binary_cap);
  return settings;
}

Store::Store(Settings settings) : settings_(std::move(settings)) {
  // Absolute, so that it survives a chdir and SQLite cannot take it for a URI.
  std::error_code no_folder;
  const auto folder = std::filesystem::absolute(settings_.folder, no_folder);
  if (!settings_.folder.empty() && !no_folder) file_ = folder / "store.sqlite";
}

bool Store::attempt(Access access, const Work& work) const {
  const auto files = lock_health_by_file();
  Health& health = (*files)[file_];
  const auto warn = [&](const std::string& text) {
    if (!std::exchange(health.warned, true)) say(text);
  };
  if (file_.empty()) {
    warn("there is no folder for the cache, so nothing is cached; set CLPULSE_CACHE_DIR");
    return false;
  }
  if (Steady::now() < health.avoid_until && settings_.patience <= health.patience_spent)
    return false;
  for (int tries = 0; tries < 2; ++tries) {
    try {
      transact(file_, access, settings_.patience, work);
      return true;
    } catch (const Failure& failure) {
      const bool replaced = failure.kind == Failure::Kind::corrupt;
      warn(fmt::format("cannot use the cache {}: {}; {}", file_.string(), failure.what(),
                       replaced ? "starting a new one" : "going on without it"));
      // The holder may be a stopped process, and every call would wait for it in full.
      if (failure.kind == Failure::Kind::locked) {
        health.avoid_until = Steady::now() + std::chrono::minutes(5);
        health.patience_spent = settings_.patience;
      }
      if (!replaced || access == Access::read) break;
    }
  }
  return false;
}

void Store::insist(Access access, const Work& work) const {
  if (file_.empty()) {
    throw std::runtime_error("there is no folder for the cache; set CLPULSE_CACHE_DIR");
  }
  const auto serialized = lock_health_by_file();
  try {
    transact(file_, access, settings_.patience, work);
  } catch (const Failure& failure) {
    const auto text = fmt::format("cannot use the cache {}: {}", file_.string(), failure.what());
    if (failure.kind != Failure::Kind::corrupt) throw std::runtime_error(text);
    say(text);  // The store is empty now, which is the answer to a read.
    if (access == Access::write) transact(file_, access, settings_.patience, work);
  }
}

std::optional<Binary> Store::find_binary(const Key& key) const {
  std::optional<Binary> found;
  bool aging = false;
  attempt(Access::read, [&](Database& database) {
    const Rows row = database.run(
        "SELECT name, device, log, bytes, checksum,"
        " (SELECT sum(size) FROM binaries WHERE used > wanted.used)"
        " FROM binaries AS wanted WHERE key = ?",
        key);
    if (!row) return;
    Binary binary{row.bytes(0), row.bytes(1), row.bytes(2), row.bytes(3)};
    if (row.bytes(4) == checksum(key, binary.bytes)) found = std::move(binary);
    aging = row.integer(5) > settings_.binary_cap / 4;
  });
  // Recording every use would make every hit a synced write.
  if (found && aging) {
    attempt(Access::write, [&](Database& database) {
      database.run("UPDATE binaries SET used = (SELECT max(used) + 1 FROM binaries) WHERE key = ?",
                   key);
    });
  }
  return found;
}

bool Store::put_binary(const Key& key, const Binary& binary) const {
  const std::int64_t size = std::ssize(binary.bytes) + std::ssize(binary.log);
  if (size > settings_.binary_cap) return false;
  return attempt(Access::write, [&](Database& database) {
    database.run("DELETE FROM binaries WHERE key = ?", key);
    database.run(
        "DELETE FROM binaries WHERE used IN (SELECT used FROM"
        " (SELECT used, sum(size) OVER (ORDER BY used DESC) AS kept FROM binaries) WHERE kept > ?)",
        settings_.binary_cap - size);
    database.run(
        "INSERT INTO binaries (key, used, size, name, device, checksum, log, bytes)"
        " VALUES (?, (SELECT ifnull(max(used), 0) + 1 FROM binaries), ?, ?, ?, ?, ?, ?)",
        key, size, binary.name, binary.device, checksum(key, binary.bytes), binary.log,
        Blob{binary.bytes});
  });
}

std::optional<std::string> Store::find_profile(const Key& key) const {
  std::optional<std::string> found;
  attempt(Access::read, [&](Database& database) {
    const Rows row = database.run("SELECT bytes, checksum FROM profiles WHERE key = ?", key);
    if (row && row.bytes(1) == checksum(key, row.bytes(0))) found = row.bytes(0);
  });
  return found;
}

bool Store::put_profile(const Key& key, std::string_view bytes) const {
  return attempt(Access::write, [&](Database& database) {
    database.run("REPLACE INTO profiles (key, checksum, bytes) VALUES (?, ?, ?)", key,
                 checksum(key, bytes), Blob{bytes});
  });
}

Contents Store::contents() const {
  Contents whole;
  insist(Access::read, [&](Database& database) {
    Contents read;
    for (Rows row = database.run("SELECT name, device, size FROM binaries ORDER BY used DESC"); row;
         row.next()) {
      read.programs.push_back({row.bytes(0), row.bytes(1), row.integer(2)});
    }
    for (Rows row = database.run("SELECT name, shape, device, configuration, time_ns FROM winners"
                                 " ORDER BY name, device, length(shape), shape");
         row; row.next()) {
      read.winners.push_back(
          {row.bytes(0), row.bytes(1), row.bytes(2), row.bytes(3), row.real(4).value_or(0)});
    }
    read.profiles = database.run("SELECT count(*) FROM profiles").integer(0);
    read.trials = database.run("SELECT count(*) FROM trials").integer(0);
    whole = std::move(read);
  });
  return whole;
}

void Store::clear(Spared spared) const {
  std::error_code error;
  if (!file_.empty() && !std::filesystem::exists(std::filesystem::status(file_, error)) &&
      error == std::errc::no_such_file_or_directory)
    return;
  insist(Access::write, [&](Database& database) {
    database.script("DELETE FROM binaries; DELETE FROM profiles");
    if (spared == Spared::nothing) database.script("DELETE FROM winners");
    for (const char* table : {"trials", "parts", "subjects"}) {
      database.script(
          fmt::format("DELETE FROM {} WHERE key NOT IN (SELECT key FROM winners)", table));
    }
  });
}

}  // namespace clpulse::store
