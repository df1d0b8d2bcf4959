#include <linux/capability.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include <array>
#include <csignal>
#include <thread>

#include "cache/file.hpp"
#include "fixtures.hpp"
#include "support/catch.hpp"

namespace clpulse::test {
namespace {

namespace fs = std::filesystem;

// Root ignores permission bits for as long as it has its capabilities.
bool drop_capabilities() {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, 2> none{};
  return syscall(SYS_capset, &header, none.data()) == 0;
}

bool is_sound(const ScratchStore& scratch) {
  return scratch.open().run("PRAGMA integrity_check").bytes(0) == "ok";
}

}  // namespace

TEST_CASE_METHOD(ScratchStore, "Eight processes at once lose nothing") {
  const bool starts_corrupt = GENERATE(false, true);
  if (starts_corrupt) write_file(store.file(), std::string(5000, '?'));
  const Warnings warnings;
  std::array<int, 2> gate{};
  REQUIRE(pipe(gate.data()) == 0);
  std::array<pid_t, 8> children{};
  for (int process = 0; process < 8; ++process) {
    children.at(process) = fork_running([&] {
      close(gate[1]);
      char none = 0;
      bool fine = read(gate[0], &none, 1) == 0;
      for (int entry = 0; entry < 6; ++entry) {
        const std::string key = std::to_string(process * 6 + entry);
        fine = fine && store.put_trial("shared", {key, 1.0, ""}) &&
               store.put_binary(key, binary_of(9000)) && store.find_binary(key);
      }
      return fine;
    });
  }
  for (const int end : gate) close(end);
  for (const pid_t child : children) CHECK(status_of(child) == 0);
  CHECK(store.find_tuning("shared").trials.size() == 48);
  CHECK(store.contents().programs.size() == 48);
  CHECK(is_sound(*this));
  CHECK(warnings.text().empty() != starts_corrupt);
  if (starts_corrupt) CHECK(read_file(folder / "store.sqlite.corrupt") == std::string(5000, '?'));
}

TEST_CASE_METHOD(ScratchStore, "A writer killed at any moment loses nothing that it committed") {
  const Warnings warnings;
  for (int round = 0; round < 8; ++round) {
    const auto key = [&](char entry) { return std::to_string(round * 1000 + entry); };
    std::array<int, 2> committed{};
    REQUIRE(pipe(committed.data()) == 0);
    const pid_t child = fork_running([&] {
      for (char entry = 0; entry < 20; ++entry) {
        if (!store.put_binary(key(entry), binary_of(200'000, entry))) return false;
        if (write(committed[1], &entry, 1) != 1) return false;
      }
      return pause() == 0;
    });
    close(committed[1]);
    char last = 0;
    CHECK(read(committed[0], &last, 1) == 1);
    std::this_thread::sleep_for(std::chrono::microseconds(450 * round));
    kill(child, SIGKILL);
    CHECK(status_of(child) == 128 + SIGKILL);
    while (read(committed[0], &last, 1) == 1) continue;
    close(committed[0]);
    for (char entry = 0; entry <= last; ++entry) {
      CHECK(store.find_binary(key(entry)) == binary_of(200'000, entry));
    }
  }
  CHECK(is_sound(*this));
  CHECK(warnings.text().empty());
}

TEST_CASE_METHOD(ScratchStore, "A half-written transaction is rolled back") {
  REQUIRE(store.put_binary("k", binary_of(500'000)));
  const std::string before = read_file(store.file());
  const pid_t child = fork_running([&] {
    // With so small a cache the change reaches the file before its commit.
    store::Database database = open();
    database.script("PRAGMA cache_size = 2; BEGIN; UPDATE binaries SET bytes = zeroblob(900000)");
    return raise(SIGKILL) == 0;
  });
  REQUIRE(status_of(child) == 128 + SIGKILL);
  REQUIRE((read_file(store.file()) != before));
  CHECK(store.find_binary("k") == binary_of(500'000));
  CHECK(is_sound(*this));
}

TEST_CASE_METHOD(ScratchStore, "A read-only store is one warning, and is still read") {
  REQUIRE(store.put_profile("old", "p"));
  const bool whole_folder = GENERATE(false, true);
  const fs::path locked = whole_folder ? folder.path() : store.file();
  fs::permissions(locked, fs::perms::owner_write, fs::perm_options::remove);
  const Warnings warnings;
  CHECK(status_of(fork_running([&] {
          return drop_capabilities() && !store.put_profile("new", "p") &&
                 !store::Store().put_winner("new", {}) && store.find_profile("old") == "p";
        })) == 0);
  fs::permissions(locked, fs::perms::owner_write, fs::perm_options::add);
  CHECK(warnings.count() == 1);
  CHECK(contains(warnings.text(), store.file().string() + ": it is read-only"));
}

TEST_CASE_METHOD(ScratchStore, "A store that cannot grow is one warning, and keeps what it had") {
  REQUIRE(store.put_binary("old", binary_of(100)));
  const Warnings warnings;
  CHECK(status_of(fork_running([&] {
          const rlimit limit{100'000, 100'000};
          return setrlimit(RLIMIT_FSIZE, &limit) == 0 &&
                 !store.put_binary("old", binary_of(200'000)) &&
                 !store.put_binary("new", binary_of(200'000));
        })) == 0);
  CHECK(warnings.count() == 1);
  CHECK(store.find_binary("old") == binary_of(100));
  CHECK(is_sound(*this));
}

TEST_CASE_METHOD(ScratchStore, "A corrupt store is one warning, and is set aside") {
  REQUIRE(store.put_binary("k", binary_of(50'000)));
  const std::string sound = read_file(store.file());
  SECTION("not a database") { write_file(store.file(), "some notes of mine\n"); }
  SECTION("truncated") { write_file(store.file(), sound.substr(0, sound.size() / 2)); }
  SECTION("overwritten") {
    write_file(store.file(), sound.substr(0, 4096) + std::string(sound.size() - 4096, '\xff'));
  }
  SECTION("missing a table") { open().script("DROP TABLE binaries"); }
  SECTION("without a version") { open().script("PRAGMA user_version = 0"); }
  const std::string damaged = read_file(store.file());

  const Warnings warnings;
  CHECK(!store.find_binary("k"));
  CHECK(store.put_binary("k", binary_of(10)));
  CHECK(store.find_binary("k") == binary_of(10));
  CHECK((read_file(folder / "store.sqlite.corrupt") == damaged));
  CHECK(warnings.count() == 1);
  CHECK(contains(warnings.text(), "set aside as store.sqlite.corrupt"));
}

TEST_CASE_METHOD(ScratchStore, "A corrupt store is not moved while another connection is open") {
  REQUIRE(store.put_profile("k", "p"));
  open().script("DROP TABLE winners");
  const store::Store impatient({.folder = folder.path(), .patience = std::chrono::milliseconds(9)});
  const Warnings warnings;
  store::transact(store.file(), store::Access::read, std::chrono::seconds(1),
                  [&](store::Database&) { CHECK(!impatient.find_tuning("k").winner); });
  CHECK(!fs::exists(folder / "store.sqlite.corrupt"));
  CHECK(contains(warnings.text(), "folder locked"));
}

TEST_CASE_METHOD(ScratchStore, "An entry that fails its checksum is not found") {
  REQUIRE(store.put_binary("k", binary_of(3)));
  REQUIRE(store.put_profile("k", "abc"));
  open().script("UPDATE binaries SET bytes = 'xyx'; UPDATE profiles SET bytes = 'ab'");
  CHECK(!store.find_binary("k"));
  CHECK(!store.find_profile("k"));
}

TEST_CASE_METHOD(ScratchStore, "A newer store is one warning, and is left untouched") {
  REQUIRE(store.put_profile("k", "p"));
  open().script("DROP TABLE winners; PRAGMA user_version = 2");
  const std::string before = read_file(store.file());
  const Warnings warnings;
  CHECK(!store.find_profile("k"));
  CHECK(!store.put_winner("k", {}));
  CHECK_THROWS(store.clear());
  CHECK((read_file(store.file()) == before));
  CHECK(std::distance(fs::directory_iterator(folder.path()), {}) == 1);
  CHECK(warnings.count() == 1);
  CHECK(contains(warnings.text(), "newer clpulse"));
}

TEST_CASE_METHOD(ScratchStore, "A store that stays locked is waited for once") {
  REQUIRE(store.put_profile("k", "p"));
  const store::Store impatient({.folder = folder.path(), .patience = std::chrono::milliseconds(9)});
  store::Database holder = open();
  holder.script("BEGIN EXCLUSIVE");
  const Warnings warnings;
  CHECK(!impatient.find_profile("k"));
  holder.script("COMMIT");
  CHECK(!impatient.find_profile("k"));
  CHECK(warnings.count() == 1);
  CHECK(contains(warnings.text(), "locked"));
}

TEST_CASE_METHOD(ScratchStore, "An unusable place is one warning") {
  fs::path place = folder.path();
  std::string cause;
  SECTION("no folder") {
    place.clear();
    cause = "set CLPULSE_CACHE_DIR";
  }
  SECTION("a file in the way") {
    write_file(folder / "file", "");
    place /= "file/cache";
    cause = "Not a directory";
  }
  SECTION("a folder in the way") {
    fs::create_directory(store.file());
    cause = "not a regular file";
  }
  SECTION("another user's file") {
    write_file(store.file(), "");
    if (chown(store.file().c_str(), geteuid() + 1, -1) != 0) {
      WARN("only root can give a file away");
      return;
    }
    cause = "another user";
  }
  const Warnings warnings;
  const store::Store unusable({.folder = place});
  CHECK(!unusable.find_profile("k"));
  CHECK(!unusable.put_profile("k", "p"));
  CHECK(warnings.count() == 1);
  CHECK(contains(warnings.text(), cause));
}

}  // namespace clpulse::test
