// The options, the report and the exit status of `clpulse check`.

#include <csignal>
#include <nlohmann/json.hpp>

#include "check/commands.hpp"

using namespace clpulse::test;

TEST_CASE("a report names the sites, and the JSON has the same", "[report]") {
  const ScratchFolder folder;
  const std::string said =
      expect_run(checked({"kernel-download"}, {"--json", folder / "out.json"}), 1).err;
  const auto all = nlohmann::json::parse(read_file(folder / "out.json"));
  CAPTURE(said, all.dump());
  REQUIRE(all["findings"].size() == 1);
  const auto& finding = all["findings"][0];
  CHECK(finding["count"] == 5);
  CHECK(finding["memory"]["end"] == 4096);
  CHECK(finding["commands"][0]["argument_name"] == "to");
  CHECK(all["commands"] == 10);
  CHECK(contains(said, "clpulse: race: " + finding["message"].get<std::string>()));
  CHECK(contains(said, "suppress with: " + finding["suppression"].get<std::string>()));

  const auto& site = finding["commands"][1]["stack"][0];
  CHECK(site["function"] == "clpulse::doctor::Bench::download");
  const std::string source = read_file(CLPULSE_SOURCE_DIR "/tests/check/subject.cpp");
  const int line =
      static_cast<int>(occurrences(source.substr(0, source.find("clEnqueueReadBuffer")), "\n")) + 1;
  CHECK(std::abs(site["line"].get<int>() - line) <= 1);
  CHECK(contains(said, "subject.cpp:" + site["line"].dump() + ")"));
}

TEST_CASE("findings survive a crash, and the program's own status comes first", "[report]") {
  expect_run(checked({"upload-download", "crash"}), 128 + SIGKILL,
             {"clpulse: race:", "only known at exit"});
  expect_run(checked({"upload-download", "status-7"}), 7, {"clpulse: race:"});
}

TEST_CASE("processes and nested commands make one report", "[report]") {
  const std::string twice = "\"$@\"; " + kClpulse + " run \"$@\"; true";
  const auto outcome =
      expect_run({kClpulse, "check", "sh", "-c", twice, "sh", kCheckSubject, "upload-download"}, 1,
                 {"(2 times)"});
  CHECK(occurrences(outcome.err, "clpulse: race:") == 1);
}

TEST_CASE("kinds can be chosen", "[report]") {
  const Words both{"upload-download", "leaks"};
  CHECK(!contains(expect_run(checked(both, {"--only", "Leak,flush"}), 1, {"leak:"}).err, "race:"));
  expect_run(checked(both, {"--skip", "race", "--skip", "leak"}), 0);
  expect_run(checked(both, {"--only", "races"}), 2, {"'races' is not a kind", "host-memory"});
  expect_run(checked(both, {"--only", "race", "--skip", "race"}), 2, {"no kind is left"});
  expect_run(checked(both, {"--only", "hang"}), 2, {"needs --hang-after"});
  expect_run(checked(both, {"--json", "/no/such/folder/out.json"}), 2, {"/no/such/folder"});
  expect_run({kClpulse, "check", "true"}, 1, {"the layer never loaded"});
}

TEST_CASE("the line that a report shows suppresses it", "[report]") {
  const ScratchFolder folder;
  const std::string said = expect_run(checked({"upload-kernel"}), 1).err;
  const std::size_t from = said.find("suppress with: ") + 15;
  const std::string line = said.substr(from, said.find('\n', from) - from);
  write_file(folder / "known", "\xEF\xBB\xBF# Ours\r\n\r\n\t" + line +
                                   "  # Why.\r\nLEAK Caller = \"*leak_here\"\r\nhang\r\n");
  const Words options{"--suppress", folder / "known"};
  expect_run(checked({"upload-kernel"}, options), 0,
             {"no findings and 1 suppressed", "known:5 matched nothing"});
  const auto outcome = expect_run(checked({"leaks", "kernel-kernel"}, options), 1,
                                  {"leak_there", "2 findings and 1 suppressed"});
  CHECK(!contains(outcome.err, "leak_here"));
}

TEST_CASE("a bad line of suppressions is an error with its number", "[report]") {
  const auto [line, cause] =
      GENERATE(table<std::string, std::string>({{"leek", "not a kind"},
                                                {"leak blur", "FIELD=PATTERN"},
                                                {"leak file=a.c", "not a field"},
                                                {"leak kernel=", "no pattern"},
                                                {"leak kernel=\"a", "not closed"},
                                                {std::string("l\0e\0", 4), "UTF-16"}}));
  const ScratchFolder folder;
  write_file(folder / "bad", "race\n\n" + line + "\n");
  expect_run(checked({"leaks"}, {"--suppress", folder / "bad"}), 2, {"bad:3: ", cause});
  expect_run(checked({"leaks"}, {"--suppress", folder / "none"}), 2, {"cannot read"});
}
