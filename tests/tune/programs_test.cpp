// The example and the search's benchmark, run as a user would.

#include "support/catch.hpp"
#include "support/process.hpp"

#ifdef CLPULSE_BUILD_EXTRAS
namespace clpulse::test {
namespace {

TEST_CASE("the matrix example tunes and verifies, and the second time benchmarks nothing",
          "[opencl]") {
  const ScratchFolder store;
  for (const char* count : {"benchmarked 5 ", "benchmarked 0 "}) {
    const Captured result =
        run({CLPULSE_BUILD_DIR "/bin/clpulse-example-tune-matmul"},
            {"CLPULSE_CACHE_DIR=" + store.path().string()}, std::chrono::minutes(5));
    INFO(result.out << result.err);
    CHECK(result.status == 0);
    CHECK(contains(result.out, count));
    CHECK(contains(result.out, "the product is right"));
    CHECK(contains(result.out, "speed-up over the default"));
    CHECK_FALSE(contains(result.out, "failed"));
  }
}

Captured replay(const std::string& table, const std::string& budget = "4") {
  const ScratchFolder folder;
  write_file(folder / "space.csv", table);
  const char* program = CLPULSE_BUILD_DIR "/bin/clpulse-bench-search";
  return run({program, folder / "space.csv", "--budget", budget, "--seeds=3"});
}

TEST_CASE("the search's benchmark reads a table however a spreadsheet saved it") {
  const std::string table =
      GENERATE("a,b,time_ms\n1,x,1234.5\n1,y,failed\n2,x,2000\n2,y,3000\n",
               "\ufeffa,b,time_ms\r\n1,x,1234.5\r\n1,y,FAILED\r\n2,X,2000\r\n2,y,3e3",
               "sep=;\na;b;time_ms\n1;x;1.234,5\n1;y;failed\n2;x;2.000\n2;y;3000\n",
               "Title\r\r Time_ms \ta\tb\t\r1234,5\t1\tx\r\t\rfailed\t1\ty\r2000\t2\tx\r3000\t2\ty",
               "\"a\",b,time_ms\n1,\"x,\"\"\",\"1,234.5\"\n1.0,y,failed\n2,x,2000\n2,y,3000\n",
               "a,b,time_ms,note\n1,x,1234.5,good\n1,y,failed,\n2,x,2000,\n2,y,3000,\n");
  const Captured result = replay(table);
  INFO(table << result.err);
  CHECK(result.out.starts_with("4 configurations of 2 parameters, 1 failed, best 1234.5 ms"));
  CHECK(result.out.ends_with(" 1.0000\n"));
}

TEST_CASE("the search's benchmark names what it cannot read") {
  using Case = std::pair<std::string, std::string>;
  const auto [table, cause] = GENERATE(
      Case{"", "no header has a column time_ms"}, Case{"a,time_ms\n", "no rows"},
      Case{std::string("\xff\xfe"
                       "a\0",
                       4),
           "UTF-16"},
      Case{"a,time_ms\n1,2\n2,-1\n", "line 3: time_ms is \"-1\""},
      Case{"a,time_ms\n1,2\n#REF!,3\n", "line 3: a is \"#REF!\""},
      Case{"a,time_ms\n1,2\n,3\n", "line 3: a is empty"},
      Case{"a,time_ms\n1,2,5\n", "column 3, which has no name"},
      Case{"a,time_ms\n1,\"2\n", "line 2: a quote is never closed"},
      Case{"a;time_ms\n1;1,234\n", "decimals or for thousands"},
      Case{"a;time_ms\n1;1,5\n2;2.5\n", "one decimal mark"},
      Case{"a,time_ms\n1,2\n1,3\n", "lines 2 and 3"}, Case{"a,A,time_ms\n1,2,3\n", "two columns"},
      Case{"a,time_ms\n1,failed\n", "every configuration failed"});
  const Captured result = replay(table);
  INFO(result.err);
  CHECK(result.status == 2);
  CHECK(contains(result.err, cause));
}

TEST_CASE("the search's benchmark keeps to its budget, failures included") {
  std::string table = "a,time_ms\n0,1\n";
  for (int a = 1; a < 1000; ++a) table += std::to_string(a) + ",failed\n";
  CHECK(replay(table, "1").out.ends_with(" 0.0000\n"));
  CHECK(replay(table, "1000").out.ends_with(" 1.0000\n"));
  CHECK(contains(replay(table, "0").err, "--budget needs a whole number"));
}

}  // namespace
}  // namespace clpulse::test
#endif
