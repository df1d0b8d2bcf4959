// To preload into a client of PoCL-Remote. Its writer thread often pauses after it has sent a
// request, as if it had been preempted, which brings out Fault::writes_to_old_frames. It is for
// the measurement in docs/drivers.md. No test uses it, since the driver can still crash by itself.

#include <dlfcn.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <cstdint>
#include <random>
#include <string_view>

namespace {

void pause_if_writer(const void* caller) {
  Dl_info module{};
  if (dladdr(caller, &module) == 0 || !std::string_view(module.dli_fname).ends_with("remote.so"))
    return;
  thread_local std::minstd_rand random(getpid());
  if (random() % 4 == 0) usleep(static_cast<useconds_t>(random() % 600));
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" [[gnu::visibility("default")]] ssize_t write(int file, const void* data, size_t size) {
  const ssize_t written = syscall(SYS_write, file, data, size);
  // A request's length is sent ahead of it.
  if (size > sizeof(std::uint32_t)) pause_if_writer(__builtin_return_address(0));
  return written;
}

extern "C" [[gnu::visibility("default")]] ssize_t writev(int file, const iovec* parts, int count) {
  const ssize_t written = syscall(SYS_writev, file, parts, count);
  pause_if_writer(__builtin_return_address(0));
  return written;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
