#include "check/failures.hpp"

#include <fmt/format.h>

#include <set>

#include "check/calls.hpp"
#include "check/notes.hpp"
#include "common/names.hpp"

namespace clpulse::check {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kManyPolls = 20;
constexpr Duration kLongPolling = 2s;

struct FailedQueues : Guarded<std::set<unsigned>> {};

// A thread's polls of one failed event, with nothing else going on.
struct FailedPolls {
  cl_event event = nullptr;
  std::uint64_t activity = 0;
  Instant began;
  std::size_t count = 0;
  bool reported = false;
};
thread_local FailedPolls failed_polls;
std::atomic<std::uint64_t> other_activity = 0;
std::atomic<bool> has_failed_user_event = false;

std::string text_of_error(cl_int error) { return fmt::format("{} ({})", error_name(error), error); }

}  // namespace

void note_failure(core::Command& command, cl_int status, bool dependency_failed) {
  CommandNote* note = note_of(command);
  if (note == nullptr || command.queue().handle == nullptr || note->failure_noted.exchange(true))
    return;
  // Drivers differ on whether later commands of the queue fail too, and on their status.
  const bool is_first =
      os::per_process<FailedQueues>().lock()->insert(command.queue().number).second;
  const bool was_cancelled = note->was_blocked && has_failed_user_event;
  if (!is_first || was_cancelled || dependency_failed ||
      status == CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST)
    return;
  add_finding({Kind::failure, "command", note->actor}, [&](Finding& finding) {
    finding.message = note->actor.where() + " failed with " + text_of_error(status);
    finding.parties = {note->actor.party("was enqueued")};
  });
}

void note_failing_user_event() { has_failed_user_event = true; }

void note_other_activity() {
  other_activity.store(other_activity.load(std::memory_order_relaxed) + 1,
                       std::memory_order_relaxed);
}

void note_poll(const core::Command& command, cl_int status) {
  if (status > CL_COMPLETE) return note_other_activity();
  FailedPolls& polls = failed_polls;
  if (status == CL_COMPLETE || !options().finds(Kind::failure)) return;
  if (polls.activity != other_activity || polls.event == nullptr)
    polls = {command.event, other_activity, steady_now()};
  if (polls.event != command.event || ++polls.count < kManyPolls || polls.reported ||
      steady_now() - polls.began < options().hang_after.value_or(kLongPolling)) {
    return;
  }
  polls.reported = true;
  const Actor poller = ProgramCall::actor();
  const Actor failed = actor_of(command);
  add_finding({Kind::failure, "polled", poller, &failed}, [&](Finding& finding) {
    finding.message = "the program keeps polling " + failed.where() + ", which failed with " +
                      text_of_error(status) + " and will never be CL_COMPLETE";
    finding.parties = {poller.party("polls it"), failed.party("failed")};
    finding.fix = "stop polling at a negative status too";
  });
  if (options().hang_after && options().enforces) end_hung_program();
}

void report_error(cl_int error) {
  const Actor call = ProgramCall::actor();
  add_finding({Kind::failure, error_name(error), call}, [&](Finding& finding) {
    finding.message = call.what() + " returned " + text_of_error(error);
    finding.parties = {call.party("was called")};
  });
}

}  // namespace clpulse::check
