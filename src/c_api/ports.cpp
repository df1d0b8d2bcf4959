#include <sys/eventfd.h>
#include <unistd.h>

#include <cerrno>
#include <deque>

#include "c_api/handles.hpp"
#include "common/guarded.hpp"
#include "os/child.hpp"
#include "runtime/access.hpp"
#include "runtime/failure.hpp"

namespace clpulse::c_api {
namespace {

/// Thread safety: any number of threads at once.
class CompletionPort {
 public:
  struct Entry {
    std::uint64_t tag;
    Completion completion;
  };

  CompletionPort() : descriptor_(move_above_streams(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK))) {
    if (descriptor_ >= 0) return;
    throw Error(
        CL_OUT_OF_HOST_MEMORY,
        std::string("could not make a file descriptor for a port: ") + std::strerror(errno));
  }
  CompletionPort(const CompletionPort&) = delete;
  CompletionPort& operator=(const CompletionPort&) = delete;
  ~CompletionPort() { close(descriptor_); }

  int descriptor() const { return descriptor_; }

  void post(const Entry& entry) {
    const auto entries = entries_.lock();
    entries->push_back(entry);
    if (entries->size() == 1) eventfd_write(descriptor_, 1);
  }

  std::optional<Entry> take() {
    const auto entries = entries_.lock();
    if (entries->empty()) return std::nullopt;
    const Entry oldest = entries->front();
    entries->pop_front();
    if (eventfd_t count = 0; entries->empty()) eventfd_read(descriptor_, &count);
    return oldest;
  }

 private:
  int descriptor_;
  Guarded<std::deque<Entry>> entries_;
};

// A command that never ends must not keep a released port's descriptor open.
auto poster(const std::shared_ptr<CompletionPort>& port, std::uint64_t tag) {
  return [weak = std::weak_ptr(port), tag](const Completion& completion) {
    if (const auto alive = weak.lock()) alive->post({tag, completion});
  };
}

}  // namespace
}  // namespace clpulse::c_api

CLPULSE_HANDLE(port, clpulse::c_api::CompletionPort);

using namespace clpulse;
using namespace clpulse::c_api;

cl_int clpulse_port_create(clpulse_port* port) {
  return create(__func__, port, [] { return std::make_shared<CompletionPort>(); });
}

cl_int clpulse_port_descriptor(clpulse_port port, int* descriptor) {
  return guarded(__func__, [&] {
    *required(descriptor, "the place for the descriptor") = object_of(port)->descriptor();
  });
}

cl_int clpulse_port_watch_command(clpulse_port port, clpulse_command command, uint64_t tag) {
  return guarded(__func__, [&] { object_of(command)->on_complete(poster(object_of(port), tag)); });
}

cl_int clpulse_port_watch_event(clpulse_port port, clpulse_event event, uint64_t tag) {
  return guarded(__func__, [&] {
    runtime::Access::listen(*object_of(event),
                            [post = poster(object_of(port), tag)](cl_int status) {
                              post({runtime::public_status(status)});
                            });
  });
}

cl_int clpulse_port_post(clpulse_port port, uint64_t tag) {
  return guarded(__func__, [&] { object_of(port)->post({tag, {}}); });
}

cl_int clpulse_port_take(clpulse_port port, uint64_t* tag, clpulse_completion* completion,
                         cl_bool* found) {
  return guarded(__func__, [&] {
    *required(found, "the place for the answer") = CL_FALSE;
    required(tag, "the place for the tag");
    size_of(completion, "the completion");
    const auto entry = object_of(port)->take();
    if (!entry) return;
    *tag = entry->tag;
    write_struct(completion, "the completion", completion_of(entry->completion));
    *found = CL_TRUE;
  });
}

cl_int clpulse_port_release(clpulse_port port) { return release(__func__, port); }
