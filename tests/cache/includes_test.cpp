#include <sys/stat.h>

#include "cache/includes.hpp"
#include "cache/program_key.hpp"
#include "fixtures.hpp"
#include "support/catch.hpp"

namespace clpulse::test {

namespace fs = std::filesystem;

TEST_CASE("Every spelling of an include is found") {
  const std::string text = GENERATE(
      as<std::string>(), "#include \"a.h\"", "#include<a.h>", "\t# include \"a.h\" // why",
      "/* x\n */ # /* y */ include /* z */ \"a.h\"", "#inc\\\nlude \\ \n\"a.h\"", "%:include <a.h>",
      "#include_next <a.h>", "#import \"a.h\"", "#if 0\n#include \"a.h\"\n#endif",
      "char* s = \"\\\"/*\";\n#include \"a.h\"\n// */", "char c = '\"'; // /*\n#include \"a.h\"",
      "#error can't\n#include \"a.h\"", "#\n#include \"a.h\"");
  CAPTURE(text);
  CHECK(runtime::included_names(text) == std::vector<std::string>{"a.h"});
}

TEST_CASE("What only looks like an include is not one") {
  const std::string text = GENERATE(as<std::string>(), "", "#", "/*", "\"\\", "// #include \"a.h\"",
                                    "/*\n#include \"a.h\"\n*/", "// \\\n#include \"a.h\"",
                                    "#define S(include) #include");
  CAPTURE(text);
  CHECK(runtime::included_names(text) == std::vector<std::string>{});
}

TEST_CASE("A source has no key if only a preprocessor could find its headers") {
  const ScratchFolder folder;
  write_file(folder / "outer.h", "#include \"missing.h\"");
  REQUIRE(mkfifo((folder / "pipe.h").c_str(), 0600) == 0);
  for (const char* text : {"#include HEADER", "#include \"a.h", "#if __has_include(<a.h>)\n#endif",
                           "?\?=include \"a.h\"", "#embed \"a.bin\"", "#include \"missing.h\"",
                           "#include \"outer.h\"", "#include \"pipe.h\""}) {
    CAPTURE(text);
    CHECK(!runtime::source_key(text, "-I" + folder.path().string()));
  }
  for (const char* options : {"-include a.h", "-isystem x", "@more", "-I 'a b'"}) {
    CAPTURE(options);
    CHECK(!runtime::source_key("int x;", options));
  }
  CHECK(runtime::source_key("int x;", "-I"));
}

TEST_CASE("A source's key follows its options and every header that it may include") {
  const ScratchFolder folder;
  for (const char* name : {"first", "se cond/sub"}) fs::create_directories(folder / name);
  write_file(folder / "se cond/sub/outer.h", "\xef\xbb\xbf#include \"inner.h\"\r\n");
  write_file(folder / "se cond/sub/inner.h", "#include \"../sub/outer.h\"\n#define N 1\n");
  std::string source = "#include <sub/outer.h>\n";
  std::string options = "-I" + folder / "first" + " -I \"" + folder / "se cond" + "\"";
  const auto before = runtime::source_key(source, options);
  REQUIRE(before);
  REQUIRE(runtime::source_key(source, options) == before);

  std::optional<ScopedVariable> variable;
  SECTION("source") { source += "\n"; }
  SECTION("options") { options += " -DX"; }
  SECTION("a driver's variable") { variable.emplace("POCL_EXTRA_BUILD_FLAGS", "-DX"); }
  SECTION("a nested header, with its size and date kept") {
    const auto date = fs::last_write_time(folder / "se cond/sub/inner.h");
    write_file(folder / "se cond/sub/inner.h", "#include \"../sub/outer.h\"\n#define N 2\n");
    fs::last_write_time(folder / "se cond/sub/inner.h", date);
  }
  SECTION("a new header that shadows an old one") {
    fs::create_directory(folder / "first/sub");
    write_file(folder / "first/sub/outer.h", "");
  }
  const auto after = runtime::source_key(source, options);
  CHECK(after);
  CHECK(after != before);
}

}  // namespace clpulse::test
