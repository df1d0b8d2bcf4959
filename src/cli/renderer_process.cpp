#include "cli/renderer_process.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <future>
#include <list>

#include "cli/blocked_signals.hpp"
#include "cli/descriptors.hpp"
#include "os/child.hpp"
#include "os/message.hpp"
#include "os/process_view.hpp"
#include "report/opening.hpp"

namespace clpulse::cli {
namespace {

using namespace std::chrono_literals;

// A signal to a whole group ends its processes at slightly different times.
constexpr Duration kGraceForLiving = 250ms;
// A pipe's reader may never read.
constexpr std::chrono::milliseconds kPatienceForFiles = 10s;

struct Rendering {
  std::shared_ptr<const ProcessView> process;
  std::future<void> done;
};

void render(const report::Opened& opened, const ProcessView& process) {
  Instant next_look;
  const bool closed = opened.renderer->serve([&](Duration /*idle_for*/) {
    if (steady_now() < next_look) return false;
    next_look = steady_now() + 20ms;
    return process.has_ended();
  });
  if (closed) return;
  if (const std::string summary = opened.renderer->finish_after_death(); !summary.empty())
    say(summary);
}

// Each has a thread, so that one's blocked pipe holds up no other.
void take_offers(int mailbox, std::list<Rendering>& renderings) {
  while (const std::optional<os::Delivery> offer = os::receive_descriptors(mailbox)) {
    auto process = std::make_shared<const ProcessView>(std::to_string(offer->sender));
    renderings.push_back({process, std::async(std::launch::async, [offer, process] {
                            const report::Opened opened =
                                report::answer_offer(*offer, !process->has_ended());
                            if (opened.renderer != nullptr) render(opened, *process);
                          })});
  }
  renderings.remove_if([](const Rendering& rendering) {
    return rendering.done.wait_for(0s) == std::future_status::ready;
  });
}

// `command` reads as ended once the command's program has.
[[noreturn]] void serve_journals(int mailbox, const std::string& path, int command) {
  setsid();
  close_descriptors_except({STDERR_FILENO, mailbox, command});
  [[maybe_unused]] const int moved = chdir("/");  // Or the folder could not be unmounted.
  std::list<Rendering> renderings;
  std::array<pollfd, 2> watched{{{mailbox, POLLIN, 0}, {command, POLLIN, 0}}};
  while (watched[1].revents == 0) {
    poll(watched.data(), watched.size(), -1);
    try {
      take_offers(mailbox, renderings);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the process renders its own.
    }
  }
  unlink(path.c_str());
  close(mailbox);
  const Instant grace_ends = steady_now() + kGraceForLiving;
  for (const Rendering& rendering : renderings) {
    rendering.done.wait_until(grace_ends);
    if (rendering.process->has_ended()) rendering.done.wait();
  }
  discard_stream(STDERR_FILENO);
  close(command);
  renderings.clear();  // Waits for the processes that outlive the command.
  _exit(0);
}

}  // namespace

RendererProcess::RendererProcess(const ReportChannel& channel) {
  if (!report::reports_requested()) return;
  const std::string path = channel.path() + ".socket";
  const int mailbox = os::open_mailbox(path);
  std::array<int, 2> ends{-1, -1};
  if (mailbox < 0) return;
  const BlockedSignals blocked;  // In the child, for good.
  socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data());
  for (int& end : ends) end = move_above_streams(end);
  const pid_t child = ends[0] >= 0 && ends[1] >= 0 ? fork() : -1;
  if (child == 0) serve_journals(mailbox, path, ends[1]);
  close(mailbox);
  close(ends[1]);
  if (child < 0) {
    close(ends[0]);
    unlink(path.c_str());
    return;
  }
  socket_ = ends[0];
  setenv(report::kMailboxVariable, path.c_str(), 1);
}

RendererProcess::~RendererProcess() {
  if (socket_ < 0) return;
  shutdown(socket_, SHUT_WR);
  pollfd end{socket_, POLLIN, 0};
  poll(&end, 1, static_cast<int>(kPatienceForFiles.count()));
  close(socket_);
}

}  // namespace clpulse::cli
