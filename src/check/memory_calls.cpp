#include "check/memory_calls.hpp"

#include <algorithm>

#include "check/calls.hpp"
#include "check/conflicts.hpp"
#include "check/races.hpp"
#include "core/boundary.hpp"

namespace clpulse::check {
namespace {

cl_icd_dispatch beneath_memory{};

template <auto Slot, typename... Args>
void hook_object_creation(cl_mem(CL_API_CALL*& slot)(Args...)) {
  if (slot == nullptr) return;
  slot = [](Args... args) {
    cl_mem object = (beneath_memory.*Slot)(args...);
    try {
      if (object == nullptr) return object;
      const ObjectFacts facts = facts_of(object);
      lock_tracker()->memory.add_object(facts);
    } catch (const std::bad_alloc&) {
      count_unchecked(Unchecked::unknown_memory);
    }
    return object;
  };
}

void* CL_API_CALL allocate_svm(cl_context context, cl_svm_mem_flags flags, size_t size,
                               cl_uint alignment) {
  using enum Allocation::Sharing;
  void* pointer = beneath_memory.clSVMAlloc(context, flags, size, alignment);
  const bool is_fine = (flags & CL_MEM_SVM_FINE_GRAIN_BUFFER) != 0;
  note_allocation(pointer, size,
                  (flags & CL_MEM_SVM_ATOMICS) != 0 ? fine_with_atomics
                  : is_fine                         ? fine
                                                    : coarse,
                  "SVM allocation");
  return pointer;
}

void CL_API_CALL free_svm(cl_context context, void* pointer) {
  if (note_free(pointer, false)) beneath_memory.clSVMFree(context, pointer);
}

// The program is about to learn that nothing uses these bytes any more.
void retire_users_of(const AllocationPtr& allocation, Range range) noexcept try {
  std::vector<OperationPtr> users;
  {
    const auto tracker = lock_tracker();
    tracker->order.note_assumption();
    tracker->memory.history_of(allocation).for_each(range, [&](const Access& access) {
      users.push_back(access.operation);
      return true;
    });
  }
  retire_operations(users, Delay::none);
} catch (const std::bad_alloc&) {
  return;
}

cl_int set_memory_destructor(cl_mem object, void(CL_CALLBACK* notify)(cl_mem, void*), void* data) {
  struct Relay {
    MemoryObjectPtr object;
    decltype(notify) function;
    void* its_data;
  };
  auto relay = std::make_unique<Relay>(Relay{lock_tracker()->memory.object(object), notify, data});
  if (notify == nullptr || relay->object == nullptr)
    return beneath_memory.clSetMemObjectDestructorCallback(object, notify, data);
  const auto on_destroyed = [](cl_mem destroyed, void* self) {
    const std::unique_ptr<Relay> own(static_cast<Relay*>(self));
    retire_users_of(own->object->allocation, own->object->region.extent());
    own->function(destroyed, own->its_data);
  };
  const cl_int error =
      beneath_memory.clSetMemObjectDestructorCallback(object, on_destroyed, relay.get());
  if (error == CL_SUCCESS) std::ignore = relay.release();
  return error;
}

cl_int set_context_destructor(cl_context context, void(CL_CALLBACK* notify)(cl_context, void*),
                              void* data) {
  using Relay = std::pair<decltype(notify), void*>;
  if (notify == nullptr)
    return beneath_memory.clSetContextDestructorCallback(context, notify, data);
  auto relay = std::make_unique<Relay>(notify, data);
  const auto on_destroyed = [](cl_context destroyed, void* self) {
    const std::unique_ptr<Relay> own(static_cast<Relay*>(self));
    retire_users_of(nullptr, {0, UINT64_MAX});
    own->first(destroyed, own->second);
  };
  const cl_int error =
      beneath_memory.clSetContextDestructorCallback(context, on_destroyed, relay.get());
  if (error == CL_SUCCESS) std::ignore = relay.release();
  return error;
}

}  // namespace

void note_last_release(cl_mem object) noexcept try {
  const Actor releaser = ProgramCall::actor();
  auto tracker = lock_tracker();
  const MemoryObjectPtr released = tracker->memory.remove_object(object, releaser);
  if (released == nullptr) return;
  const bool is_last_name = released->allocation->objects == 0;
  Observations held = observations_of(*tracker, released->allocation, released->region.extent());
  // A kernel's argument may keep the record for long.
  if (is_last_name) released->allocation->open_maps.clear();
  tracker.unlock();
  for (const ObservationPtr& observation : held) {
    if (observation->use.location.object != released) continue;
    is_last_name ? abandon_observation(observation) : close_observation(observation);
  }
} catch (const std::bad_alloc&) {
  return;
}

void note_allocation(const void* pointer, std::size_t size, Allocation::Sharing sharing,
                     std::string_view type) noexcept try {
  if (sharing == Allocation::Sharing::fine_with_atomics) note_memory_with_atomics();
  if (pointer != nullptr && size != 0)
    lock_tracker()->memory.add_allocation(pointer, size, sharing, type);
} catch (const std::bad_alloc&) {
  count_unchecked(Unchecked::unknown_memory);
}

bool note_free(const void* pointer, bool waits) noexcept try {
  const Actor freer = ProgramCall::actor();
  auto tracker = lock_tracker();
  const AllocationPtr freed = tracker->memory.remove_allocation(pointer);
  if (freed == nullptr) return true;
  const Range range = freed->name.range;
  const Observations held = observations_of(*tracker, freed, range);
  tracker->sources.before_write(range);
  bool is_in_use = false;
  if (!waits && options().finds(Kind::lifetime)) {
    freed->history->for_each(range, [&](const Access& access) {
      if (access.operation->is_void || tracker->order.is_retired(*access.operation) ||
          access.may_synchronize)
        return true;
      report_free_while_pending(access, freer, freed->name);
      is_in_use = true;
      return false;
    });
  }
  tracker.unlock();
  for (const ObservationPtr& observation : held) abandon_observation(observation);
  if (waits) retire_users_of(freed, range);
  lock_tracker()->memory.history_of(freed).forget(range);
  const auto is_closed = [](const ObservationPtr& observation) {
    return observation->state == Observation::State::closed;
  };
  return !is_in_use && !freed->may_be_read && std::ranges::all_of(held, is_closed);
} catch (const std::bad_alloc&) {
  return true;
}

void hook_memory_calls(cl_icd_dispatch& table) {
  using Table = cl_icd_dispatch;
  beneath_memory = table;
  hook_object_creation<&Table::clCreateBuffer>(table.clCreateBuffer);
  hook_object_creation<&Table::clCreateBufferWithProperties>(table.clCreateBufferWithProperties);
  hook_object_creation<&Table::clCreateSubBuffer>(table.clCreateSubBuffer);
  hook_object_creation<&Table::clCreateImage>(table.clCreateImage);
  hook_object_creation<&Table::clCreateImage2D>(table.clCreateImage2D);
  hook_object_creation<&Table::clCreateImage3D>(table.clCreateImage3D);
  hook_object_creation<&Table::clCreateImageWithProperties>(table.clCreateImageWithProperties);
  table.clSVMAlloc = allocate_svm;
  table.clSVMFree = free_svm;
  table.clSetMemObjectDestructorCallback = core::boundary<set_memory_destructor>;
  table.clSetContextDestructorCallback = core::boundary<set_context_destructor>;
}

}  // namespace clpulse::check
