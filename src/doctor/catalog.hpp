// The scenarios that the doctor and the tests run. Each is one process of clpulse-probe.
#pragma once

#include <array>
#include <string_view>

namespace clpulse::doctor {

enum class Basis {
  specification,  ///< A driver that fails it breaks OpenCL's specification.
  promise,        ///< clpulse promises more than the specification does.
};

struct Scenario {
  std::string_view name;
  int promise;
  Basis basis;
  std::string_view claim;
  /// What to do about a failure, for those who cannot use the layer.
  std::string_view advice;
};

/// The probe's exit status when the device lacks something that a scenario needs.
inline constexpr int kNotApplicable = 77;

inline constexpr auto kScenarios = std::to_array<Scenario>({
    {"flushed-callback", 1, Basis::specification, "a callback fires after a flush",
     "wait on the event, or poll its status"},
    {"reverse-registration", 1, Basis::specification,
     "a callback can set the user event of a later command",
     "set user events from a thread of your own"},
    {"late-callback", 2, Basis::specification, "a callback registered after the end fires",
     "register before the flush"},
    {"failure-callbacks", 2, Basis::specification, "callbacks fire when a user event fails",
     "do not count on callbacks after a failure"},
    {"released-early", 2, Basis::specification, "callbacks outlive the event and its queue",
     "keep both until the callback has returned"},
    {"callback-chain", 2, Basis::specification, "each of 1,000 callbacks enqueues the next",
     "enqueue from a thread of your own"},
    {"registered-status", 3, Basis::specification,
     "a callback gets the state that it registered for",
     "ignore the status argument unless it is negative"},
    {"failure-status", 3, Basis::specification, "a callback on a failed event gets the error",
     "query the status in the callback"},
    {"results-visible", 5, Basis::specification,
     "a read's data and times are there in its callback",
     "wait on the event before using its results"},
    {"lock-across-wait", 8, Basis::specification, "a callback may need a lock that a waiter holds",
     "hold no such lock while waiting"},
    {"timestamps", 9, Basis::specification, "timestamps are non-zero and ordered",
     "time with the host's clock around clFinish"},
    {"durations", 9, Basis::specification, "a long command is timed as longer than a short one",
     "time with the host's clock around clFinish"},
    {"time-unit", 9, Basis::specification, "timestamps count nanoseconds",
     "scale them by the host's clock"},
    {"marker-clock", 9, Basis::specification, "markers are on the clock of other commands",
     "compare only commands of one kind"},
    {"no-overlap", 9, Basis::specification, "commands of an in-order queue do not overlap",
     "measure from one command's end to the next one's"},
    {"stamped-in-time", 9, Basis::specification, "a timestamp does not depend on when it is read",
     "read timestamps as soon as the command ends"},
    {"times-after-finish", 9, Basis::specification, "timestamps can be read after clFinish",
     "ask for the status first"},
    {"error-codes", 10, Basis::specification, "bad arguments get the specified codes",
     "treat any non-zero code as a failure"},
    {"threads", 10, Basis::specification, "four threads can launch one kernel",
     "make all OpenCL calls from one thread"},
    {"finish-after-flush", 10, Basis::specification, "clFinish waits for commands flushed earlier",
     "wait on a marker instead"},
    {"finish-elsewhere", 10, Basis::specification, "clFinish waits for another thread's commands",
     "finish on the thread that enqueued"},
    {"unflushed-callback", 1, Basis::promise, "a callback fires without a flush",
     "call clFlush after registering"},
    {"polled-status", 1, Basis::promise, "a polled command ends without a flush",
     "call clFlush before polling"},
    {"cross-queue", 1, Basis::promise, "a command behind an unflushed queue starts",
     "flush the queue that is waited on"},
    {"behind-failure", 2, Basis::promise, "a command behind a failed event ends in an error",
     "check a wait list's statuses before enqueuing"},
    {"event-order", 4, Basis::promise, "one event's callbacks keep their order",
     "register one callback for each event"},
    {"queue-order", 4, Basis::promise, "an in-order queue's callbacks keep their order",
     "put callbacks in order yourself"},
    {"out-of-order", 4, Basis::promise, "a stuck command holds back no other",
     "use several in-order queues"},
    {"blocking-write", 5, Basis::promise, "a blocking write has run when it returns",
     "wait on the write's event"},
    {"own-thread", 6, Basis::promise, "no callback runs inside the program's own call",
     "hold no lock when registering or setting a user event"},
    {"blocking-callback", 7, Basis::promise, "a callback may block and finish its queue",
     "make no blocking call in a callback"},
    {"slow-callback", 7, Basis::promise, "a slow callback delays only its own lane",
     "hand slow work to a thread of your own"},
    {"exit-in-callback", 7, Basis::promise, "a callback may call exit",
     "exit from the main thread"},
    {"waits-cover", 8, Basis::promise, "waits return after the callbacks",
     "free user data in the callback itself"},
    {"destructor-order", 8, Basis::promise, "destructor callbacks follow due callbacks",
     "free shared data in the later of the two"},
    {"exit-covers", 8, Basis::promise, "exit lets due callbacks run",
     "wait for your callbacks before exiting"},
    {"exit-pending", 10, Basis::promise, "exit is clean with work pending",
     "finish all queues before exiting"},
    {"exit-handler", 10, Basis::promise, "callbacks work in an exit handler",
     "finish all OpenCL work before exiting"},
    {"fork", 10, Basis::promise, "a child forked with work pending exits cleanly",
     "call only exec or _exit in the child"},
});

}  // namespace clpulse::doctor
