#include <sys/stat.h>

#include <atomic>
#include <thread>

#include "fixtures.hpp"
#include "support/catch.hpp"

namespace clpulse::test {

namespace fs = std::filesystem;
using namespace std::string_literals;

TEST_CASE("Keys separate their fields and never change") {
  using store::KeyBuilder;
  CHECK(KeyBuilder().add("ab").add("c").key() != KeyBuilder().add("a").add("bc").key());
  CHECK(KeyBuilder().add("a").key() != KeyBuilder().add("a").add("").key());
  CHECK(KeyBuilder().add("ab").add(7).key() == store::digest("2:ab1:7"));
  CHECK(store::digest("") == "99aa06d3014798d86001c324468d497f");  // XXH128's published value
}

TEST_CASE_METHOD(ScratchStore, "Entries come back as they went in") {
  const Warnings warnings;
  CHECK(!store.find_binary("k"));
  CHECK(fs::is_empty(folder.path()));

  const std::string awkward = "'); DROP TABLE trials; --\0\xff\n007"s;
  const store::Binary binary{awkward, "device", "a warning", awkward};
  const store::Winner winner{awkward, "0064", "device", awkward, 12.5};
  CHECK(store.put_binary("k", binary));
  CHECK(store.put_profile("k", ""));
  CHECK(store.put_winner("k", winner));
  CHECK(store.put_trial("k", {"z", 3.0, ""}));
  CHECK(store.put_trial("k", {"a", std::nullopt, awkward}));
  CHECK(store.put_trial("k", {"z", 2.0, ""}));
  CHECK(store.put_trial("other", {"z", 1.0, ""}));

  CHECK(store.find_binary("k") == binary);
  CHECK(store.find_profile("k") == "");
  CHECK(store.find_tuning("k").winner == winner);
  CHECK(store.find_tuning("k").trials ==
        std::vector<store::Trial>{{"z", 2.0, ""}, {"a", std::nullopt, awkward}});
  CHECK(!store.find_tuning("other").winner);

  CHECK(store.forget_tuning("k"));
  CHECK(!store.find_tuning("k").winner);
  CHECK(store.find_tuning("k").trials.empty());
  CHECK(store.find_tuning("other").trials.size() == 1);
  CHECK(warnings.text().empty());
}

TEST_CASE("The store is private, and not in WAL mode") {
  const ScratchFolder home;
  const store::Store store({.folder = home.path() / "a/b/"});
  const mode_t mask = umask(0);
  CHECK(store.put_profile("k", "p"));
  umask(mask);
  constexpr auto read_write = fs::perms::owner_read | fs::perms::owner_write;
  CHECK(fs::status(home / "a").permissions() == fs::perms::owner_all);
  CHECK(fs::status(home / "a/b").permissions() == fs::perms::owner_all);
  CHECK(fs::status(store.file()).permissions() == read_write);

  fs::permissions(store.file(), fs::perms::others_write, fs::perm_options::add);
  CHECK(store.put_profile("k", "q"));
  CHECK(fs::status(store.file()).permissions() == read_write);
  store::Database database(store.file(), {});
  CHECK(database.run("PRAGMA journal_mode").bytes(0) == "delete");
}

TEST_CASE("The environment chooses the folder and the cap") {
  const auto folder = [](const char* own, const char* xdg, const char* home) {
    const ScopedVariable first("CLPULSE_CACHE_DIR", own);
    const ScopedVariable second("XDG_CACHE_HOME", xdg);
    const ScopedVariable third("HOME", home);
    return store::Settings::from_environment().folder;
  };
  CHECK(folder("/own", "/xdg", "/home") == "/own");
  CHECK(folder("", "/xdg", "/home") == "/xdg/clpulse");
  CHECK(folder(nullptr, "relative", "/home") == "/home/.cache/clpulse");
  CHECK(folder(nullptr, nullptr, nullptr).empty());

  const auto cap = [](const char* text) {
    const ScopedVariable variable("CLPULSE_CACHE_MAX_MB", text);
    return store::Settings::from_environment().binary_cap;
  };
  const Warnings warnings;
  CHECK(cap("4096") == std::int64_t{1} << 32);
  CHECK(cap("1G") == 256 << 20);
  CHECK(cap("-1") == 256 << 20);
  CHECK(warnings.count() == 1);
  CHECK(contains(warnings.text(), "CLPULSE_CACHE_MAX_MB=1G"));
}

TEST_CASE("The cap evicts the least recently used binaries and nothing else") {
  const ScratchFolder folder;
  const store::Store store({.folder = folder.path(), .binary_cap = 300'000});
  store.put_profile("a", "profile");
  store.put_trial("a", {"x=1", 1.0, ""});
  store.put_winner("a", {.name = "winner"});
  for (const char* key : {"a", "b", "c"}) CHECK(store.put_binary(key, binary_of(100'000)));
  CHECK(store.find_binary("a"));
  CHECK(store.put_binary("d", binary_of(100'000)));
  CHECK(!store.find_binary("b"));
  CHECK(!store.put_binary("too large", binary_of(300'001)));
  for (const char* key : {"a", "c", "d"}) CHECK(store.find_binary(key));

  for (int key = 0; key < 5; ++key) store.put_binary(std::to_string(key), binary_of(300'000));
  const store::Contents contents = store.contents();
  CHECK(contents.programs.size() == 1);
  CHECK(contents.profiles == 1);
  CHECK(contents.trials == 1);
  CHECK(contents.winners.size() == 1);
  CHECK(fs::file_size(store.file()) < 400'000);
}

TEST_CASE_METHOD(ScratchStore, "Threads share a store") {
  std::atomic<int> stored = 0;
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (int thread = 0; thread < 4; ++thread) {
    threads.emplace_back([&, thread] {
      for (int trial = 0; trial < 5; ++trial) {
        stored += store.put_trial("k", {std::to_string(thread * 5 + trial), 1.0, ""}) ? 1 : 0;
      }
    });
  }
  threads.clear();
  CHECK(stored == 20);
  CHECK(store.find_tuning("k").trials.size() == 20);
}

TEST_CASE_METHOD(ScratchStore, "A child forked while another thread writes can use the store") {
  std::atomic<bool> written = false;
  const std::jthread writer([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      store.put_profile("k", "p");
      written = true;
      std::this_thread::sleep_for(std::chrono::milliseconds(3));
    }
  });
  while (!written) std::this_thread::yield();
  for (int round = 0; round < 20; ++round) {
    std::this_thread::sleep_for(std::chrono::microseconds(200 * round));
    REQUIRE(status_of(fork_running([&] {
              alarm(60);
              return store.find_profile("k") == "p";
            })) == 0);
  }
}

// Never regenerate this file: it stands for the stores that users already have.
TEST_CASE_METHOD(ScratchStore, "A store of schema version 1 is read and extended") {
  write_file(store.file(), read_file(CLPULSE_SOURCE_DIR "/tests/cache/schema-1.sqlite"));
  const Warnings warnings;
  const store::Key key = store::KeyBuilder().add("fixture").add(1).key();
  CHECK(store.put_trial(key, {"TILE=8", 4e6, ""}));
  CHECK(store.find_binary(key) == store::Binary{"saxpy", "A device", "a log", "\0\1\xff"s});
  CHECK(store.find_profile(key) == "\x20\x07");
  CHECK(store.find_tuning(key).winner ==
        store::Winner{"matmul", "512x512", "A device", "TILE=16", 1.5e6});
  CHECK(store.find_tuning(key).trials ==
        std::vector<store::Trial>{
            {"TILE=16", 1.5e6, ""}, {"TILE=64", std::nullopt, "too large"}, {"TILE=8", 4e6, ""}});
  CHECK(warnings.text().empty());
}

}  // namespace clpulse::test
