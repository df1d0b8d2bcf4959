#include "cache/file.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <memory>
#include <system_error>
#include <thread>

namespace clpulse::store {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t schema_version = 1;

// The journal stays SQLite's default rollback journal, because WAL mode is unsafe on NFS.
// `used` counts up, so the binary with the lowest value is the next to be evicted.
constexpr const char* schema = R"(
CREATE TABLE binaries (key TEXT PRIMARY KEY NOT NULL, used INTEGER NOT NULL, size INTEGER NOT NULL,
  name TEXT NOT NULL, device TEXT NOT NULL, checksum TEXT NOT NULL, log TEXT NOT NULL,
  bytes BLOB NOT NULL);
CREATE INDEX binaries_by_use ON binaries (used, size);
CREATE TABLE profiles (key TEXT PRIMARY KEY NOT NULL, checksum TEXT NOT NULL, bytes BLOB NOT NULL);
CREATE TABLE trials (id INTEGER PRIMARY KEY, key TEXT NOT NULL, configuration TEXT NOT NULL,
  time_ns REAL, failure TEXT NOT NULL, UNIQUE (key, configuration));
CREATE TABLE winners (key TEXT PRIMARY KEY NOT NULL, name TEXT NOT NULL, shape TEXT NOT NULL,
  device TEXT NOT NULL, configuration TEXT NOT NULL, time_ns REAL);
PRAGMA user_version = 1;
)";

// clpulse 0.1 lacks these. They leave the version at 1, so that it can go on sharing the store.
constexpr const char* added_tables = R"(
CREATE TABLE subjects (key TEXT PRIMARY KEY NOT NULL, key_without_units TEXT NOT NULL,
  compute_units INTEGER NOT NULL, code TEXT NOT NULL, name TEXT NOT NULL, shape TEXT NOT NULL,
  device TEXT NOT NULL, driver TEXT NOT NULL);
CREATE INDEX subjects_by_code ON subjects (code);
CREATE TABLE parts (key TEXT NOT NULL, number INTEGER NOT NULL, count INTEGER NOT NULL,
  leader TEXT NOT NULL, PRIMARY KEY (key, count, number));
)";

[[noreturn]] void fail_with_errno(std::string_view doing) {
  const std::string cause = std::generic_category().message(errno);
  throw Failure(Failure::Kind::other, fmt::format("could not {}: {}", doing, cause));
}

// Past `ulimit -f` a write raises SIGXFSZ, which would kill the program for the sake of a cache.
class FileSizeSignalMuted {
 public:
  FileSizeSignalMuted() {
    sigemptyset(&muted_);
    sigaddset(&muted_, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &muted_, &before_);
  }
  ~FileSizeSignalMuted() {
    if (sigismember(&before_, SIGXFSZ) == 1) return;
    const timespec no_wait{};
    sigtimedwait(&muted_, nullptr, &no_wait);
    pthread_sigmask(SIG_UNBLOCK, &muted_, nullptr);
  }
  FileSizeSignalMuted(const FileSizeSignalMuted&) = delete;
  FileSizeSignalMuted& operator=(const FileSizeSignalMuted&) = delete;

 private:
  sigset_t muted_{};
  sigset_t before_{};
};

