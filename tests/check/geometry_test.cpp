// Regions, footprints and the order of commands, each against a plain model.

#include <bitset>
#include <random>

#include "check/footprint.hpp"
#include "check/kernel_function.hpp"
#include "check/order.hpp"
#include "support/catch.hpp"

using namespace clpulse::check;

namespace {

using Bytes = std::bitset<512>;

struct Shape {
  Region region;
  Bytes bytes;
};

Shape random_shape(std::mt19937& random) {
  const auto up_to = [&](std::uint64_t most) { return random() % (most + 1); };
  const std::uint64_t begin = up_to(60);
  const std::uint64_t width = 1 + up_to(7);
  const std::uint64_t rows = 1 + up_to(3);
  const std::uint64_t slices = 1 + up_to(2);
  const std::uint64_t row_pitch = width + up_to(1) * up_to(8);
  const std::uint64_t slice_pitch = rows * row_pitch + up_to(1) * up_to(20);
  Shape shape{Region::rectangle(begin, width, rows, row_pitch, slices, slice_pitch)};
  for (std::uint64_t i = 0; i < width * rows * slices; ++i)
    shape.bytes.set(begin + i % width + i / width % rows * row_pitch +
                    i / width / rows * slice_pitch);
  return shape;
}

bool is_first_shared_run(std::optional<Range> run, const Bytes& shared) {
  if (!run) return shared.none();
  for (std::uint64_t at = 0; at < run->end; ++at) {
    if (shared[at] != (at >= run->begin)) return false;
  }
  return !run->empty();
}

}  // namespace

TEST_CASE("regions and footprints overlap exactly where their bytes do", "[parts]") {
  std::mt19937 random(1);
  for (int round = 0; round < 5000; ++round) {
    const Shape one = random_shape(random);
    const Shape other = random_shape(random);
    CAPTURE(round);
    REQUIRE(
        is_first_shared_run(first_shared_run(one.region, other.region), one.bytes & other.bytes));
    REQUIRE(one.region.covers(other.region) == (other.bytes & ~one.bytes).none());

    const std::string before(one.region.bytes(), 'a');
    std::string after = before;
    Bytes changed;
    for (std::size_t at = 0, index = 0; at < changed.size(); ++at) {
      if (!one.bytes[at]) continue;
      changed[at] = random() % 3 == 0;
      after[index++] = changed[at] ? static_cast<char>('b' + random() % 100) : 'a';
    }
    const Footprint footprint(one.region, before, after, 4);
    REQUIRE(is_first_shared_run(first_shared_run(footprint, other.region), changed & other.bytes));
  }
}

TEST_CASE("a command precedes another exactly if a path leads there or it is retired", "[parts]") {
  constexpr std::size_t kCommands = 60;
  using Set = std::bitset<kCommands>;
  std::mt19937 random(1);
  for (int round = 0; round < 300; ++round) {
    Order order([](Place) {});
    std::array<QueueOrder, 4> queues;
    std::array<Set, 4> enqueued;
    std::array<Set, 4> barriers;
    std::vector<OperationPtr> all;
    std::array<Set, kCommands> through;
    Set retired;
    for (std::size_t number = 0; number < kCommands; ++number) {
      const std::size_t queue = random() % 4;
      std::vector<OperationPtr> listed;
      Set before;
      while (number != 0 && random() % 3 == 0) {
        const std::size_t earlier = random() % number;
        listed.push_back(all[earlier]);
        before |= through.at(earlier);
      }
      const bool is_marker = random() % 5 == 0;
      const Order::Dependencies dependencies{listed, queue < 2, is_marker && listed.empty(),
                                             is_marker && random() % 2 == 0};
      before |= dependencies.in_order || dependencies.follows_queue ? enqueued.at(queue)
                                                                    : barriers.at(queue);
      order.add(all.emplace_back(std::make_shared<Operation>()), queues.at(queue), dependencies);
      for (std::size_t earlier = 0; earlier < number; ++earlier) {
        if (order.precedes(*all[earlier], *all[number]) != (before | retired)[earlier])
          FAIL("round " << round << ": " << earlier << " and " << number);
      }
      enqueued.at(queue) |= through.at(number) = before.set(number);
      if (dependencies.is_barrier) barriers.at(queue) |= before;
      if (random() % 8 != 0) continue;
      const std::size_t awaited = random() % (number + 1);
      order.retire(*all[awaited]);
      retired |= through.at(awaited);
      REQUIRE(order.is_retired(*all[awaited]));
    }
  }
}

TEST_CASE("atomics count for the kernel that has them, or for all if a helper does", "[parts]") {
  const std::string kernels =
      "kernel void a(int* p) { if (p) { atomic_inc(p); } } kernel void ab() {}";
  CHECK(source_uses_atomics(kernels, "a", "a;ab"));
  CHECK(!source_uses_atomics(kernels, "ab", "a;ab"));
  CHECK(source_uses_atomics("void add(int* p) { atom_add(p, 1); }" + kernels, "ab", "a;ab"));
  CHECK(!source_uses_atomics("#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable", "a",
                             "a"));
}
