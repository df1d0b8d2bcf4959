#pragma once

#include <functional>
#include <memory>
#include <utility>

#include "clpulse/command.hpp"
#include "clpulse/event.hpp"

namespace clpulse {

namespace runtime {
class QueueState;
}

/// Thread safety: a plain value.
struct QueueOptions {
  /// Times then come from the device's clock, rather than the completion thread's.
  bool profiling = true;
  bool out_of_order = false;
};

/// An OpenCL command queue, as CUDA's stream. Plain OpenCL calls on it mix freely with these.
/// Copies share one reference to it, and destroying one never waits.
///
/// Every constructor throws UnsupportedError on a driver that is not thread-safe, unless the layer
/// is loaded.
///
/// Thread safety: any number of threads at once, callbacks included. `synchronize` blocks, and
/// `query` may for a moment.
class CLPULSE_API Queue {
 public:
  /// Adopts a cl_command_queue or a cl::CommandQueue, and retains it.
  explicit Queue(Ref<cl_command_queue> queue);
  /// Makes a queue.
  Queue(Ref<cl_context> context, Ref<cl_device_id> device, const QueueOptions& options = {});
  /// Makes a queue with the context and device of the current one.
  explicit Queue(const QueueOptions& options);
  Queue();
  // There is no move, so that there is no empty Queue.
  Queue(const Queue&) = default;
  Queue& operator=(const Queue&) = default;

  /// The queue of this thread's innermost QueueGuard. Without one, the process's default queue: an
  /// in-order profiling queue on the first usable device, made when first needed.
  static Queue current();

  /// These three are valid while a copy of this object lives. Retain them to keep them longer.
  cl_command_queue get() const noexcept;
  cl_context context() const noexcept;
  cl_device_id device() const noexcept;

  /// Converts to a cl::CommandQueue, which has a reference of its own.
  template <Wraps<cl_command_queue> T>
    requires std::constructible_from<T, cl_command_queue, bool>
  operator T() const {
    return T(get(), true);
  }

  friend bool operator==(const Queue& a, const Queue& b) noexcept { return a.get() == b.get(); }

  /// Records `event` here, or a new one, and returns it.
  Event record_event(Event event = {}) const;

  /// Holds back later commands until what `event` captures now has ended. It may come from another
  /// context or process; that needs a user event, and throws UnsupportedError on a driver that
  /// cannot honour one. Throws CommandError if the work has already failed.
  void wait_event(const Event& event) const;
  void wait_event(const Command& command) const;

  /// Calls `function` on a completion thread after the commands so far, and holds back later ones
  /// until it returns, so it must not wait for those. It is skipped if an earlier command fails. An
  /// exception from it is reported on standard error, and the queue goes on. Throws
  /// UnsupportedError on a driver that cannot honour a user event.
  void enqueue_host_function(std::function<void()> function) const;
  /// The same for a closure that can only be moved.
  template <std::invocable Function>
    requires(!std::copy_constructible<Function>)
  void enqueue_host_function(Function function) const {
    enqueue_host_function(
        [shared = std::make_shared<Function>(std::move(function))] { (*shared)(); });
  }

  /// Whether all commands so far are complete. OpenCL can tell only by running a marker, so this
  /// gives one a moment, and may say false of an idle queue on a busy device. Throws CommandError.
  bool query() const;
  /// Waits for all commands so far, and their callbacks. Throws CommandError.
  void synchronize() const;

 private:
  friend struct runtime::Access;
  std::shared_ptr<runtime::QueueState> state_;
};

/// Makes a queue this thread's current one until the end of the scope.
///
/// Thread safety: destroy it on the thread that made it, so never hold one across co_await. Nothing
/// blocks.
class CLPULSE_API QueueGuard {
 public:
  [[nodiscard]] explicit QueueGuard(const Queue& queue) noexcept;
  ~QueueGuard();
  QueueGuard(const QueueGuard&) = delete;
  QueueGuard& operator=(const QueueGuard&) = delete;

 private:
  Queue queue_;
  const Queue* previous_;
};

}  // namespace clpulse
