// What shows only from outside: the calls that reach the driver, and how a process ends.
#include <dlfcn.h>

#include "fixtures.hpp"

namespace {

thread_local int driver_calls = 0;

template <typename Function, typename... Arguments>
cl_int count_and_forward(const char* name, Arguments... arguments) {
  ++driver_calls;
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name))(arguments...);
}

}  // namespace

// These stand in front of the loader's, for the library too.
CLPULSE_API cl_int clGetEventInfo(cl_event event, cl_event_info param_name, size_t param_value_size,
                                  void* param_value, size_t* param_value_size_ret) {
  return count_and_forward<decltype(clGetEventInfo)>(
      "clGetEventInfo", event, param_name, param_value_size, param_value, param_value_size_ret);
}
CLPULSE_API cl_int clWaitForEvents(cl_uint num_events, const cl_event* event_list) {
  return count_and_forward<decltype(clWaitForEvents)>("clWaitForEvents", num_events, event_list);
}
CLPULSE_API cl_int clFlush(cl_command_queue command_queue) {
  return count_and_forward<decltype(clFlush)>("clFlush", command_queue);
}

namespace clpulse::test {
namespace {

Captured run_case(const std::string& tag, const std::vector<std::string>& environment = {}) {
  return run({std::filesystem::read_symlink("/proc/self/exe"), tag}, environment);
}

}  // namespace

TEST_CASE_METHOD(OnQueue, "query on a finished event makes no driver call", "[async]") {
  const Work work(queue);
  const Command command(work.event());
  const Event event = queue.record_event();
  driver_calls = 0;
  CHECK_FALSE(event.query());
  CHECK(driver_calls > 0);
  work.let_go();
  event.synchronize();
  command.wait();
  driver_calls = 0;
  CHECK(event.query());
  CHECK(command.query());
  CHECK(driver_calls == 0);
}

TEST_CASE("exits with waits pending, and uses the library in an exit handler", "[.exit-pending]") {
  const Queue queue = Queue::current();
  std::atexit([] {
    cl::Event marker;
    cl::CommandQueue(Queue::current()).enqueueMarkerWithWaitList(nullptr, &marker);
    static std::atomic<bool> called = false;
    Command(marker).on_complete([](const Completion&) { called = true; });
    Queue::current().record_event(Event({.blocking = true})).synchronize();
    if (called) std::puts("called back at exit");
  });
  const Queue stuck;
  const Command never{cl::UserEvent(cl::Context(queue.context(), true))};
  never.on_complete([](const Completion&) { std::puts("impossible"); });
  stuck.wait_event(never);
  stuck.enqueue_host_function([] { std::puts("impossible"); });
  CHECK_FALSE(stuck.record_event(Event({.interprocess = true})).query());
}

// Like a global's destructor, the handler runs after the engine has stopped.
TEST_CASE("exits with a queue held back, and waits for it in an exit handler", "[.exit-held]") {
  static const Queue* held = nullptr;
  static const Work* work = nullptr;
  static std::atomic<bool> called = false;
  const Queue first = Queue::current();
  std::atexit([] {
    alarm(30);
    std::thread([] {
      std::this_thread::sleep_for(4 * kMoment);
      work->let_go();
    }).detach();
    std::getenv("CLPULSE_TEST_PLAIN_FINISH") != nullptr ? void(clFinish(held->get()))
                                                        : held->synchronize();
    if (called && work->has_ended()) std::puts("in order at exit");
  });
  work = new Work(first);
  if (std::getenv("CLPULSE_TEST_OTHER_CONTEXT") != nullptr) {
    held = new Queue(cl::Context(cl::Device(first.device(), true)), first.device());
    held->wait_event(Command(work->event()));
    called = true;
  } else {
    held = new Queue(first);
    held->enqueue_host_function([] { called = true; });
  }
}

TEST_CASE("a queue that is held back at exit still gets to its end", "[gates][async]") {
  std::vector<std::string> environment;
  if (GENERATE(false, true)) environment.emplace_back("CLPULSE_TEST_OTHER_CONTEXT=1");
  if (GENERATE(false, true)) environment.emplace_back("CLPULSE_TEST_PLAIN_FINISH=1");
  const Captured result = run_case("[exit-held]", environment);
  INFO(environment.size() << result.out << result.err);
  CHECK(result.status == 0);
  CHECK(contains(result.out, "in order at exit"));
}

TEST_CASE("calls exit in a callback", "[.exit-in-callback]") {
  Queue::current().enqueue_host_function([] { std::exit(7); });
  std::this_thread::sleep_for(kPatience);
  FAIL("the process is still there");
}

TEST_CASE("has no driver", "[.no-driver]") {
  const auto error = thrown_by<Error>([] { Event().record(); });
  CHECK(error.code() == CL_DEVICE_NOT_FOUND);
  CHECK(contains(error.what(), "install a driver"));
}

TEST_CASE("a process ends cleanly, whatever is pending", "[.slow]") {
  const Captured pending = run_case("[exit-pending]");
  INFO(pending.out << pending.err);
  CHECK(pending.status == 0);
  CHECK(contains(pending.out, "called back at exit"));
  CHECK_FALSE(contains(pending.out, "impossible"));
  CHECK(run_case("[exit-in-callback]").status == 7);
}

TEST_CASE("without a driver the error says what to install", "[.slow]") {
  const ScratchFolder empty;
  const Captured result = run_case("[no-driver]", {"OCL_ICD_VENDORS=" + empty / ""});
  INFO(result.out);
  CHECK(result.status == 0);
}

}  // namespace clpulse::test
