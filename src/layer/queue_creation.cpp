// The calls that make a queue or tell its properties.

#include "core/boundary.hpp"
#include "core/model.hpp"
#include "layer/hooks.hpp"

namespace clpulse::layer {
namespace {

using PropertyList = std::vector<cl_queue_properties>;

constexpr cl_command_queue_properties kProfiling = CL_QUEUE_PROFILING_ENABLE;

bool profiles_all = false;

// `create(forced)` makes the queue. If the flag makes it fail, the program gets what it asked for.
cl_command_queue create_and_record(cl_command_queue_properties asked, PropertyList list,
                                   FunctionRef<cl_command_queue(bool)> create) {
  const bool force = profiles_all && (asked & (kProfiling | CL_QUEUE_ON_DEVICE)) == 0;
  std::unique_ptr<_cl_command_queue, decltype(core::cl().clReleaseCommandQueue)> handle(
      force ? create(true) : nullptr, core::cl().clReleaseCommandQueue);
  const bool forced = handle != nullptr;
  if (!forced) handle.reset(create(false));
  if (core::Queue* queue = core::add_program_queue(handle.get()); queue != nullptr && forced) {
    queue->hides_profiling = true;
    queue->asked_properties = std::move(list);
  }
  return handle.release();
}

cl_command_queue create_from_bits(cl_context context, cl_device_id device,
                                  cl_command_queue_properties properties, cl_int* error) {
  return create_queue(properties, [&](cl_command_queue_properties given) {
    return core::cl().clCreateCommandQueue(context, device, given, error);
  });
}

cl_command_queue create_from_list(cl_context context, cl_device_id device,
                                  const cl_queue_properties* properties, cl_int* error) {
  return create_queue(properties, [&](const cl_queue_properties* given) {
    return core::cl().clCreateCommandQueueWithProperties(context, device, given, error);
  });
}

cl_int get_queue_info(cl_command_queue handle, cl_command_queue_info name, size_t capacity,
                      void* value, size_t* size) {
  const auto query = core::cl().clGetCommandQueueInfo;
  const core::Queue* queue = core::program_queue(handle);
  const InfoReply reply{capacity, value, size};
  std::size_t drivers_size = 0;
  if (queue != nullptr && name == CL_QUEUE_PROPERTIES_ARRAY && queue->asked_properties &&
      query(handle, name, 0, nullptr, &drivers_size) == CL_SUCCESS) {
    const PropertyList& list = *queue->asked_properties;
    return reply.bytes(list.data(), list.size() * sizeof(cl_queue_properties));
  }
  const cl_int error = query(handle, name, capacity, value, size);
  if (error != CL_SUCCESS || name != CL_QUEUE_PROPERTIES || queue == nullptr ||
      !queue->hides_profiling) {
    return error;
  }
  return reply.with(info_of<cl_command_queue_properties>(query, handle, name) & ~kProfiling);
}

cl_int set_queue_property(cl_command_queue handle, cl_command_queue_properties properties,
                          cl_bool enable, cl_command_queue_properties* old) {
  const core::QueueRef queue = core::find_queue(handle);
  // For the observers' sake the driver's flag stays on. The program only stops seeing it.
  const bool hide = queue && profiles_all && enable == CL_FALSE && (properties & kProfiling) != 0;
  const cl_int error = core::cl().clSetCommandQueueProperty(
      handle, hide ? properties & ~kProfiling : properties, enable, old);
  if (error != CL_SUCCESS || !queue) return error;
  if (old != nullptr && queue->hides_profiling) *old &= ~kProfiling;
  if ((properties & kProfiling) != 0) {
    queue->plain = false;
    queue->hides_profiling = hide;
    if (!hide) queue->profiling = enable != CL_FALSE;
  }
  if ((properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) != 0)
    queue->ordered = enable == CL_FALSE;
  return error;
}

}  // namespace

cl_command_queue create_queue(cl_command_queue_properties properties,
                              FunctionRef<cl_command_queue(cl_command_queue_properties)> create) {
  return create_and_record(
      properties, {}, [&](bool forced) { return create(properties | (forced ? kProfiling : 0)); });
}

cl_command_queue create_queue(const cl_queue_properties* properties,
                              FunctionRef<cl_command_queue(const cl_queue_properties*)> create) {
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
  return create_and_record(asked, std::move(original), [&](bool forced) {
    return create(forced ? changed.data() : properties);
  });
}

void hook_queue_creation(cl_icd_dispatch& table, bool profile_all) {
  profiles_all = profile_all;
  table.clCreateCommandQueue = core::boundary<create_from_bits>;
  table.clCreateCommandQueueWithProperties = core::boundary<create_from_list>;
  table.clSetCommandQueueProperty = set_queue_property;
  if (profile_all) table.clGetCommandQueueInfo = get_queue_info;
}

}  // namespace clpulse::layer
