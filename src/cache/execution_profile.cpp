#include "clpulse/execution_profile.hpp"

#include <fmt/format.h>

#include <ostream>
#include <protozero/pbf_writer.hpp>
#include <protozero/varint.hpp>
#include <vector>

#include "clpulse/error.hpp"

namespace clpulse {
namespace {

// Calls visit(number, name, member) for each field of xla.ExecutionProfile that we have.
template <typename Visit>
void for_each_profile_field(const Visit& visit) {
  visit(1U, "compilation_cache_hit", &ExecutionProfile::compilation_cache_hit);
  visit(2U, "compile_time_ms", &ExecutionProfile::compile_time_ms);
  visit(3U, "compute_cycle_count", &ExecutionProfile::compute_cycle_count);
  visit(4U, "compute_time_ns", &ExecutionProfile::compute_time_ns);
  visit(5U, "compute_and_transfer_time_ns", &ExecutionProfile::compute_and_transfer_time_ns);
  visit(6U, "executable_size_in_bytes", &ExecutionProfile::executable_size_in_bytes);
  visit(7U, "profile_cache_hit", &ExecutionProfile::profile_cache_hit);
}

// protozero's pbf_reader refuses groups and reserved field numbers, which protobuf skips.
class WireReader {
 public:
  explicit WireReader(std::string_view bytes) : start_(bytes.data()), rest_(bytes) {}

  std::string_view rest() const { return rest_; }

  // Consumes a length and that many bytes, and returns a reader of them.
  WireReader delimited() {
    WireReader part = *this;
    part.rest_ = take(varint());
    return part;
  }

  ExecutionProfile message() {
    enum WireType { integer, fixed64, length_delimited, group_start, group_end, fixed32 };
    ExecutionProfile profile;
    std::vector<std::uint64_t> open_groups;
    while (!rest_.empty()) {
      const WireReader at_tag = *this;
      const std::uint64_t tag = varint();
      const std::uint64_t number = tag >> 3;
      if (number == 0 || tag > UINT32_MAX) at_tag.fail("malformed: a field number is out of range");
      switch (tag & 7) {
        case integer:
          if (const auto value = varint(); open_groups.empty()) set(profile, number, value);
          break;
        case fixed64:
          take(8);
          break;
        case length_delimited:
          delimited();
          break;
        case group_start:
          if (open_groups.size() == 100) at_tag.fail("malformed: groups nest more than 100 deep");
          open_groups.push_back(number);
          break;
        case group_end:
          if (open_groups.empty() || open_groups.back() != number) {
            at_tag.fail("malformed: a group ends that did not begin");
          }
          open_groups.pop_back();
          break;
        case fixed32:
          take(4);
          break;
        default:
          at_tag.fail(fmt::format("malformed: there is no wire type {}", tag & 7));
      }
    }
    if (!open_groups.empty()) fail("truncated: a group does not end");
    return profile;
  }

 private:
  static void set(ExecutionProfile& profile, std::uint64_t number, std::uint64_t value) {
    for_each_profile_field([&]<typename T>(auto known, auto, T ExecutionProfile::* member) {
      if (known == number) profile.*member = static_cast<T>(value);
    });
  }

  [[noreturn]] void fail(std::string_view fault) const {
    throw Error(CL_INVALID_VALUE,
                fmt::format("the bytes of an ExecutionProfile are {}, at offset {}", fault,
                            rest_.data() - start_));
  }

  std::uint64_t varint() try {
    const char* next = rest_.data();
    const std::uint64_t value = protozero::decode_varint(&next, next + rest_.size());
    rest_.remove_prefix(next - rest_.data());
    return value;
  } catch (const protozero::varint_too_long_exception&) {
    fail("malformed: a number is longer than ten bytes");
  } catch (const protozero::end_of_buffer_exception&) {
    fail("truncated: a number is cut off");
  }

  std::string_view take(std::uint64_t count) {
    if (count > rest_.size()) {
      fail(fmt::format("truncated: {} bytes are due and {} are left", count, rest_.size()));
    }
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  const char* start_;
  std::string_view rest_;
};

}  // namespace

void ExecutionProfile::merge_from(const ExecutionProfile& other) noexcept {
  for_each_profile_field([&](auto, auto, auto member) {
    if (other.*member) this->*member = other.*member;
  });
}

std::string ExecutionProfile::to_json() const {
  std::string json;
  for_each_profile_field([&](auto, const char* name, auto member) {
    json += fmt::format("{}\"{}\": {}", json.empty() ? "{" : ", ", name, this->*member);
  });
  return json + "}";
}

std::string ExecutionProfile::to_protobuf() const {
  std::string bytes;
  protozero::pbf_writer writer(bytes);
  for_each_profile_field([&](auto number, auto, auto member) {
    if (this->*member) writer.add_int64(number, this->*member);
  });
  return bytes;
}

std::string ExecutionProfile::to_delimited_protobuf() const {
  const std::string message = to_protobuf();
  std::string length;
  protozero::add_varint_to_buffer(&length, message.size());
  return length + message;
}

ExecutionProfile ExecutionProfile::from_protobuf(std::string_view bytes) {
  return WireReader(bytes).message();
}

ExecutionProfile ExecutionProfile::from_delimited_protobuf(std::string_view& bytes) {
  WireReader reader(bytes);
  const ExecutionProfile profile = reader.delimited().message();
  bytes = reader.rest();
  return profile;
}

std::ostream& operator<<(std::ostream& stream, const ExecutionProfile& profile) {
  return stream << profile.to_json();
}

}  // namespace clpulse
