#include "c_api/handles.hpp"

#include <fmt/format.h>

#include <unordered_map>

#include "os/process.hpp"

namespace clpulse::c_api {
namespace {

struct HandleTable {
  struct Entry {
    const HandleKind* kind;
    std::shared_ptr<void> object;
  };
  std::unordered_map<std::uintptr_t, Entry> entries;
  std::uintptr_t last = 0xc1'0001;  // Odd, and far from the small numbers that mistakes give.

  auto find(const HandleKind& kind, const void* handle) {
    const auto found = entries.find(reinterpret_cast<std::uintptr_t>(handle));
    if (found != entries.end() && found->second.kind == &kind) return found;
    const std::string fault = handle == nullptr ? "is null"
                              : found == entries.end()
                                  ? "is released, or is not one of clpulse's"
                                  : fmt::format("is a clpulse_{}", found->second.kind->name);
    throw BadArgument(fmt::format("the clpulse_{} {}", kind.name, fault), kind.error);
  }
};

// A forked child keeps its interprocess events.
auto handle_table() { return os::lock_inherited<HandleTable>(); }

}  // namespace

void* add_handle(const HandleKind& kind, std::shared_ptr<void> object) {
  const auto table = handle_table();
  table->entries[table->last += 2] = {&kind, std::move(object)};
  return reinterpret_cast<void*>(table->last);  // NOLINT(performance-no-int-to-ptr)
}

std::shared_ptr<void> find_handle(const HandleKind& kind, const void* handle) {
  return handle_table()->find(kind, handle)->second.object;
}

void remove_handle(const HandleKind& kind, const void* handle) {
  auto table = handle_table();
  const auto removed = table->entries.extract(table->find(kind, handle));
  table.unlock();  // The object's end calls the driver, which may call back.
}

}  // namespace clpulse::c_api
