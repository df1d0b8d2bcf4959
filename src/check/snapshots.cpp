#include "check/snapshots.hpp"

#include <thread>

#include "check/notes.hpp"
#include "core/enqueue.hpp"
#include "core/model.hpp"

namespace clpulse::check {
namespace {

using namespace std::chrono_literals;

// It halves whenever a wait runs out, so that all such waits together take twice the first.
constexpr Duration kFirstPatience = 2s;
constexpr unsigned kMostTimeouts = 8;
std::atomic<unsigned> timeouts = 0;
std::atomic<bool> kernels_may_wait_for_host = false;

// Empty if the record has gone, which it does only after the command's end.
core::CommandRef command_of(const Operation& operation) {
  core::Locked state = core::lock();
  core::Command* command = core::tables(state).commands.find(operation.event);
  const bool announced =
      command != nullptr && command->details() != nullptr && command->details()->announced;
  return announced && note_of(*command)->operation.get() == &operation
             ? core::CommandRef(state, *command)
             : core::CommandRef();
}

// Some drivers answer a query only after the queue's later kernels, which may wait for the host.
bool must_not_query(const core::Command& command) {
  if (!kernels_may_wait_for_host) return false;
  const core::Locked state = core::lock();
  return command.queue().may_block;
}

// True if it completed.
bool await_command(core::Command& command) {
  {
    core::Locked state = core::lock();
    core::flush(state, command.queue(), true);
  }
  cl_int status = CL_QUEUED;
  return await_condition(
             [&] { return (status = core::status_of(command.event)) <= CL_COMPLETE; }) &&
         status == CL_COMPLETE && core::cl().clWaitForEvents(1, &command.event) == CL_SUCCESS;
}

}  // namespace

void note_memory_with_atomics() { kernels_may_wait_for_host = true; }

bool can_take_snapshots() { return timeouts < kMostTimeouts; }

bool await_condition(FunctionRef<bool()> condition) {
  if (condition()) return true;
  const os::NoCancellation no_cancellation;
  const Duration longest = std::min(kFirstPatience, options().hang_after.value_or(1h) / 4);
  const Duration patience = longest / (1 << std::min(timeouts.load(), kMostTimeouts));
  for (const Instant began = steady_now(); !condition();) {
    const Duration waited = steady_now() - began;
    if (waited > patience) {
      ++timeouts;
      return false;
    }
    waited < 100us ? std::this_thread::yield()
                   : std::this_thread::sleep_for(std::min<Duration>(waited / 16, 2ms));
  }
  return true;
}

bool await_operation(const Operation& operation) {
  // Another thread may still be in its enqueue call.
  if (!await_condition(
          [&] { return operation.event != nullptr || operation.is_void || operation.ended; }))
    return false;
  if (operation.ended || operation.is_void) return true;
  const core::CommandRef command = command_of(operation);
  if (command && must_not_query(*command)) return false;
  return !command || await_command(*command) || core::status_of(command->event) < 0;
}

bool has_ended(const Operation& operation) {
  if (operation.ended || operation.is_void) return true;
  if (operation.event == nullptr) return false;
  const core::CommandRef command = command_of(operation);
  return !command || (!must_not_query(*command) && core::status_of(command->event) <= CL_COMPLETE);
}

SnapshotSource::SnapshotSource(const core::Queue& queue, const Location& location)
    : device_(*queue.device),
      context_(
          info_of<cl_context>(core::cl().clGetCommandQueueInfo, queue.handle, CL_QUEUE_CONTEXT)),
      location_(location) {
  location.object != nullptr ? core::cl().clRetainMemObject(location.object->handle)
                             : core::cl().clRetainContext(context_);
}

SnapshotSource::~SnapshotSource() {
  location_.object != nullptr ? core::cl().clReleaseMemObject(location_.object->handle)
                              : core::cl().clReleaseContext(context_);
}

// With `staging`, the memory is copied there instead.
cl_int SnapshotSource::submit_read(const Submission& submission, char* into, cl_mem staging) const {
  const cl_icd_dispatch& cl = core::cl();
  const std::size_t bytes = location_.region.bytes();
  const MemoryObject* object = location_.object.get();
  if (object == nullptr) {
    const auto copy = location_.allocation->sharing == Allocation::Sharing::coarse
                          ? cl.clEnqueueSVMMemcpy
                          : reinterpret_cast<decltype(cl.clEnqueueSVMMemcpy)>(
                                cl.clGetExtensionFunctionAddressForPlatform(
                                    device_.platform, "clEnqueueMemcpyINTEL"));
    const auto* from =
        std::bit_cast<const void*>(static_cast<std::uintptr_t>(location_.region.extent().begin));
    return copy != nullptr
               ? copy(submission.queue, CL_FALSE, into, from, bytes, 0, nullptr, submission.event)
               : CL_INVALID_OPERATION;
  }
  if (!object->image) {
    return staging != nullptr
               ? cl.clEnqueueCopyBuffer(submission.queue, object->handle, staging, 0, 0, bytes, 0,
                                        nullptr, submission.event)
               : cl.clEnqueueReadBuffer(submission.queue, object->handle, CL_FALSE, 0, bytes, into,
                                        0, nullptr, submission.event);
  }
  constexpr std::array<std::size_t, 3> kOrigin{};
  const std::size_t* extent = object->image->extent.data();
  return staging != nullptr
             ? cl.clEnqueueCopyImageToBuffer(submission.queue, object->handle, staging,
                                             kOrigin.data(), extent, 0, 0, nullptr,
                                             submission.event)
             : cl.clEnqueueReadImage(submission.queue, object->handle, CL_FALSE, kOrigin.data(),
                                     extent, 0, 0, into, 0, nullptr, submission.event);
}

std::unique_ptr<char[]> SnapshotSource::read() const {
  const cl_icd_dispatch& cl = core::cl();
  const std::size_t bytes = location_.region.bytes();
  auto contents = std::make_unique_for_overwrite<char[]>(bytes);
  // A queue that lasted would keep the context alive.
  const std::unique_ptr<_cl_command_queue, decltype(cl.clReleaseCommandQueue)> handle(
      cl.clCreateCommandQueue(context_, device_.handle, 0, nullptr), cl.clReleaseCommandQueue);
  const core::QueueRef queue =
      handle != nullptr ? core::hold_queue(handle.get()) : core::QueueRef();
  if (!queue) return nullptr;
  const auto run = [&](cl_command_type type, Submit submit) {
    core::CommandRef command;
    core::enqueue_on(*queue, core::Origin::internal,
                     {type, {.queue = queue->handle}, submit, kNoOperands}, command);
    if (!command) return false;
    if (await_command(*command)) return true;
    // The driver may still write there. The queue stays too, since its last release could block.
    std::ignore = contents.release();
    location_.allocation->may_be_read = true;
    command.give_away();
    return false;
  };

  constexpr cl_mem_flags kUnreadable = CL_MEM_HOST_NO_ACCESS | CL_MEM_HOST_WRITE_ONLY;
  if (location_.object == nullptr || (location_.object->flags & kUnreadable) == 0) {
    const auto submit = [&](const Submission& given) {
      return submit_read(given, contents.get(), nullptr);
    };
    return run(CL_COMMAND_READ_BUFFER, submit) ? std::move(contents) : nullptr;
  }
  const std::unique_ptr<_cl_mem, decltype(cl.clReleaseMemObject)> staging(
      cl.clCreateBuffer(context_, CL_MEM_READ_WRITE, bytes, nullptr, nullptr),
      cl.clReleaseMemObject);
  const auto copy = [&](const Submission& given) {
    return submit_read(given, nullptr, staging.get());
  };
  const auto read_copy = [&](const Submission& given) {
    return cl.clEnqueueReadBuffer(given.queue, staging.get(), CL_FALSE, 0, bytes, contents.get(), 0,
                                  nullptr, given.event);
  };
  return staging != nullptr && run(CL_COMMAND_COPY_BUFFER, copy) &&
                 run(CL_COMMAND_READ_BUFFER, read_copy)
             ? std::move(contents)
             : nullptr;
}

}  // namespace clpulse::check
