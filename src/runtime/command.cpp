#include "clpulse/command.hpp"

#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>
#include <vector>

#include "runtime/access.hpp"
#include "runtime/backend.hpp"
#include "runtime/failure.hpp"
#include "runtime/sleep.hpp"

namespace clpulse {

namespace runtime {

// A descriptor that stays readable once raised, however often it is read.
class ReadyFlag {
 public:
  ReadyFlag() : descriptor_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK | EFD_SEMAPHORE)) {
    if (descriptor_ >= 0) return;
    throw Error(CL_OUT_OF_HOST_MEMORY, "could not make a file descriptor for a command: " +
                                           std::generic_category().message(errno) +
                                           "; drop finished commands, or raise `ulimit -n`");
  }
  ReadyFlag(const ReadyFlag&) = delete;
  ReadyFlag& operator=(const ReadyFlag&) = delete;
  ~ReadyFlag() { close(descriptor_); }

  int descriptor() const { return descriptor_; }
  void raise() const { eventfd_write(descriptor_, eventfd_t{1} << 62); }

 private:
  int descriptor_;
};

}  // namespace runtime

using runtime::ReadyFlag;

namespace {

std::vector<runtime::Pending*> events_of(std::span<const Command> commands) {
  std::vector<runtime::Pending*> events;
  events.reserve(commands.size());
  for (const Command& command : commands) events.push_back(runtime::Access::pending(command).get());
  return events;
}

}  // namespace

struct Command::Impl {
  std::shared_ptr<runtime::Pending> pending;
  Guarded<std::shared_ptr<ReadyFlag>> flag;
};

const std::shared_ptr<runtime::Pending>& runtime::Access::pending(const Command& command) {
  return command.impl_->pending;
}

Command::Command(Ref<cl_event> event) : impl_(std::make_shared<Impl>()) {
  impl_->pending = runtime::Pending::adopt(event.get());
}

cl_event Command::get() const noexcept { return impl_->pending->event(); }

cl_int Command::status() const { return runtime::public_status(impl_->pending->poll()); }

bool Command::query() const { return runtime::completed(impl_->pending->poll()); }

void Command::wait() const { wait_all({this, 1}); }

bool Command::wait_for(Timeout timeout, const std::stop_token& stop) const {
  return wait_all({this, 1}, {timeout, stop});
}

Timestamps Command::timestamps() const {
  runtime::Pending& pending = *impl_->pending;
  if (pending.is_user_event()) {
    throw Error(CL_PROFILING_INFO_NOT_AVAILABLE,
                "a user event has no timestamps; ask a command that was enqueued");
  }
  runtime::sleep_until_ended(pending);
  runtime::completed(pending.known_status());
  return pending.timestamps();
}

void Command::on_complete(std::function<void(const Completion&)> callback) const {
  if (!callback)
    throw Error(CL_INVALID_VALUE, "the callback is empty; pass one that can be called");
  // A copy, because the callback may destroy this object before the registration returns.
  const std::shared_ptr<runtime::Pending> pending = impl_->pending;
  const std::type_info& kind = callback.target_type();
  pending->call_back(kind, [&event = *pending, callback = std::move(callback)](cl_int status) {
    Completion completion{runtime::public_status(status)};
    if (status == CL_COMPLETE && !event.is_user_event()) completion.timestamps = event.timestamps();
    runtime::call_reporting([&] { callback(completion); });
  });
}

std::future<void> Command::future() const {
  const auto promise = std::make_shared<std::promise<void>>();
  std::future<void> future = promise->get_future();
  // Not a callback, which an earlier callback of the queue could hold up by waiting on the future.
  impl_->pending->listen([promise](cl_int status) {
    if (status < 0) return promise->set_exception(runtime::failure_of(status));
    promise->set_value();
  });
  return future;
}

int Command::file_descriptor() const {
  if (const auto flag = impl_->flag.lock(); *flag) return (*flag)->descriptor();
  const auto made = std::make_shared<ReadyFlag>();
  impl_->pending->listen([weak = std::weak_ptr(made)](cl_int) {
    if (const auto flag = weak.lock()) flag->raise();
  });
  const auto flag = impl_->flag.lock();
  if (!*flag) *flag = made;
  return (*flag)->descriptor();
}

bool wait_all(std::span<const Command> commands, const WaitOptions& options) {
  if (commands.empty()) return true;
  const std::vector<runtime::Pending*> events = events_of(commands);
  const std::uint32_t began = runtime::service().now();
  const bool all = runtime::sleep_until_ended(events, events.size(), options);
  for (const runtime::Pending* event : events) {
    if (all) event->drain(began);
  }
  for (const runtime::Pending* event : events) runtime::completed(event->known_status());
  return all;
}

std::optional<std::size_t> wait_any(std::span<const Command> commands, const WaitOptions& options) {
  if (commands.empty()) {
    throw Error(CL_INVALID_VALUE, "wait_any would never end with no commands; pass at least one");
  }
  const std::vector<runtime::Pending*> events = events_of(commands);
  const std::uint32_t began = runtime::service().now();
  if (!runtime::sleep_until_ended(events, 1, options)) return std::nullopt;
  auto chosen = std::ranges::find_if(events, [](auto* event) { return event->known_status() < 0; });
  if (chosen == events.end()) chosen = std::ranges::find_if(events, &runtime::Pending::ended);
  (*chosen)->drain(began);
  runtime::completed((*chosen)->known_status());
  return chosen - events.begin();
}

}  // namespace clpulse
