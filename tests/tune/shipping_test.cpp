// Parts of a space, files of tunings, and the choice of a neighbour's winner.

#include "cache/tuning_file.hpp"
#include "script.hpp"
#include "support/commands.hpp"
#include "throws.hpp"
#include "tune/nearest.hpp"

namespace clpulse::test {
namespace {

store::Tuning won(const std::string& shape, const std::string& configuration,
                  const std::string& driver = "1.0", std::int64_t units = 4) {
  return {.subject = {store::digest(shape + driver), units, store::digest("code"), "k", shape,
                      "GPU", driver},
          .checks = "exact;",
          .winner = {{"k", shape, "GPU", configuration, 1.5e6}}};
}

struct Shipping : ScriptedContest {
  ScratchFolder elsewhere;
  store::Store other{{.folder = elsewhere.path()}};
  std::string file = elsewhere / "tunings.json";

  void ship(const std::vector<store::Tuning>& tunings) const {
    other.clear();
    other.merge(tunings);
    store::export_tunings(other, file);
  }
};

TEST_CASE("the parts of a grid have each point once, and are of about one size") {
  const std::size_t count = GENERATE(1, 2, 4, 7, 100);
  const tune::Points points(Space().define("A", {1, 2, 3, 4, 5}).define("B", {1, 2, 3, 4, 5, 6}));
  std::vector<int> owners(30);
  for (std::size_t index = 0; index < count; ++index) {
    const tune::Grid part = points.grid().part(index, count);
    CHECK(part.size() <= 30 / count + 1);
    for (std::size_t point = 0; point < part.size(); ++point)
      ++owners[points.grid().point_of(part, point)];
  }
  CHECK(owners == std::vector(30, 1));
}

TEST_CASE_METHOD(Shipping, "parts try nothing twice, and a final among their leaders settles it") {
  const bool shared_store = GENERATE(true, false);
  checks = "exact;";
  std::multiset<std::size_t> tried;
  std::set<std::size_t> leaders;
  for (std::int64_t number = 1; number <= 3; ++number) {
    script.prepared.clear();
    if (number == 3 && shared_store) break;
    other.clear();
    hold(shared_store ? store : other, {number, 3});
    tried.insert(script.prepared.begin(), script.prepared.end());
    if (!shared_store) {
      export_tunings(file, elsewhere.path());
      CHECK(import_tunings({file}) == 1);
      CHECK(import_tunings({file}) == 0);
    }
    leaders.insert(journal().leader_of({number, 3}).value());
    CHECK(tune::needs_contest(journal(), {number, 3}) == (number == 3));
    CHECK_FALSE(stored().winner);
  }
  CHECK(std::ranges::adjacent_find(tried) == tried.end());
  script.prepared.clear();
  if (shared_store) {
    hold(store, {3, 3});
    for (const std::size_t point : tried)
      CHECK(script.prepared.contains(point) == leaders.contains(point));
  } else {
    checks.clear();  // As in production, which must not discard the checked parts.
    hold(store);
    CHECK(tried.size() == 8);
    CHECK(script.prepared == leaders);
  }
  CHECK(stored().winner.value().configuration == "d");
  CHECK(stored().checks == "exact;");
  CHECK(stored().trials.size() == 8);
}

TEST_CASE_METHOD(Shipping, "a part that is empty, or in which nothing works, stops no other") {
  script.on_prepare = [](std::size_t point) {
    if (point != 6) throw tune::Rejected("wrong");
  };
  for (std::int64_t number = 10; number >= 1; --number) hold(store, {number, 10});
  CHECK(stored().winner.value().configuration == "g");
}

TEST_CASE_METHOD(Shipping, "a part with no leader borrows a point that it has seen work") {
  script.on_prepare = [](std::size_t point) {
    if (point != 6) throw tune::Rejected("wrong");
  };
  const auto [number, own] = GENERATE(std::pair(1, 1U), std::pair(10, 0U));
  hold(other, {number, 10});
  CHECK(script.prepared == std::set<std::size_t>{6});
  export_tunings(file, elsewhere.path());
  import_tunings({file});
  CHECK(stored().trials.size() == own);
  CHECK(stored().parts == std::vector<store::FinishedPart>{{{number, 10}, ""}});
}

TEST_CASE_METHOD(Shipping, "a fault of the program's is an error in a part too, and is not kept") {
  script.on_prepare = [](std::size_t) { throw tune::Rejected("no such argument"); };
  CHECK(contains(refusal([&] { hold(other, {2, 2}); }), "no such argument"));
  CHECK(other.all_tunings().empty());
}

TEST_CASE_METHOD(Shipping, "a crash is stored only once something has worked") {
  tune::Journal opened = journal();
  opened.open();
  opened.record_tentatively({0, {}, "crashed"});
  CHECK(stored().trials.empty());
  opened.record({1, 1.0});
  CHECK(journal().has_failed(0));
}

TEST_CASE_METHOD(Shipping, "a final's winner is not stored once a part is searched again") {
  hold(store, {1, 2});
  script.on_prepare = [&](std::size_t) {
    if (stored().parts.size() == 2) journal().forget({1, 2});
  };
  hold(store, {2, 2});
  CHECK_FALSE(stored().winner);
}

TEST_CASE_METHOD(Shipping,
                 "an import takes a checked winner beside an old one, and drops nothing") {
  store::Tuning old = won("8", "unchecked", "1.0", 0);
  old.checks.clear();
  store::Tuning unfinished = won("16", "");
  unfinished.winner.reset();
  unfinished.trials = {{"T=1", {}, "wrong result"}};
  store::Tuning unchecked = won("16", "T=2");
  unchecked.checks.clear();
  CHECK(store.merge(std::vector{old, won("8", "checked"), unfinished}) == 3);
  CHECK(store.merge(std::vector{unchecked, won("16", "T=1")}) == 0);
  CHECK(store.find_tuning(unfinished.subject.full_key()).trials == unfinished.trials);
}

TEST_CASE_METHOD(Shipping, "tuning one part afresh keeps the others' results") {
  hold(store, {1, 2});
  hold(store, {2, 2});
  journal().forget({2, 2});
  CHECK_FALSE(stored().winner);
  CHECK(stored().trials.size() == 4);
  CHECK(journal().leader_of({1, 2}));
  CHECK_FALSE(journal().leader_of({2, 2}));
}

TEST_CASE_METHOD(Shipping, "an unfinished tuning of clpulse 0.1 is resumed") {
  store.put_trial(subject.key, {"a", 40e6, ""});
  store.put_trial(subject.key, {"c", 90e6, ""});
  CHECK(winner() == "d");
  CHECK_FALSE(script.prepared.contains(2));
  CHECK(stored().trials.size() == 8);
}

TEST_CASE_METHOD(Shipping, "winners come back from a file whole, and replace no local one") {
  const std::vector tunings{won("8", "name=\"a\"\n\u00e9"), won("16", "T=2"), won("32", "T=3")};
  ship(tunings);
  CHECK(store::read_tuning_file(file) == tunings);
  store.merge(std::vector{won("16", "local"), won("32", "of clpulse 0.1", "1.0", 0)});
  expect_run({kClpulse, "cache", "import", file, file}, 0, {"imported 1 of 6 tunings"});
  std::set<std::string> winners;
  for (const store::Winner& winner : store.contents().winners) winners.insert(winner.configuration);
  CHECK(winners == std::set<std::string>{"name=\"a\"\n\u00e9", "local", "of clpulse 0.1"});
}

TEST_CASE_METHOD(Shipping, "a file of format 1 is read, also as an editor saves it") {
  std::string text = GENERATE("", "\ufeff");
  const char* line_end = GENERATE("\n", "\r\n");
  for (const char c : read_file(CLPULSE_SOURCE_DIR "/tests/tune/tunings-1.json"))
    text += c == '\n' ? line_end : std::string(1, c);
  write_file(file, text);
  const std::vector<store::Tuning> read = store::read_tuning_file(file);
  REQUIRE(read.size() == 2);
  CHECK(read[0].winner == store::Winner{"matmul", "512x512", "A device", "TILE=16", 1.5e6});
  CHECK(read[1].parts == std::vector<store::FinishedPart>{{{2, 4}, "TILE=8"}});
  CHECK(read[1].trials ==
        std::vector<store::Trial>{{"TILE=8", 4e6, ""}, {"TILE=64", {}, "too large"}});
}

TEST_CASE_METHOD(Shipping, "a damaged or newer file changes nothing, and the error says why") {
  using Case = std::tuple<std::string, std::string, std::string>;
  const auto [from, to, cause] = GENERATE(
      Case{"\"version\": 1", "\"version\": 2", "newer clpulse (version 2"},
      Case{"clpulse tunings", "other", "not a file that"}, Case{"\n  ]\n}", "", "damaged"},
      Case{"{", "\xff\xfe{", "UTF-16"}, Case{"1.5", "-1", "in tuning 1, \"time_ms\" must be"},
      Case{"1.5", "1e999", "damaged"}, Case{"\"key\": \"", "\"key\": \"x", "32 hexadecimal"},
      Case{"\"winner\"", "\"loser\"", "no \"winner\""},
      Case{"\"compute_units\": 4", "\"compute_units\": \"4\"", "a whole number"});
  ship({won("8", "T=1")});
  std::string text = read_file(file);
  write_file(elsewhere / "bad.json", text.replace(text.find(from), from.size(), to));
  expect_run({kClpulse, "cache", "import", file, elsewhere / "bad.json"}, 1, {"bad.json", cause});
  CHECK(contains(refusal([&] { import_tunings({file, elsewhere / "bad.json"}); }), cause));
  CHECK(store.contents().winners.empty());
}

TEST_CASE_METHOD(Shipping, "an export that cannot be written says why, and spares the store") {
  store.merge(std::vector{won("8", "T=1")});
  expect_run({kClpulse, "cache", "export", store.file()}, 1, {"the store itself"});
  expect_run({kClpulse, "cache", "export", elsewhere / "no/file"}, 1, {"No such file"});
  expect_run({kClpulse, "cache", "export", "/dev/full"}, 1, {"No space"});
  expect_run({kClpulse, "cache", "import", elsewhere.path()}, 1, {"it is a folder"});
  CHECK(run({kClpulse, "cache", "export", "/dev/stdout"}).out.ends_with("}\n"));
}

TEST_CASE_METHOD(Shipping, "clearing can spare the winners, with their checks") {
  store.merge(std::vector{won("8", "T=1")});
  store.put_binary("k", binary_of(10));
  hold(store, {1, 2});
  expect_run({kClpulse, "cache", "clear", "--keep-winners"}, 0);
  CHECK(store.contents().programs.empty());
  CHECK(store.all_tunings() == std::vector{won("8", "T=1")});
}

TEST_CASE_METHOD(Shipping, "a store of clpulse 0.1 is exported, and is not changed by that") {
  const std::string released = read_file(CLPULSE_SOURCE_DIR "/tests/cache/schema-1.sqlite");
  write_file(store.file(), released);
  CHECK(export_tunings(file) == 1);
  CHECK(store.find_winners("code", "A device").empty());
  CHECK(read_file(store.file()) == released);
  import_tunings({file}, elsewhere.path());
  CHECK(other.find_tuning(store::KeyBuilder().add("fixture").add(1).key()).winner ==
        store::Winner{"matmul", "512x512", "A device", "TILE=16", 1.5e6});
}

TEST_CASE("the same shape is nearest under any driver, and then shapes by their ratio") {
  std::vector known{won("100", "far"),           won("1100", "above"),
                    won("512x1", "two numbers"), won("512", "old driver", "0.9"),
                    won("256", "below"),         won("512", "fewer units", "1.0", 2),
                    won("511", "fewer units"),   won("512", "other device"),
                    won("512", "other code")};
  known[7].subject.device = "CPU";
  known[8].subject.code = store::digest("other");
  Words order;
  for (const tune::Neighbour& each : tune::nearest_winners(won("512", "").subject, known))
    order.push_back(each.configuration + (each.match == Match::same_shape ? "=" : ":") +
                    each.origin);
  CHECK(order == Words{"fewer units=the winner with 2 compute units",
                       "old driver=the winner under driver 0.9", "below:the winner at shape 256",
                       "above:the winner at shape 1100", "far:the winner at shape 100"});
}

}  // namespace
}  // namespace clpulse::test
