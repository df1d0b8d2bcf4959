// The one SQLite file behind every cache.
#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cache/key.hpp"

namespace clpulse::store {

class Database;
enum class Access;

struct Binary {
  std::string name;  ///< For people, as is `device`.
  std::string device;
  std::string log;
  std::string bytes;
  bool operator==(const Binary&) const = default;
};

/// One configuration that the tuner tried.
struct Trial {
  std::string configuration;      ///< The parameters' values, in the tuner's own notation.
  std::optional<double> time_ns;  ///< Empty if it failed.
  std::string failure;
  bool operator==(const Trial&) const = default;
};

struct Winner {
  std::string name;  ///< For people, as are `shape` and `device`.
  std::string shape;
  std::string device;
  std::string configuration;  ///< As in Trial. `clpulse cache list` prints it, so keep it legible.
  double time_ns = 0;
  bool operator==(const Winner&) const = default;
};

struct Contents {
  struct Program {
    std::string name;
    std::string device;
    std::int64_t size = 0;
  };
  std::vector<Program> programs;  ///< The next to be evicted comes last.
  std::vector<Winner> winners;
  std::int64_t profiles = 0;
  std::int64_t trials = 0;
};

struct Settings {
  std::filesystem::path folder;         ///< Empty if the user has none.
  std::int64_t binary_cap = 256 << 20;  ///< Bytes. Nothing but binaries is ever evicted.
  std::chrono::milliseconds patience = std::chrono::seconds(10);  ///< With another's lock.

  /// From CLPULSE_CACHE_DIR, XDG_CACHE_HOME or the home folder, and CLPULSE_CACHE_MAX_MB.
  static Settings from_environment();
};

/// A cheap, copyable name for the file. Each call is one transaction: it goes to the disk (about
/// 0.1 ms to read, and a sync to write), and what it wrote survives a kill once it has returned.
///
/// Trouble with the file never throws, except where stated. It is one warning in the process;
/// then a read finds nothing and a write returns false.
///
/// Thread safety: any number of threads and processes at once.
class Store {
 public:
  explicit Store(Settings settings = Settings::from_environment());

  const std::filesystem::path& file() const { return file_; }

  /// A binary or profile that fails its checksum is not found.
  std::optional<Binary> find_binary(const Key& key) const;
  /// Evicts the least recently used binaries to stay under the cap. One above the cap is not kept.
  bool put_binary(const Key& key, const Binary& binary) const;

  std::optional<std::string> find_profile(const Key& key) const;
  bool put_profile(const Key& key, std::string_view bytes) const;

  /// In the order in which they first arrived.
  std::vector<Trial> find_trials(const Key& key) const;
  /// Replaces the result of an earlier trial of the same configuration. Like `put_winner`, it
  /// writes only while the key's note is `note`, which another process may change at any time.
  bool put_trial(const Key& key, const Trial& trial, std::string_view note = {}) const;

  std::optional<Winner> find_winner(const Key& key) const;
  bool put_winner(const Key& key, const Winner& winner, std::string_view note = {}) const;
  /// Removes a key's winner and trials, and gives it a new note. A note that is not empty is kept
  /// as the failure of a trial with no configuration.
  bool forget_tuning(const Key& key, std::string_view note = {}) const;

  /// For the command: these two throw std::runtime_error with the cause, rather than warn.
  Contents contents() const;
  void clear() const;

 private:
  using Work = std::function<void(Database&)>;
  bool attempt(Access access, const Work& work) const;
  void insist(Access access, const Work& work) const;

  Settings settings_;
  std::filesystem::path file_;
};

}  // namespace clpulse::store
