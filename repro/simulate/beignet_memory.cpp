#include "simulate/beignet_memory.hpp"

#include <algorithm>
#include <cstring>
#include <map>
#include <set>
#include <unordered_map>
#include <utility>

namespace clpulse::simulate::lazy {
namespace memory {
namespace {

Table real;

using Destructor = std::pair<void(CL_CALLBACK*)(cl_mem, void*), void*>;

// An argument of a handle's size may be any number, so these are only ever compared.
struct Objects {
  std::mutex mutex;
  std::unordered_map<cl_kernel, std::map<cl_uint, cl_mem>> arguments;
  std::unordered_map<cl_mem, cl_mem> parents;
  std::unordered_map<cl_mem, std::map<cl_command_queue, RealEvent>> last_uses;
  std::unordered_map<cl_mem, std::size_t> retains;
  std::unordered_map<cl_mem, std::vector<Destructor>> destructors;
  /// Kernels and sub-buffers have held these, and may still.
  std::set<cl_mem> shared;

  cl_mem storage_of(cl_mem object) const {
    const auto found = parents.find(object);
    return found != parents.end() ? found->second : object;
  }
};

cl_int set_argument(cl_kernel kernel, cl_uint index, size_t size, const void* value) {
  const cl_int error = real.clSetKernelArg(kernel, index, size, value);
  if (error != CL_SUCCESS) return error;
  cl_mem object = nullptr;
  if (size == sizeof(cl_mem) && value != nullptr) std::memcpy(&object, value, size);
  auto& objects = everlasting<Objects>();
  const std::lock_guard lock(objects.mutex);
  objects.arguments[kernel][index] = object;
  return error;
}

cl_mem note_parent(cl_mem object, cl_mem parent) {
  if (object == nullptr || parent == nullptr) return object;
  auto& objects = everlasting<Objects>();
  const std::lock_guard lock(objects.mutex);
  objects.parents[object] = objects.storage_of(parent);
  objects.shared.insert(parent);
  return object;
}

cl_mem create_sub_buffer(cl_mem parent, cl_mem_flags flags, cl_buffer_create_type type,
                         const void* region, cl_int* error) {
  return note_parent(real.clCreateSubBuffer(parent, flags, type, region, error), parent);
}

cl_mem create_image(cl_context context, cl_mem_flags flags, const cl_image_format* format,
                    const cl_image_desc* description, void* host, cl_int* error) {
  cl_mem image = real.clCreateImage(context, flags, format, description, host, error);
  return note_parent(image, image != nullptr ? description->buffer : nullptr);
}

cl_int set_destructor(cl_mem object, Destructor::first_type notify, void* data) {
  if (object == nullptr || notify == nullptr)
    return real.clSetMemObjectDestructorCallback(object, notify, data);
  auto& objects = everlasting<Objects>();
  const std::lock_guard lock(objects.mutex);
  objects.destructors[object].emplace_back(notify, data);
  return CL_SUCCESS;
}

cl_int retain(cl_mem object) {
  const cl_int error = real.clRetainMemObject(object);
  auto& objects = everlasting<Objects>();
  const std::lock_guard lock(objects.mutex);
  if (error == CL_SUCCESS) ++objects.retains[object];
  return error;
}

// Destructors run in the last release, whatever the GPU is doing. They are left to the real driver
// if something else holds the object, or if that driver may still use the program's memory.
cl_int release(cl_mem object) {
  auto& objects = everlasting<Objects>();
  std::unique_lock lock(objects.mutex);
  if (const auto found = objects.retains.find(object); found != objects.retains.end()) {
    if (--found->second == 0) objects.retains.erase(found);
    lock.unlock();
    return real.clReleaseMemObject(object);
  }
  const auto destructors = objects.destructors.extract(object);
  const bool has_children = objects.shared.erase(object) != 0;
  const auto uses = objects.last_uses.extract(has_children ? nullptr : object);
  objects.parents.erase(object);
  const bool is_argument =
      destructors && std::ranges::any_of(objects.arguments, [&](const auto& kernel) {
        return std::ranges::any_of(kernel.second,
                                   [&](const auto& entry) { return entry.second == object; });
      });
  lock.unlock();
  if (!destructors) return real.clReleaseMemObject(object);
  const auto flags = info_of<cl_mem_flags>(real.clGetMemObjectInfo, object, CL_MEM_FLAGS);
  if (has_children || is_argument || (flags & CL_MEM_USE_HOST_PTR) != 0) {
    for (const auto& [notify, data] : destructors.mapped())
      real.clSetMemObjectDestructorCallback(object, notify, data);
  } else {
    std::for_each(destructors.mapped().rbegin(), destructors.mapped().rend(),
                  [&](const Destructor& each) { each.first(object, each.second); });
  }
  return real.clReleaseMemObject(object);
}

}  // namespace
}  // namespace memory

std::vector<cl_mem> memory_used_by(const EnqueueCall& call) {
  std::vector<cl_mem> used = memory_of(call);
  auto& objects = everlasting<memory::Objects>();
  const std::lock_guard lock(objects.mutex);
  for (const auto& [index, object] : objects.arguments[call.kernel]) {
    if (object != nullptr) used.push_back(object);
  }
  return used;
}

void mark_busy(const std::vector<cl_mem>& used, cl_command_queue queue, const RealEvent& work) {
  std::vector<RealEvent> replaced;  // Released after the lock.
  replaced.reserve(used.size());
  auto& objects = everlasting<memory::Objects>();
  const std::lock_guard lock(objects.mutex);
  for (cl_mem object : used)
    replaced.push_back(std::exchange(objects.last_uses[objects.storage_of(object)][queue], work));
}

std::vector<RealEvent> work_elsewhere_on(const std::vector<cl_mem>& used, cl_command_queue queue) {
  std::vector<RealEvent> found;
  auto& objects = everlasting<memory::Objects>();
  std::unique_lock lock(objects.mutex);
  for (cl_mem object : used) {
    const auto uses = objects.last_uses.find(objects.storage_of(object));
    if (uses == objects.last_uses.end()) continue;
    for (const auto& [other, work] : uses->second) {
      if (other != queue && std::ranges::count(found, work) == 0) found.push_back(work);
    }
  }
  lock.unlock();
  const auto query = memory::real.clGetEventInfo;
  // A number that was taken for a handle can lead to another context.
  std::erase_if(found, [&](const RealEvent& work) {
    return info_of<cl_int>(query, work.get(), CL_EVENT_COMMAND_EXECUTION_STATUS) <= CL_COMPLETE ||
           info_of<cl_context>(query, work.get(), CL_EVENT_CONTEXT) !=
               context_of(memory::real, queue);
  });
  return found;
}

void await_idle(cl_mem object) {
  auto& objects = everlasting<memory::Objects>();
  std::unique_lock lock(objects.mutex);
  const auto found = objects.last_uses.find(objects.storage_of(object));
  if (found == objects.last_uses.end()) return;
  const auto uses = found->second;
  lock.unlock();
  for (const auto& [queue, work] : uses) {
    cl_event handle = work.get();
    memory::real.clWaitForEvents(1, &handle);
  }
}

void track_memory(Table& table) {
  memory::real = table;
  table.clSetKernelArg = memory::set_argument;
  table.clCreateSubBuffer = memory::create_sub_buffer;
  table.clCreateImage = memory::create_image;
  table.clSetMemObjectDestructorCallback = memory::set_destructor;
  table.clRetainMemObject = memory::retain;
  table.clReleaseMemObject = memory::release;
}

}  // namespace clpulse::simulate::lazy
