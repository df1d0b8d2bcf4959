// The one SQLite file behind every cache.
#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cache/key.hpp"
#include "cache/stored_tuning.hpp"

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
  /// A `folder` that is not empty takes the place of theirs.
  static Settings from_environment(const std::filesystem::path& folder = {});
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

  /// Empty if nothing is stored. It leaves the subject blank, since the caller has it.
  Tuning find_tuning(const Key& key) const;
  /// The winners of some code on devices of that name, whatever the driver and the shape.
  std::vector<Tuning> find_winners(const Key& code, std::string_view device) const;

  bool describe(const Subject& subject) const;
  /// Describes the subject. If what is there was found under other checks, it is removed.
  bool begin_tuning(const Subject& subject, std::string_view checks) const;
  /// Replaces the result of an earlier trial of the same configuration. Like the next two, it
  /// writes only while the key's checks are `checks`, which another process may change at any time.
  bool put_trial(const Key& key, const Trial& trial, std::string_view checks = {}) const;
  /// The winner of a final among parts is not written if one of them is being searched again.
  bool put_winner(const Key& key, const Winner& winner, std::string_view checks = {},
                  std::span<const FinishedPart> among = {}) const;
  /// Returns all the parts that were finished at that moment, so that one process learns that it
  /// was the last.
  std::vector<FinishedPart> put_part(const Key& key, const FinishedPart& part,
                                     std::string_view checks) const;
  bool forget_tuning(const Key& key) const;
  /// Removes the winner, one part and those trials.
  bool forget_part(const Key& key, Part part, std::span<const std::string> configurations) const;

  // The rest throw std::runtime_error with the cause, rather than warn.

  Contents contents() const;
  enum class Spared : bool { nothing, winners };
  void clear(Spared spared = Spared::nothing) const;
  std::vector<Tuning> all_tunings() const;
  /// Adds what the store lacks, all at once, and replaces no result. Returns how many of the
  /// tunings added something.
  std::size_t merge(std::span<const Tuning> tunings) const;

 private:
  using Work = std::function<void(Database&)>;
  bool attempt(Access access, const Work& work) const;
  bool write_under_checks(const Key& key, std::string_view checks, const Work& work) const;
  void insist(Access access, const Work& work) const;

  Settings settings_;
  std::filesystem::path file_;
};

}  // namespace clpulse::store
