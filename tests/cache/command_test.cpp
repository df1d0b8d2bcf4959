#include "fixtures.hpp"
#include "support/catch.hpp"
#include "support/commands.hpp"

namespace clpulse::test {
namespace {

Captured cache_command(const std::string& action) { return run({kClpulse, "cache", action}); }

}  // namespace

TEST_CASE_METHOD(ScratchStore, "clpulse cache lists and clears") {
  CHECK(contains(cache_command("list").out, "programs: 0,"));
  CHECK(cache_command("clear").status == 0);
  CHECK(std::filesystem::is_empty(folder.path()));

  store.put_binary("k", binary_of(1'000'000));
  store.put_profile("k", "p");
  store.put_trial("k", {"TILE=16", 1.5e6, ""});
  store.put_winner("k", {"mat\x1b\nmul", "512x512", "A device", "TILE=16", 1.5e6});
  const Captured listed = cache_command("list");
  CHECK(listed.status == 0);
  CHECK(listed.out == store.file().string() + R"(
programs: 1, profiles: 1, tuning winners: 1, tuning trials: 1

Program  Bytes    Device
kernel   1000000  device

Tuned     Shape    Winner   Time       Device
mat??mul  512x512  TILE=16  1.5000 ms  A device
)");

  CHECK(cache_command("clear").status == 0);
  CHECK(contains(cache_command("list").out,
                 "programs: 0, profiles: 0, tuning winners: 0, tuning trials: 0"));
  CHECK(std::filesystem::file_size(store.file()) < 100'000);
}

TEST_CASE("clpulse cache fails where the store's folder is a file") {
  expect_run({kClpulse, "cache", GENERATE("list", "clear")}, 1, {},
             {"CLPULSE_CACHE_DIR=" + kClpulse});
}

TEST_CASE_METHOD(ScratchStore, "clpulse cache refuses a newer store and mends a corrupt one") {
  const std::string action = GENERATE("list", "clear");
  REQUIRE(store.put_profile("k", "p"));
  open().script("PRAGMA user_version = 2");
  const Captured refused = cache_command(action);
  CHECK(refused.status == 1);
  CHECK(contains(refused.err, "newer clpulse"));

  write_file(store.file(), "not a database");
  const Captured mended = cache_command(action);
  CHECK(mended.status == 0);
  CHECK(contains(mended.err, "set aside"));
  CHECK(read_file(folder / "store.sqlite.corrupt") == "not a database");
}

}  // namespace clpulse::test
