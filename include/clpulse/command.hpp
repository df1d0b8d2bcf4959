// Any OpenCL event, and the ways to wait for one.
#pragma once

#include <chrono>
#include <coroutine>
#include <cstddef>
#include <functional>
#include <future>
#include <initializer_list>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <utility>

#include "clpulse/error.hpp"
#include "clpulse/handle.hpp"
#include "clpulse/timestamps.hpp"

namespace clpulse {

namespace runtime {
struct Access;
}

/// What a callback receives.
///
/// Thread safety: a plain value.
struct Completion {
  /// CL_COMPLETE, or the negative code of the failure.
  cl_int status = CL_COMPLETE;
  /// Empty for a failed command and for a user event.
  std::optional<Timestamps> timestamps;
};

/// Any std::chrono duration converts to this, with no overflow.
using Timeout = std::chrono::duration<double>;

/// An adopted cl_event or cl::Event. Copies share one reference to it.
///
/// Adopting a command flushes its queue and has the completion thread follow it, so adopt commands
/// as they are enqueued. Every way of waiting reports a failed command: most throw CommandError.
/// When a wait, timed or not, finds the command ended, it also lets the command's callbacks return.
///
/// Thread safety: any number of threads at once, callbacks included. Only the `wait` functions and
/// `timestamps` block.
class CLPULSE_API Command {
 public:
  /// Retains the event. Throws UnsupportedError on a driver that needs the layer.
  explicit Command(Ref<cl_event> event);
  // There is no move, so that there is no empty Command.
  Command(const Command&) = default;
  Command& operator=(const Command&) = default;

  /// Valid while a copy of this object lives.
  cl_event get() const noexcept;

  /// Converts to a cl::Event, which has a reference of its own.
  template <Wraps<cl_event> T>
    requires std::constructible_from<T, cl_event, bool>
  operator T() const {
    return T(get(), true);
  }

  /// CL_QUEUED, CL_SUBMITTED, CL_RUNNING, CL_COMPLETE, or the negative code of a failure.
  cl_int status() const;
  /// Whether it is complete, and its results there. Throws CommandError if it failed.
  bool query() const;

  /// Sleeps until it has ended.
  void wait() const;
  /// Returns false if the time ran out, or a stop was requested, before it ended.
  bool wait_for(Timeout timeout, const std::stop_token& stop = {}) const;
  template <typename Clock, typename Duration>
  bool wait_until(std::chrono::time_point<Clock, Duration> deadline,
                  const std::stop_token& stop = {}) const {
    const auto left = [&] {
      return Timeout(deadline.time_since_epoch()) - Timeout(Clock::now().time_since_epoch());
    };
    do {  // The clock may be set back meanwhile.
      if (wait_for(left(), stop)) return true;
    } while (left() > Timeout::zero() && !stop.stop_requested());
    return false;
  }

  /// Waits for the command, but not for its callbacks. Throws Error for a user event.
  Timestamps timestamps() const;

  /// Calls `callback` once, on a completion thread, when the command has ended or failed. An
  /// exception from it is reported on standard error, and goes no further.
  void on_complete(std::function<void(const Completion&)> callback) const;
  /// The same for a closure that can only be moved.
  template <std::invocable<const Completion&> Callback>
    requires(!std::copy_constructible<Callback>)
  void on_complete(Callback callback) const {
    on_complete([shared = std::make_shared<Callback>(std::move(callback))](
                    const Completion& completion) { (*shared)(completion); });
  }

  /// A new future, which becomes ready, or holds the CommandError, when the command ends.
  std::future<void> future() const;

  /// A descriptor that is readable from the command's end on; `query` then tells how it ended.
  /// It is closed with the last copy of this object: do not close it yourself.
  int file_descriptor() const;

  // `co_await command` always suspends, and resumes as a callback does, on a completion thread.
  bool await_ready() const noexcept { return false; }
  void await_suspend(std::coroutine_handle<> coroutine) const {
    on_complete([coroutine](const Completion&) { coroutine.resume(); });
  }
  void await_resume() const { query(); }

 private:
  friend struct runtime::Access;
  struct Impl;
  std::shared_ptr<Impl> impl_;
};

/// What may cut a wait short.
///
/// Thread safety: a plain value.
struct WaitOptions {
  Timeout timeout = Timeout::max();
  std::stop_token stop{};
};

/// Sleeps until all have ended, or returns false if cut short. Either way it then throws
/// CommandError if any has failed. The commands may belong to different contexts.
CLPULSE_API bool wait_all(std::span<const Command> commands, const WaitOptions& options = {});
inline bool wait_all(std::initializer_list<Command> commands, const WaitOptions& options = {}) {
  return wait_all(std::span(commands), options);
}

/// Sleeps until one has ended, and returns the lowest index of those that have, or nothing if cut
/// short. Throws CommandError if any has failed, and Error if there are no commands.
CLPULSE_API std::optional<std::size_t> wait_any(std::span<const Command> commands,
                                                const WaitOptions& options = {});
inline std::optional<std::size_t> wait_any(std::initializer_list<Command> commands,
                                           const WaitOptions& options = {}) {
  return wait_any(std::span(commands), options);
}

}  // namespace clpulse
