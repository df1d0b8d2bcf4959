#include "clpulse/execution_profile.hpp"

#include <rapidcheck.h>

#include <cstdlib>
#include <limits>
#include <sstream>

#include "clpulse/error.hpp"
#include "support/catch.hpp"
#include "support/process.hpp"

namespace clpulse::test {
namespace {

using namespace std::string_literals;

constexpr ExecutionProfile sample{
    true, 2, std::numeric_limits<std::int64_t>::max(), 300, 1LL << 40, -1, true};
constexpr const char* sample_text = R"(compilation_cache_hit: true
compile_time_ms: 2
compute_cycle_count: 9223372036854775807
compute_time_ns: 300
compute_and_transfer_time_ns: 1099511627776
executable_size_in_bytes: -1
profile_cache_hit: true
)";

Captured protoc(const std::string& action, const std::string& input) {
  const ScratchFolder folder;
  write_file(folder / "input", input);
  return run({"sh", "-c", R"(exec "$0" "$1" -I "$2" execution_profile.proto < "$3")",
              CLPULSE_PROTOC, action, CLPULSE_SOURCE_DIR "/tests/cache"s, folder / "input"});
}

std::string decoding_error(std::string_view bytes) try {
  ExecutionProfile::from_protobuf(bytes);
  return "";
} catch (const Error& error) {
  return error.what();
}

void check_property(const std::function<void()>& property) {
  setenv("RC_PARAMS", "seed=1 max_success=500", 0);
  CHECK(rc::check(property));
}

// Of every encoded length, zero and negative numbers included.
std::int64_t any_number() {
  const auto bits = *rc::gen::resize(100, rc::gen::arbitrary<std::int64_t>());
  return bits >> *rc::gen::resize(100, rc::gen::inRange<std::int64_t>(0, 64));
}

ExecutionProfile any_profile() {
  return {any_number() > 0, any_number(), any_number(),    any_number(),
          any_number(),     any_number(), any_number() > 0};
}

}  // namespace

TEST_CASE("A profile compares, prints, merges and clears") {
  std::ostringstream printed;
  printed << std::hex << sample;
  CHECK(printed.str() ==
        R"({"compilation_cache_hit": true, "compile_time_ms": 2, )"
        R"("compute_cycle_count": 9223372036854775807, "compute_time_ns": 300, )"
        R"("compute_and_transfer_time_ns": 1099511627776, "executable_size_in_bytes": -1, )"
        R"("profile_cache_hit": true})");
  ExecutionProfile profile{.compilation_cache_hit = true, .compute_time_ns = 5};
  profile.merge_from({.compile_time_ms = 1, .compute_time_ns = 7});
  CHECK(profile == ExecutionProfile{true, 1, 0, 7});
  CHECK(profile != ExecutionProfile{});
  profile.clear();
  CHECK(profile == ExecutionProfile{});
  CHECK(profile.to_protobuf().empty());
}

TEST_CASE("protoc and clpulse read each other's profiles") {
  CHECK(protoc("--decode=xla.ExecutionProfile", sample.to_protobuf()).out == sample_text);
  CHECK(protoc("--encode=xla.ExecutionProfile", sample_text).out == sample.to_protobuf());
  const Captured with_later_field =
      protoc("--encode=xla.ExecutionProfile", sample_text + "warmup_run_executed: true"s);
  CHECK(ExecutionProfile::from_protobuf(with_later_field.out) == sample);

  const std::string listed = protoc("--encode=xla.Profiles", "profile {"s + sample_text + "}").out;
  REQUIRE(listed == "\x0a" + sample.to_delimited_protobuf());
  std::string_view delimited = std::string_view(listed).substr(1);
  CHECK(ExecutionProfile::from_delimited_protobuf(delimited) == sample);
  CHECK(delimited.empty());
}

