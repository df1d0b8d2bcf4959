#include "layer/queue.hpp"

#include <unordered_map>

#include "layer/failures.hpp"
#include "layer/flush.hpp"
#include "layer/plain_queue.hpp"
#include "layer/profiling.hpp"
#include "layer/recent.hpp"

namespace clpulse::layer {
namespace {

struct QueueTable {
  struct Entry {
    std::shared_ptr<Queue> queue;
    std::size_t references = 1;  // The program's.
  };
  std::unordered_map<cl_command_queue, Entry> entries;
  unsigned made = 0;
};

auto queue_table() { return per_process<Guarded<QueueTable>>().lock(); }

std::shared_ptr<Queue> ask_driver_about(cl_command_queue handle) {
  const auto query = driver().clGetCommandQueueInfo;
  auto* device =
      handle != nullptr ? info_of<cl_device_id>(query, handle, CL_QUEUE_DEVICE) : nullptr;
  if (device == nullptr) return nullptr;
  const auto properties = info_of<cl_command_queue_properties>(query, handle, CL_QUEUE_PROPERTIES);
  if ((properties & CL_QUEUE_ON_DEVICE) != 0) return nullptr;
  return std::make_shared<Queue>(handle, device_for(device), properties);
}

cl_command_queue adopt(cl_context context, cl_command_queue handle) try {
  const std::shared_ptr<Queue> queue = ask_driver_about(handle);
  if (queue == nullptr) return handle;
  engine().forget(handle);
  if (queue->profiling) probe_clock(context, queue->device);
  auto table = queue_table();
  queue->number = ++table->made;
  table->entries[handle] = {queue};
  outdate_plain_queues();
  return handle;
} catch (const std::bad_alloc&) {
  return handle;  // Every hook accepts a queue that is not known.
}

cl_command_queue create_queue(cl_context context, cl_device_id device,
                              cl_command_queue_properties properties, cl_int* error) {
  return adopt(context, driver().clCreateCommandQueue(context, device, properties, error));
}

cl_command_queue create_queue_with_properties(cl_context context, cl_device_id device,
                                              const cl_queue_properties* properties,
                                              cl_int* error) {
  return adopt(context,
               driver().clCreateCommandQueueWithProperties(context, device, properties, error));
}

cl_int retain_queue(cl_command_queue handle) {
  const cl_int error = driver().clRetainCommandQueue(handle);
  auto table = queue_table();
  const auto found = table->entries.find(handle);
  if (error == CL_SUCCESS && found != table->entries.end()) ++found->second.references;
  return error;
}

cl_int release_queue(cl_command_queue handle) {
  const std::shared_ptr<Queue> queue = known_queue(handle);
  if (queue == nullptr) return driver().clReleaseCommandQueue(handle);
  // A release flushes, but some drivers see to that only at the last, which may now be ours.
  flush_as_program(*queue, engine().used());
  auto table = queue_table();
  const auto found = table->entries.find(handle);
  const bool last = found != table->entries.end() && --found->second.references == 0;
  if (last) table->entries.erase(found);
  table.unlock();
  if (!last) return driver().clReleaseCommandQueue(handle);
  outdate_plain_queues();
  queue->owns_reference = true;
  forget_last_work(*queue);
  FailureGuard::on_queue_released(*queue);
  engine().forget(handle);
  return CL_SUCCESS;
}

cl_int set_queue_property(cl_command_queue handle, cl_command_queue_properties properties,
                          cl_bool enable, cl_command_queue_properties* old) {
  const cl_int error = driver().clSetCommandQueueProperty(handle, properties, enable, old);
  const std::shared_ptr<Queue> queue = known_queue(handle);
  if (error != CL_SUCCESS || queue == nullptr) return error;
  if ((properties & CL_QUEUE_PROFILING_ENABLE) != 0) queue->profiling = enable != CL_FALSE;
  if ((properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) != 0) {
    queue->in_order = enable == CL_FALSE;
  }
  outdate_plain_queues();
  return error;
}

}  // namespace

Queue::Queue(cl_command_queue queue, Device& its_device, cl_command_queue_properties properties)
    : handle(queue),
      device(its_device),
      in_order((properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) == 0),
      profiling((properties & CL_QUEUE_PROFILING_ENABLE) != 0),
      newest(RecentCommands::newest()),
      flushed(newest.load()) {}

Queue::~Queue() {
  forget_last_work(*this);
  if (owns_reference) driver().clReleaseCommandQueue(handle);
}

std::shared_ptr<Queue> known_queue(cl_command_queue handle) {
  auto table = queue_table();
  const auto found = table->entries.find(handle);
  return found != table->entries.end() ? found->second.queue : nullptr;
}

bool is_last_reference(cl_command_queue handle) {
  auto table = queue_table();
  const auto found = table->entries.find(handle);
  return found != table->entries.end() && found->second.references == 1;
}

std::shared_ptr<Queue> queue_for(cl_command_queue handle) {
  std::shared_ptr<Queue> queue = known_queue(handle);
  return queue != nullptr ? queue : ask_driver_about(handle);
}

void hook_queues(Driver& table) {
  table.clCreateCommandQueue = boundary<create_queue>;
  table.clCreateCommandQueueWithProperties = boundary<create_queue_with_properties>;
  table.clRetainCommandQueue = boundary<retain_queue>;
  table.clReleaseCommandQueue = boundary<release_queue>;
  table.clSetCommandQueueProperty = boundary<set_queue_property>;
}

}  // namespace clpulse::layer
