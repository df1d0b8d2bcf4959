// Every queue gets profiling, and a program that did not ask for it sees none.

#include <unordered_map>

#include "layer/plain_queue.hpp"
#include "layer/queue.hpp"
#include "layer/reports/hooks.hpp"

namespace clpulse::layer::reports {
namespace {

constexpr cl_command_queue_properties kProfiling = CL_QUEUE_PROFILING_ENABLE;

using PropertyList = std::vector<cl_queue_properties>;

struct Disguise {
  bool hides_flag = false;
  /// As the program gave it, with its terminator, if the driver was given another.
  std::optional<PropertyList> list;
};

// An entry outlives its queue, whose events can still be asked for times. It is replaced when the
// handle is used again.
auto disguises() {
  return per_process<Guarded<std::unordered_map<cl_command_queue, Disguise>>>().lock();
}

Disguise disguise_of(cl_command_queue queue) {
  const auto all = disguises();
  const auto found = all->find(queue);
  return found != all->end() ? found->second : Disguise{};
}

void set_disguise(cl_command_queue handle, Disguise disguise) {
  if (const auto queue = known_queue(handle)) queue->hides_profiling = disguise.hides_flag;
  outdate_plain_queues();
  (*disguises())[handle] = std::move(disguise);
}

// `create(forced)` makes the queue. If the flag makes it fail, the program gets what it asked for.
template <typename Create>
cl_command_queue create_disguised(cl_command_queue_properties asked, PropertyList list,
                                  Create create) {
  cl_command_queue queue =
      (asked & (kProfiling | CL_QUEUE_ON_DEVICE)) == 0 ? create(true) : nullptr;
  const bool forced = queue != nullptr;
  if (!forced) queue = create(false);
  if (queue == nullptr) return queue;
  try {
    set_disguise(queue, forced ? Disguise{true, std::move(list)} : Disguise{});
  } catch (const std::bad_alloc&) {
    inner.clReleaseCommandQueue(queue);
    throw;
  }
  return queue;
}

cl_command_queue create_profiled_queue(cl_context context, cl_device_id device,
                                       cl_command_queue_properties properties, cl_int* error) {
  return create_disguised(properties, {}, [&](bool forced) {
    return inner.clCreateCommandQueue(context, device, properties | (forced ? kProfiling : 0),
                                      error);
  });
}

cl_command_queue create_profiled_queue_from_list(cl_context context, cl_device_id device,
                                                 const cl_queue_properties* properties,
                                                 cl_int* error) {
  cl_command_queue_properties asked = 0;
  bool has_bits = false;
  PropertyList changed;
  for (const auto* pair = properties; pair != nullptr && pair[0] != 0; pair += 2) {
    const bool is_bits = pair[0] == CL_QUEUE_PROPERTIES;
    if (is_bits) asked |= pair[1];
    has_bits = has_bits || is_bits;
    changed.insert(changed.end(), {pair[0], is_bits ? pair[1] | kProfiling : pair[1]});
  }
  PropertyList original;
  if (properties != nullptr) original.assign(properties, properties + changed.size() + 1);
  if (!has_bits) changed.insert(changed.end(), {CL_QUEUE_PROPERTIES, kProfiling});
  changed.push_back(0);
  return create_disguised(asked, std::move(original), [&](bool forced) {
    return inner.clCreateCommandQueueWithProperties(context, device,
                                                    forced ? changed.data() : properties, error);
  });
}

cl_int get_disguised_queue_info(cl_command_queue queue, cl_command_queue_info name, size_t capacity,
                                void* value, size_t* size) {
  const InfoReply reply{capacity, value, size};
  const auto query = inner.clGetCommandQueueInfo;
  if (name == CL_QUEUE_PROPERTIES_ARRAY) {
    const std::optional<PropertyList> list = disguise_of(queue).list;
    std::size_t drivers_size = 0;
    if (list && query(queue, name, 0, nullptr, &drivers_size) == CL_SUCCESS) {
      return reply.bytes(list->data(), list->size() * sizeof(cl_queue_properties));
    }
  }
  const cl_int error = query(queue, name, capacity, value, size);
  if (error != CL_SUCCESS || name != CL_QUEUE_PROPERTIES || !disguise_of(queue).hides_flag) {
    return error;
  }
  return reply.with(info_of<cl_command_queue_properties>(query, queue, name) & ~kProfiling);
}

// The driver's flag is never turned off: the program only stops seeing it.
cl_int set_disguised_queue_property(cl_command_queue queue, cl_command_queue_properties properties,
                                    cl_bool enable, cl_command_queue_properties* old) {
  Disguise disguise = disguise_of(queue);
  const cl_int error = inner.clSetCommandQueueProperty(
      queue, enable != CL_FALSE ? properties : properties & ~kProfiling, enable, old);
  if (error != CL_SUCCESS) return error;
  if (old != nullptr && disguise.hides_flag) *old &= ~kProfiling;
  if ((properties & kProfiling) != 0) {
    disguise.hides_flag = enable == CL_FALSE;
    set_disguise(queue, std::move(disguise));
  }
  return error;
}

cl_int get_disguised_profiling_info(cl_event event, cl_profiling_info name, size_t capacity,
                                    void* value, size_t* size) {
  if (event != nullptr &&
      disguise_of(info_of<cl_command_queue>(inner.clGetEventInfo, event, CL_EVENT_COMMAND_QUEUE))
          .hides_flag) {
    return CL_PROFILING_INFO_NOT_AVAILABLE;
  }
  return inner.clGetEventProfilingInfo(event, name, capacity, value, size);
}

}  // namespace

void hook_hidden_profiling(Driver& table) {
  table.clCreateCommandQueue = boundary<create_profiled_queue>;
  table.clCreateCommandQueueWithProperties = boundary<create_profiled_queue_from_list>;
  table.clGetCommandQueueInfo = boundary<get_disguised_queue_info>;
  table.clSetCommandQueueProperty = boundary<set_disguised_queue_property>;
  table.clGetEventProfilingInfo = boundary<get_disguised_profiling_info>;
}

}  // namespace clpulse::layer::reports
