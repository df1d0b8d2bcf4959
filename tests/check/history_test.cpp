// A history may forget a race. It must not forget that something may still be writing.

#include "check/history.hpp"

#include "support/catch.hpp"

namespace clpulse::check {
namespace {

struct OneQueue {
  AccessPtr write(Range range) {
    auto access = std::make_shared<Access>(Access{.operation = std::make_shared<Operation>(),
                                                  .region = Region(range),
                                                  .mode = Access::Mode::write});
    order.add(access->operation, queue, {});
    history.add(
        access, order, [](const AccessPtr&) { FAIL("one queue's commands are ordered"); },
        [&](AccessPtr earlier) { displaced.push_back(std::move(earlier)); });
    return access;
  }

  bool may_be_written(Range range) {
    bool found = false;
    history.for_each_possible_writer(range, [&](const Access& access) {
      found = !order.is_over(*access.operation);
      return !found;
    });
    return found;
  }

  Order order{[](Place) {}};
  QueueOrder queue;
  AccessHistory history;
  std::vector<AccessPtr> displaced;
};

TEST_CASE_METHOD(OneQueue, "a write that is forgotten for lack of room is still pending",
                 "[parts]") {
  AccessPtr last;
  for (std::uint64_t word = 0; word < 10000; ++word) last = write({4 * word, 4 * word + 4});
  CHECK(may_be_written({0, 4}));
  order.retire(*last->operation);
  CHECK(!may_be_written({0, 4}));
}

TEST_CASE_METHOD(OneQueue, "a write is pending after the one that stood for it was refused",
                 "[parts]") {
  const AccessPtr first = write({0, 4});
  write({0, 8})->operation->is_void = true;
  REQUIRE(displaced == std::vector{first});
  history.restore(first);
  CHECK(may_be_written({0, 4}));
}

}  // namespace
}  // namespace clpulse::check