TEST_CASE("Unknown fields are skipped, as protoc skips them") {
  const std::string unknown =
      GENERATE(as<std::string>(), "\x48\xff\x01", "\x49qqqqqqqq", "\x4a\x02\x20\x01", "\x4dqqqq",
               "\x4b\x20\x01\x53\x54\x4c",  // groups, with a known number inside
               "\x22\x01q",                 // a known number with another type
               "\xc0\xa3\x09\x01");         // a reserved number
  const std::string bytes = unknown + "\x20\x07" + unknown;
  CHECK(ExecutionProfile::from_protobuf(bytes) == ExecutionProfile{.compute_time_ns = 7});
  CHECK(protoc("--decode=xla.ExecutionProfile", bytes).out.starts_with("compute_time_ns: 7\n"));
}

TEST_CASE("Bytes that protoc refuses give an error that names the fault") {
  const std::vector<std::pair<std::string, std::string>> faults{
      {"\x08\x01\x20\x80", "truncated: a number is cut off, at offset 3"},
      {"\x4a\x05qq", "truncated: 5 bytes are due and 2 are left, at offset 2"},
      {"\x4a" + std::string(9, '\xff') + "\x01", "truncated: 18446744073709551615 bytes"},
      {"\x49qq", "truncated: 8 bytes"},
      {"K", "truncated: a group"},
      {"\x08\x01\x0f", "malformed: there is no wire type 7, at offset 2"},
      {"\0\0"s, "malformed: a field number"},
      {"\x10" + std::string(10, '\x80') + "\x01", "malformed: a number is longer"},
      {"KT", "malformed: a group ends"},
      {std::string(101, 'K') + std::string(101, 'L'), "malformed: groups nest"}};
  for (const auto& [bytes, fault] : faults) {
    CAPTURE(fault, decoding_error(bytes));
    CHECK(contains(decoding_error(bytes), fault));
    CHECK(protoc("--decode=xla.ExecutionProfile", bytes).status == 1);
  }
}

TEST_CASE("Any profiles survive encoding, and concatenation merges them") {
  check_property([] {
    ExecutionProfile first = any_profile();
    const ExecutionProfile second = any_profile();
    const std::string both = first.to_delimited_protobuf() + second.to_delimited_protobuf();
    std::string_view rest = both;
    RC_ASSERT(ExecutionProfile::from_delimited_protobuf(rest) == first);
    RC_ASSERT(ExecutionProfile::from_delimited_protobuf(rest) == second);
    RC_ASSERT(rest.empty());
    const auto joined = ExecutionProfile::from_protobuf(first.to_protobuf() + second.to_protobuf());
    first.merge_from(second);
    RC_ASSERT(joined == first);
  });
}

TEST_CASE("A delimited profile that is cut anywhere is an error and consumes nothing") {
  check_property([] {
    const std::string whole = any_profile().to_delimited_protobuf();
    const auto kept = static_cast<std::size_t>(any_number()) % whole.size();
    std::string_view cut = std::string_view(whole).substr(0, kept);
    RC_ASSERT_THROWS_AS(ExecutionProfile::from_delimited_protobuf(cut), Error);
    RC_ASSERT(cut.size() == kept);
  });
}

TEST_CASE("Damaged bytes decode to a profile or to an Error") {
  int decoded = 0;
  int refused = 0;
  check_property([&] {
    std::string bytes = any_profile().to_protobuf();
    // One byte is replaced, or one is inserted.
    const auto place = static_cast<std::size_t>(any_number()) % (bytes.size() + 1);
    const std::size_t removed = any_number() > 0 ? 1 : 0;
    bytes.replace(place, removed, 1, static_cast<char>(any_number()));
    // On the heap and with no terminator, so that AddressSanitizer sees a read past the end.
    const std::vector<char> exact(bytes.begin(), bytes.end());
    const std::string error = decoding_error({exact.data(), exact.size()});
    if (error.empty()) {
      const auto profile = ExecutionProfile::from_protobuf(bytes);
      RC_ASSERT(ExecutionProfile::from_protobuf(profile.to_protobuf()) == profile);
    } else {
      RC_ASSERT(contains(error, "at offset"));
    }
    ++(error.empty() ? decoded : refused);
  });
  CHECK(decoded > 20);
  CHECK(refused > 20);
}

}  // namespace clpulse::test
