// SQLite's C interface, with ownership and exceptions.
#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>

struct sqlite3;
struct sqlite3_stmt;

namespace clpulse::store {

/// Why the store could not be used. what() is the cause alone, without the file's name.
class Failure : public std::runtime_error {
 public:
  enum class Kind { corrupt, locked, other };
  Failure(Kind cause, const std::string& message) : std::runtime_error(message), kind(cause) {}
  Kind kind;
};

/// A parameter that is stored as a BLOB rather than as TEXT.
struct Blob {
  std::string_view bytes;
};

/// The result of one statement, positioned on its first row. It converts to false past the last.
class Rows {
 public:
  explicit operator bool() const { return has_row_; }
  void next();

  std::int64_t integer(int column) const;
  std::optional<double> real(int column) const;
  std::string bytes(int column) const;

 private:
  friend class Database;
  Rows(sqlite3* connection, std::string_view sql);
  void bind(int index, std::int64_t value);
  void bind(int index, std::optional<double> value);
  void bind(int index, std::string_view text);
  void bind(int index, Blob blob);

  sqlite3* connection_;
  std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> statement_;
  bool has_row_ = false;
};

/// A connection to an existing file, for one thread. Closing it rolls back an open transaction.
/// Every member throws Failure.
class Database {
 public:
  /// `patience` bounds each wait for another process's lock.
  Database(const std::filesystem::path& file, std::chrono::milliseconds patience);

  Database(const Database&) = delete;
  Database& operator=(const Database&) = delete;

  /// Runs statements that take no parameters.
  void script(const std::string& sql);

  template <typename... Parameters>
  Rows run(std::string_view sql, const Parameters&... parameters) {
    Rows rows(connection_.get(), sql);
    [[maybe_unused]] int index = 0;
    (rows.bind(++index, parameters), ...);
    rows.next();
    return rows;
  }

 private:
  std::chrono::milliseconds patience_;
  std::chrono::steady_clock::time_point waiting_since_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> connection_;
};

}  // namespace clpulse::store