void create_private_file(const fs::path& file) {
  fs::path folder;
  for (const fs::path& part : file.parent_path()) {
    folder /= part;
    if (access(folder.c_str(), F_OK) == 0) continue;
    if (mkdir(folder.c_str(), 0700) != 0 && errno != EEXIST) fail_with_errno("create its folder");
  }
  const int fd = open(file.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  if (fd >= 0) {
    close(fd);
  } else if (errno != EEXIST) {
    fail_with_errno("create it");
  }
}

bool is_at(const fs::path& file, ino_t inode) {
  struct stat status{};
  return stat(file.c_str(), &status) == 0 && status.st_ino == inode;
}

[[noreturn]] void fail_as_replaced() {
  throw Failure(Failure::Kind::corrupt, "another process removed it or set it aside");
}

// Shared while a connection is open, and exclusive to move the file. SQLite finds a journal by its
// name, so a connection to a moved file would roll back and delete that of the replacement.
class FolderLock {
 public:
  FolderLock(const fs::path& file, ino_t inode, int operation, std::chrono::milliseconds patience)
      : folder_(opendir(file.parent_path().c_str())) {
    const auto give_up = std::chrono::steady_clock::now() + patience;
    for (;;) {
      // Where the lock is refused, as NFS may do, we go on without it.
      const bool busy =
          folder_ && flock(dirfd(folder_.get()), operation | LOCK_NB) != 0 && errno == EWOULDBLOCK;
      if (!is_at(file, inode)) fail_as_replaced();
      if (!busy) return;
      if (std::chrono::steady_clock::now() >= give_up) {
        throw Failure(Failure::Kind::locked, "another process keeps its folder locked");
      }
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
    }
  }

 private:
  struct Close {
    void operator()(DIR* folder) const { closedir(folder); }
  };
  std::unique_ptr<DIR, Close> folder_;
};

// Several processes may find one file corrupt. Only the first may move it: the others would move
// its sound replacement. Returns the new name.
fs::path set_aside(const fs::path& file, ino_t corrupt_inode, std::chrono::milliseconds patience) {
  fs::path aside = fs::path(file) += ".corrupt";
  const FolderLock alone(file, corrupt_inode, LOCK_EX, patience);
  std::error_code error;
  fs::remove(fs::path(file) += "-journal", error);
  fs::rename(file, aside, error);
  if (error) {
    throw Failure(Failure::Kind::other, "it is corrupt and cannot be moved: " + error.message());
  }
  return aside;
}

bool has_schema(Database& database) {
  const std::int64_t version = database.run("PRAGMA user_version").integer(0);
  if (version == schema_version) return true;
  if (version > schema_version) {
    throw Failure(Failure::Kind::other,
                  fmt::format("it is from a newer clpulse (schema {}, and this one knows {})",
                              version, schema_version));
  }
  if (database.run("SELECT 1 FROM sqlite_master")) {
    throw Failure(Failure::Kind::corrupt, "it has tables but no schema version");
  }
  return false;
}

}  // namespace

bool has_added_tables(Database& database) {
  return static_cast<bool>(database.run("SELECT 1 FROM sqlite_master WHERE name = 'subjects'"));
}

void transact(const fs::path& file, Access access, std::chrono::milliseconds patience,
              const std::function<void(Database&)>& work) {
  const bool writing = access == Access::write;
  struct stat status{};
  if (stat(file.c_str(), &status) != 0) {
    if (errno != ENOENT) fail_with_errno("reach it");
    if (!writing) return;
    create_private_file(file);
    if (stat(file.c_str(), &status) != 0) fail_with_errno("reach it");
  }
  if (!S_ISREG(status.st_mode)) throw Failure(Failure::Kind::other, "it is not a regular file");
  // Binaries are code that this process will run.
  if (status.st_uid != geteuid() && status.st_uid != 0) {
    throw Failure(Failure::Kind::other, "it belongs to another user");
  }

  const FileSizeSignalMuted muted;
  try {
    const FolderLock in_use(file, status.st_ino, LOCK_SH, patience);
    Database database(file, patience);
    // Gives evicted pages back to the disk. It can be chosen only before the first table.
    if (writing && status.st_size == 0) database.script("PRAGMA auto_vacuum = FULL");
    database.script(writing ? "BEGIN IMMEDIATE" : "BEGIN");
    if (!has_schema(database)) {
      if (!writing) return;
      database.script(schema);
    }
    if (writing && !has_added_tables(database)) database.script(added_tables);
    if (writing && (status.st_mode & 077) != 0) chmod(file.c_str(), status.st_mode & 0700);
    work(database);
    database.script("COMMIT");
  } catch (const Failure& failure) {
    if (!is_at(file, status.st_ino)) fail_as_replaced();
    if (failure.kind != Failure::Kind::corrupt) throw;
    const fs::path aside = set_aside(file, status.st_ino, patience);
    throw Failure(Failure::Kind::corrupt,
                  fmt::format("it was corrupt ({}) and has been set aside as {}", failure.what(),
                              aside.filename().string()));
  }
}

}  // namespace clpulse::store
