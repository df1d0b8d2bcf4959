#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <new>
#include <vector>

#include "core/command.hpp"

namespace clpulse::core {

/// Finds a command by its event. Chained through the commands, which it does not own, so that
/// inserting never fails.
class CommandTable {
 public:
  Command* find(cl_event event) const {
    Command* command = buckets_[bucket_of(event)];
    while (command != nullptr && command->event != event) command = command->same_bucket();
    return command;
  }

  void prefetch(cl_event event) const { __builtin_prefetch(&buckets_[bucket_of(event)], 1); }

  template <typename Visit>
  void for_each(Visit visit) const {
    for (Command* command : buckets_) {
      for (; command != nullptr; command = command->same_bucket()) visit(*command);
    }
  }

  void insert(Command& command) {
    if (++size_ > 2 * buckets_.size()) resize(2 * buckets_.size());
    link(command);
  }

  void erase(Command& command) {
    Command*& first = buckets_[bucket_of(command.event)];
    if (first == &command) {
      first = command.same_bucket();
    } else {
      Command* before = first;
      while (before->same_bucket() != &command) before = before->same_bucket();
      before->set_same_bucket(command.same_bucket());
    }
    if (--size_ == 0 && buckets_.size() > kFewestBuckets) resize(kFewestBuckets);
  }

 private:
  static constexpr std::size_t kFewestBuckets = 4096;

  // Neighbouring events get neighbouring buckets, which keeps a long stream in the cache.
  std::size_t bucket_of(cl_event event) const {
    const auto address = std::bit_cast<std::uintptr_t>(event);
    return (address / 64 + address / 4096 * 7 + address / 262144 * 1021 + address % 64 * 31) &
           (buckets_.size() - 1);
  }

  void link(Command& command) {
    Command*& first = buckets_[bucket_of(command.event)];
    command.set_same_bucket(first);
    first = &command;
  }

  void resize(std::size_t count) {
    std::vector<Command*> old;
    try {
      old.resize(count);
    } catch (const std::bad_alloc&) {
      return;  // Longer chains are slower, and still right.
    }
    old.swap(buckets_);
    for (Command* command : old) {
      while (command != nullptr) {
        Command* next = command->same_bucket();
        link(*command);
        command = next;
      }
    }
  }

  std::vector<Command*> buckets_ = std::vector<Command*>(kFewestBuckets);
  std::size_t size_ = 0;
};

}  // namespace clpulse::core
