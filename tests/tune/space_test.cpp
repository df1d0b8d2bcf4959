#include <numeric>

#include "clpulse/tunable.hpp"
#include "support/catch.hpp"
#include "support/process.hpp"
#include "throws.hpp"
#include "tune/points.hpp"

namespace clpulse::test {
namespace {

std::vector<std::int64_t> up_to(std::size_t count) {
  std::vector<std::int64_t> values(count);
  std::iota(values.begin(), values.end(), 1);
  return values;
}

TEST_CASE("a space holds the combinations that meet its constraints") {
  const tune::Points points(
      Space().define("A", {4, -1}).work_group({2, 8}, {3}).require([](const Configuration& c) {
        return c["A"] < c["local_x"];
      }));
  REQUIRE(points.grid().size() == 3);
  CHECK(points.name(0) == "A=4 local_x=8 local_y=3");
  CHECK(points.macros(1) == " -DA=-1");
  CHECK(points.configuration(1).local() == Range(2, 3));
  CHECK(points.find("A=-1 local_x=8 local_y=3") == 2U);
  CHECK_FALSE(points.find("A=4 local_x=2 local_y=3"));
  CHECK_FALSE(points.find("B=4 local_x=8 local_y=3"));
  CHECK(contains(refusal([&] { points.configuration(0)["B"]; }), "no parameter \"B\""));
}

TEST_CASE("a space's key follows its values and what its constraints allow") {
  const auto key = [](std::int64_t last, std::int64_t barred) {
    const auto allowed = [=](const Configuration& c) { return c["A"] != barred; };
    return tune::Points(Space().define("A", {1, 2, last}).require(allowed)).key();
  };
  CHECK(key(3, 1) == key(3, 1));
  CHECK(key(3, 1) != key(4, 1));
  CHECK(key(3, 1) != key(3, 2));
}

TEST_CASE("bad, empty and oversized spaces are refused at once") {
  Space space;
  CHECK(contains(refusal([&] { TunableKernel("", "k", space); }), "space is empty"));
  CHECK(contains(refusal([&] { space.define("A", {}); }), "A has no values"));
  CHECK(contains(refusal([&] { space.define("A", {1, 2, 1}); }), "value 1 twice"));
  CHECK(contains(refusal([&] { space.define("A -w", {1}); }), "not a macro's name"));
  CHECK(contains(refusal([&] { space.define("local_x", {1}); }), "its own use"));
  CHECK(contains(refusal([&] { space.work_group({0}); }), "from 1 up"));
  CHECK(contains(refusal([&] { space.work_group({1}, {}, {1}); }), "local_y has no values"));
  space.define("A", {1});
  CHECK(contains(refusal([&] { space.define("A", {2}); }), "already"));
  space.require([](const Configuration&) { return false; });
  CHECK(contains(refusal([&] { TunableKernel("", "k", space); }), "meets the constraints"));
  space.define("B", up_to(4096)).define("C", up_to(4096));
  CHECK(contains(refusal([&] { space.define("D", {0, 1}); }), "limit of 16777216"));
}

TEST_CASE("a space of a million configurations is accepted") {
  const tune::Points points(Space().define("A", up_to(1000)).define("B", up_to(1000)));
  CHECK(points.find("A=1000 B=1000") == 999'999U);
}

TEST_CASE("work-group sizes divide the global size and fit the device") {
  const tune::Points points = tune::Points::work_groups({6, 4}, {3, 8, 8}, 6);
  std::string sizes;
  for (std::size_t point = 1; point < points.grid().size(); ++point) {
    const Range local = points.configuration(point).local();
    sizes += std::to_string(local[0]) + 'x' + std::to_string(local[1]) + ' ';
  }
  CHECK(sizes == "1x1 1x2 1x4 2x1 2x2 3x1 3x2 ");
  CHECK(points.configuration(0).local().data() == nullptr);
}

static_assert(bucket(0) == 0 && bucket(1) == 1 && bucket(1000) == 1024 && bucket(1024) == 1024);
static_assert(bucket(SIZE_MAX) == SIZE_MAX);

TEST_CASE("text values are one word each, and a default must be in the space") {
  for (const char* value : {"", "unsigned int", "a -DB", "\"a\"", "a\\", "a\n"})
    CHECK(contains(refusal([&] { Space().define_text("T", {value}); }), "is not one word"));
  CHECK(contains(refusal([] { Space().define_text("T", {"int", "int"}); }), "int twice"));
  Space space = Space().define_text("T", {"int", "a=b"}).work_group({1, 2});
  const tune::Points points(space.default_to(" local_x=2  T=a=b"));
  CHECK(points.name(points.default_point().value()) == "T=a=b local_x=2");
  CHECK(points.key() !=
        tune::Points(Space().define_text("T", {"int", "b"}).work_group({1, 2})).key());
  CHECK(contains(refusal([&] { tune::Points(space.default_to("T=int")); }),
                 "as in \"T=int local_x=1\""));
}

}  // namespace
}  // namespace clpulse::test
