// The accesses to one address space that a later command could race with.
#pragma once

#include <map>

#include "check/access.hpp"
#include "check/range_index.hpp"

namespace clpulse::check {

/// It forgets an access that is retired, or that a later one stands for, and past a limit the
/// oldest. So neither its size nor the cost of a command grows with the program's length.
///
/// Thread safety: none.
class AccessHistory {
 public:
  /// Adds the access, and visits earlier ones that overlap it with no order, unless both only
  /// read. Where there are many such, it visits a few. `displaced` gets those that this one stands
  /// for.
  void add(const AccessPtr& access, const Order& order,
           FunctionRef<void(const AccessPtr&)> unordered, FunctionRef<void(AccessPtr)> displaced);
  void restore(const AccessPtr& displaced) { put(displaced); }
  /// An argument has been seen to be written.
  void note_change(const AccessPtr& access);

  /// Those that overlap the range, retired or not, until `visit` returns false.
  void for_each(Range range, FunctionRef<bool(const Access&)> visit);
  /// The same for all but reads, and also the newest write that each chain has had forgotten.
  void for_each_possible_writer(Range range, FunctionRef<bool(const Access&)> visit);
  void forget(Range range);

 private:
  struct Entry {
    AccessPtr access;
    std::uint64_t age = 0;
  };
  using Index = RangeIndex<Entry>;

  Index& index_for(const Access& access);
  AccessPtr put(const AccessPtr& access);
  void make_room(Index& index, const Order& order);

  Index writes_;
  Index reads_;
  Index arguments_;                                       // That are not known to be written.
  std::map<std::uint32_t, AccessPtr> forgotten_writers_;  // By chain.
  std::uint64_t added_ = 0;
};

}  // namespace clpulse::check
