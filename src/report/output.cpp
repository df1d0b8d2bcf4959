#include "report/output.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstring>

#include "os/message.hpp"
#include "report/file_name.hpp"

namespace clpulse::report {
namespace {

std::string identity_of(int descriptor) {
  struct stat status{};
  if (fstat(descriptor, &status) != 0) return {};
  return fmt::format("file {} {}\n", status.st_dev, status.st_ino);
}

std::string contents_of(const std::string& path) {
  std::string text;
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW);
  if (file < 0) return text;
  std::array<char, 4096> block{};
  for (ssize_t count = 0; (count = read(file, block.data(), block.size())) > 0;) {
    text.append(block.data(), count);
  }
  close(file);
  return text;
}

double seconds_of(const timespec& time) {
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) / 1e9;
}

double seconds_on(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return seconds_of(now);
}

// Zero if it is not known.
double age_of_this_process() {
  const std::string fields = contents_of("/proc/self/stat");
  std::size_t place = fields.rfind(')');  // The second field ends there, and the 22nd is the start.
  for (int field = 2; field < 22 && place != std::string::npos; ++field) {
    place = fields.find(' ', place + 1);
  }
  if (place == std::string::npos) return 0;
  const auto ticks = static_cast<double>(std::strtoull(&fields[place], nullptr, 10));
  // Rounded toward youth, or a file written just before the start might seem to be later.
  return seconds_on(CLOCK_BOOTTIME) - (ticks + 2) / static_cast<double>(sysconf(_SC_CLK_TCK));
}

// Three signs that a file is not from an earlier run: its writer still lives, it is in this run's
// list, or it was written during this process's life, as by an MPI rank that has since ended.
bool belongs_to_another(int file, const std::string& claims) {
  if (flock(file, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) return true;
  struct stat status{};
  if (fstat(file, &status) != 0 || status.st_size == 0) return false;
  if (contents_of(claims).find(identity_of(file)) != std::string::npos) return true;
  const double age = seconds_on(CLOCK_REALTIME) - seconds_of(status.st_mtim);
  return age >= 0 && age < age_of_this_process();
}

void add_claim(int file, const std::string& claims) {
  const int list = open(claims.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC | O_NOFOLLOW);
  if (list < 0) return;
  const std::string line = identity_of(file);
  [[maybe_unused]] const ssize_t written = write(list, line.data(), line.size());
  close(list);
}

// Never 0, 1 or 2, which the program may have closed and will then use again.
int copy_of(int descriptor) { return fcntl(descriptor, F_DUPFD_CLOEXEC, 3); }

// Null if the file is another's.
std::unique_ptr<Output> try_to_claim(const std::string& path, const std::string& claims) {
  const auto fail = [&](int error) {
    return std::runtime_error("cannot write '" + path + "': " + std::strerror(error));
  };
  // Not blocking, or a pipe with no reader would hang the program.
  const int opened =
      open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | O_NONBLOCK | O_NOCTTY, 0666);
  if (opened < 0 && errno == ENXIO) throw std::runtime_error("nothing is reading '" + path + "'");
  if (opened < 0) throw fail(errno);
  fcntl(opened, F_SETFL, 0);
  // Standard output may be a file, and then the program's own text must not be overwritten.
  int shared = opened;
  for (const int standard : {STDERR_FILENO, STDOUT_FILENO}) {
    if (standard != opened && identity_of(standard) == identity_of(opened)) shared = standard;
  }
  const int file = copy_of(shared);
  const int error = errno;
  close(opened);
  if (file < 0) throw fail(error);

  struct stat status{};
  const bool is_stream = shared != opened || fstat(file, &status) != 0 || !S_ISREG(status.st_mode);
  auto output = std::make_unique<Output>(file, path, is_stream);
  if (is_stream) return output;
  if (belongs_to_another(file, claims)) return nullptr;
  add_claim(file, claims);
  output->truncate(0);
  return output;
}

// A closed pipe and a limit on file size would each end the program.
class WriteSignalsHeld {
 public:
  WriteSignalsHeld() {
    sigemptyset(&held_);
    sigaddset(&held_, SIGPIPE);
    sigaddset(&held_, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &held_, &previous_);
  }
  WriteSignalsHeld(const WriteSignalsHeld&) = delete;
  WriteSignalsHeld& operator=(const WriteSignalsHeld&) = delete;
  ~WriteSignalsHeld() { pthread_sigmask(SIG_SETMASK, &previous_, nullptr); }

  void discard_signal_for(int error) const {
    const timespec at_once{};
    if (error == EPIPE || error == EFBIG) sigtimedwait(&held_, nullptr, &at_once);
  }

 private:
  sigset_t held_{};
  sigset_t previous_{};
};

// One full disk fails every report.
void warn_of_lost_output(const std::string& path, int error) {
  static std::atomic<int> last_error = 0;
  if (last_error.exchange(error) == error) return;
  say("cannot write '" + path + "': " + std::strerror(error) + ". The reports will be incomplete.");
}

}  // namespace

std::unique_ptr<Output> Output::claim(const std::string& pattern, const std::string& claims) try {
  const std::string path = expand_file_name(pattern, getpid());
  if (path.empty() || path.ends_with('/')) {
    throw std::runtime_error("'" + pattern + "' gives no file name here");
  }
  std::unique_ptr<Output> output = try_to_claim(path, claims);
  // Processes on other hosts, or in other containers, may have the same id.
  for (int attempt = 1; output == nullptr && attempt <= 10000; ++attempt) {
    const std::string suffix =
        attempt == 1 ? fmt::to_string(getpid()) : fmt::format("{}-{}", getpid(), attempt);
    output = try_to_claim(with_suffix(path, suffix), claims);
  }
  if (output == nullptr) throw std::runtime_error("'" + path + "' is in use");
  return output;
} catch (const std::runtime_error& error) {
  say(std::string(error.what()) + ". The program runs on without that report.");
  return nullptr;
}

Output::Output(int descriptor, std::string path, bool is_stream)
    : descriptor_(descriptor),
      path_(std::move(path)),
      is_stream_(is_stream),
      identity_(identity_of(descriptor)) {}

Output::~Output() {
  if (still_ours()) close(descriptor_);
}

// A program may close every descriptor, and open files of its own under the same numbers.
bool Output::still_ours() const { return identity_of(descriptor_) == identity_; }

bool Output::append(std::string_view text) {
  const std::size_t before = size_;
  if (failed_) return false;
  if (write_at(before, text)) return true;
  if (!is_stream_) truncate(before);
  return false;
}

bool Output::write_at(std::size_t offset, std::string_view text) {
  if (failed_) return false;
  const WriteSignalsHeld signals;
  int error = still_ours() ? 0 : EBADF;
  while (!text.empty() && error == 0) {
    const ssize_t count =
        is_stream_ ? write(descriptor_, text.data(), text.size())
                   : pwrite(descriptor_, text.data(), text.size(), static_cast<off_t>(offset));
    if (count > 0) {
      text.remove_prefix(count);
      offset += count;
    } else if (count < 0 && errno == EAGAIN) {
      usleep(1000);  // The program has made its standard output non-blocking.
    } else if (count == 0 || errno != EINTR) {
      error = count == 0 ? ENOSPC : errno;
    }
  }
  size_ = std::max(size_, offset);
  if (error == 0) return true;
  signals.discard_signal_for(error);
  failed_ = true;
  warn_of_lost_output(path_, error);
  return false;
}

void Output::truncate(std::size_t size) {
  if (still_ours() && ftruncate(descriptor_, static_cast<off_t>(size)) == 0) size_ = size;
}

}  // namespace clpulse::report
