#include "cache/database.hpp"

#include <sqlite3.h>

#include <thread>

namespace clpulse::store {
namespace {

void require_ok(int code, sqlite3* connection) {
  switch (code) {
    case SQLITE_OK:
      return;
    // Our statements are fixed, so one that does not fit the schema means a damaged schema.
    case SQLITE_ERROR:
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB:
      throw Failure(Failure::Kind::corrupt, sqlite3_errmsg(connection));
    case SQLITE_BUSY:
      throw Failure(Failure::Kind::locked, "another process keeps it locked");
    case SQLITE_READONLY:
      throw Failure(Failure::Kind::other, "it is read-only");
    case SQLITE_FULL:
      throw Failure(Failure::Kind::other, "the disk is full");
    default:
      throw Failure(Failure::Kind::other, sqlite3_errstr(code));
  }
}

// SQLite takes a null pointer, which an empty view may hold, for SQL's NULL.
const char* non_null(std::string_view bytes) { return bytes.empty() ? "" : bytes.data(); }

}  // namespace

Rows::Rows(sqlite3* connection, std::string_view sql)
    : connection_(connection), statement_(nullptr, sqlite3_finalize) {
  sqlite3_stmt* statement = nullptr;
  require_ok(
      sqlite3_prepare_v2(connection, sql.data(), static_cast<int>(sql.size()), &statement, nullptr),
      connection);
  statement_.reset(statement);
}

void Rows::bind(int index, std::int64_t value) {
  require_ok(sqlite3_bind_int64(statement_.get(), index, value), connection_);
}

void Rows::bind(int index, std::optional<double> value) {
  if (value) require_ok(sqlite3_bind_double(statement_.get(), index, *value), connection_);
}

// NOLINTBEGIN(performance-no-int-to-ptr): SQLITE_TRANSIENT is such a cast.
void Rows::bind(int index, std::string_view text) {
  require_ok(sqlite3_bind_text64(statement_.get(), index, non_null(text), text.size(),
                                 SQLITE_TRANSIENT, SQLITE_UTF8),
             connection_);
}

void Rows::bind(int index, Blob blob) {
  require_ok(sqlite3_bind_blob64(statement_.get(), index, non_null(blob.bytes), blob.bytes.size(),
                                 SQLITE_TRANSIENT),
             connection_);
}
// NOLINTEND(performance-no-int-to-ptr)

void Rows::next() {
  const int code = sqlite3_step(statement_.get());
  has_row_ = code == SQLITE_ROW;
  if (!has_row_ && code != SQLITE_DONE) require_ok(code, connection_);
}

std::int64_t Rows::integer(int column) const {
  return sqlite3_column_int64(statement_.get(), column);
}

std::optional<double> Rows::real(int column) const {
  if (sqlite3_column_type(statement_.get(), column) == SQLITE_NULL) return std::nullopt;
  return sqlite3_column_double(statement_.get(), column);
}

std::string Rows::bytes(int column) const {
  const auto* data = static_cast<const char*>(sqlite3_column_blob(statement_.get(), column));
  if (data == nullptr) return {};
  return {data, static_cast<std::size_t>(sqlite3_column_bytes(statement_.get(), column))};
}

Database::Database(const std::filesystem::path& file, std::chrono::milliseconds patience)
    : patience_(patience), connection_(nullptr, sqlite3_close) {
  sqlite3* connection = nullptr;
  const int code = sqlite3_open_v2(file.c_str(), &connection, SQLITE_OPEN_READWRITE, nullptr);
  connection_.reset(connection);
  require_ok(code, connection);
  // SQLite's own handler backs off to 100 ms, so newcomers starve whoever has waited longest.
  const auto wait_for_lock = [](void* data, int attempts) -> int {
    auto& self = *static_cast<Database*>(data);
    const auto now = std::chrono::steady_clock::now();
    if (attempts == 0) self.waiting_since_ = now;
    if (now - self.waiting_since_ >= self.patience_) return 0;
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
    return 1;
  };
  sqlite3_busy_handler(connection, wait_for_lock, this);
}

void Database::script(const std::string& sql) {
  require_ok(sqlite3_exec(connection_.get(), sql.c_str(), nullptr, nullptr, nullptr),
             connection_.get());
}

}  // namespace clpulse::store
