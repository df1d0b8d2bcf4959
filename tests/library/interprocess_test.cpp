#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <csignal>
#include <future>
#include <optional>
#include <sstream>

#include "fixtures.hpp"

namespace clpulse::test {
namespace {

constexpr EventOptions kShared{.interprocess = true};
constexpr int kPeerSocket = 100;
constexpr uid_t kNobody = 65534;

template <typename T>
void send_to(int socket, const T& value) {
  REQUIRE(send(socket, &value, sizeof value, MSG_NOSIGNAL) == sizeof value);
}

template <typename T>
std::optional<T> receive_from(int socket) {
  T value{};
  if (recv(socket, &value, sizeof value, MSG_WAITALL) != sizeof value) return std::nullopt;
  return value;
}

enum class Order {
  make,
  open,
  open_as_stranger,
  record_held,
  let_go,
  query,
  synchronize,
  fork_sleeper,
  leave
};

// This program again, in a process that does as it is told.
class Peer {
 public:
  Peer() {
    int ends[2];
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0);
    socket_ = ends[0];
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], kPeerSocket);
    const std::vector<std::string> words{"/proc/self/exe", "[peer]", "-o", "/dev/null"};
    const int error =
        posix_spawn(&id_, words[0].c_str(), &actions, nullptr, exec_array(words).data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    REQUIRE(error == 0);
  }
  Peer(const Peer&) = delete;
  Peer& operator=(const Peer&) = delete;
  ~Peer() {
    kill();
    waitpid(id_, nullptr, 0);
    close(socket_);
  }

  /// It stays a zombie, which a check of its process id would take for alive.
  void kill() const { ::kill(id_, SIGKILL); }
  void await_end() const {
    siginfo_t how{};
    REQUIRE(waitid(P_PID, id_, &how, WEXITED | WNOWAIT) == 0);
  }
  pid_t id() const { return id_; }

  void begin(Order order) const { send_to(socket_, order); }
  bool answer() const { return receive_from<bool>(socket_).value(); }
  bool ask(Order order) const {
    begin(order);
    return answer();
  }
  IpcHandle make() const {
    begin(Order::make);
    const IpcHandle handle = receive_from<IpcHandle>(socket_).value();
    answer();
    return handle;
  }
  void open(const Event& event, Order how = Order::open) const {
    begin(how);
    send_to(socket_, event.ipc_handle());
    answer();
  }

 private:
  pid_t id_ = 0;
  int socket_ = -1;
};

// A child that outlives its parent, until the test hangs up.
void fork_sleeper() {
  if (fork() != 0) return;
  char byte = 0;
  _exit(static_cast<int>(recv(kPeerSocket, &byte, 1, MSG_PEEK)));
}

// The permissions of each shared memory segment that the process made.
std::vector<int> segments_made_by(pid_t process) {
  std::istringstream table(read_file("/proc/sysvipc/shm"));
  std::vector<int> modes;
  for (std::string line; std::getline(table, line);) {
    std::string skipped;
    int mode = 0;
    pid_t maker = 0;
    std::istringstream fields(line);
    fields >> skipped >> skipped >> std::oct >> mode >> skipped >> std::dec >> maker;
    if (maker == process) modes.push_back(mode & 0777);
  }
  return modes;
}

}  // namespace

TEST_CASE("the other process", "[.peer]") {
  Event event;
  std::optional<Work> work;
  while (const auto order = receive_from<Order>(kPeerSocket)) {
    if (order == Order::make) {
      event = Event(kShared);
      send_to(kPeerSocket, event.ipc_handle());
    } else if (order == Order::open) {
      event = Event::from_ipc_handle(receive_from<IpcHandle>(kPeerSocket).value());
    } else if (order == Order::open_as_stranger) {
      REQUIRE(setuid(kNobody) == 0);
      const IpcHandle handle = receive_from<IpcHandle>(kPeerSocket).value();
      REQUIRE(contains(thrown_by<HandleError>([&] { Event::from_ipc_handle(handle); }).what(),
                       "another user"));
    } else if (order == Order::record_held) {
      work.emplace(Queue::current());
      event.record();
    } else if (order == Order::let_go) {
      work.reset();
    } else if (order == Order::synchronize) {
      event.synchronize();
    } else if (order == Order::fork_sleeper) {
      fork_sleeper();
    } else if (order == Order::leave) {
      _exit(0);
    }
    send_to(kPeerSocket, order != Order::query || event.query());
  }
}

TEST_CASE_METHOD(OnQueue, "another process queries, waits for and records an event", "[gates]") {
  const Peer peer;
  Event event({.blocking = true, .interprocess = true});
  peer.open(event);
  CHECK(peer.ask(Order::query));

  const Work work(queue);
  event.record(queue);
  CHECK_FALSE(peer.ask(Order::query));
  peer.begin(Order::synchronize);
  std::this_thread::sleep_for(kMoment);
  work.let_go();
  peer.answer();
  CHECK(work.has_ended());
  CHECK(peer.ask(Order::query));

  peer.ask(Order::record_held);
  CHECK_FALSE(event.query());
  queue.wait_event(event);
  const Work behind(queue, 0ms);
  const Command held(behind.event());
  // A later record, though complete, does not end the wait for the earlier one.
  const Queue idle;
  event.record(idle);
  event.synchronize();
  CHECK(peer.ask(Order::query));
  CHECK_FALSE(held.wait_for(kMoment));
  peer.ask(Order::let_go);
  CHECK(held.wait_for(kPatience));
}

TEST_CASE_METHOD(OnQueue, "a killed recorder fails its waiters, and leaves nothing", "[.slow]") {
  IpcHandle handle{};
  pid_t process = 0;
  {
    const Peer peer;
    process = peer.id();
    handle = peer.make();
    Event event = Event::from_ipc_handle(handle);
    peer.ask(Order::record_held);
    peer.ask(Order::fork_sleeper);
    CHECK(segments_made_by(process).size() == 2);

    const bool by_queue = GENERATE(false, true);
    if (by_queue) queue.wait_event(event);
    plain.enqueueMarkerWithWaitList();
    auto waiter = std::async(std::launch::async,
                             [&] { by_queue ? queue.synchronize() : event.synchronize(); });
    CHECK(waiter.wait_for(kMoment) == std::future_status::timeout);
    peer.kill();
    peer.await_end();
    CHECK(waiter.wait_for(1s) == std::future_status::ready);
    CHECK_THROWS_AS(waiter.get(), RecorderLostError);
    CHECK_THROWS_AS(event.query(), RecorderLostError);
    CHECK_THROWS_AS(queue.wait_event(event), RecorderLostError);

    event.record(queue);
    event.synchronize();
  }
  CHECK(eventually([&] { return segments_made_by(process).empty(); }));
  CHECK(contains(thrown_by<HandleError>([&] { Event::from_ipc_handle(handle); }).what(), "stale"));
}

TEST_CASE("a record that its process saw complete outlives that process", "[.slow]") {
  const Peer peer;
  const Event event = Event::from_ipc_handle(peer.make());
  for (const Order order : {Order::record_held, Order::let_go, Order::synchronize}) peer.ask(order);
  peer.begin(Order::leave);
  peer.await_end();
  CHECK(event.query());
  CHECK(Event::from_ipc_handle(event.ipc_handle()).query());
}

TEST_CASE_METHOD(OnQueue, "records past the limit are refused, and none is lost", "[.slow]") {
  const Work work(queue);
  Event event(kShared);
  const Event opened = Event::from_ipc_handle(event.ipc_handle());
  for (int i = 0; i < 4096; ++i) event.record(queue);
  CHECK(thrown_by<Error>([&] { event.record(queue); }).code() == CL_OUT_OF_RESOURCES);
  CHECK_FALSE(opened.query());
  work.let_go();
  opened.synchronize();
  event.record(queue);
  opened.synchronize();
}

TEST_CASE("a damaged handle is refused, whichever byte it is") {
  const Event event(kShared);
  static_assert(sizeof event.ipc_handle() == 64);
  for (std::size_t place = 0; place < sizeof(IpcHandle); ++place) {
    IpcHandle handle = event.ipc_handle();
    handle[place] ^= std::byte{1};
    CHECK(contains(thrown_by<HandleError>([&] { Event::from_ipc_handle(handle); }).what(),
                   "damaged"));
  }
  CHECK_THROWS_AS(Event::from_ipc_handle({}), HandleError);
  CHECK_THROWS_AS(Event().ipc_handle(), HandleError);
}

TEST_CASE("a handle is stale once nobody has the event") {
  const IpcHandle handle = Event(kShared).ipc_handle();
  const Event successor(kShared);
  CHECK(contains(thrown_by<HandleError>([&] { Event::from_ipc_handle(handle); }).what(), "stale"));
}

TEST_CASE("an event is its user's alone", "[.slow]") {
  const Event event(kShared);
  const std::vector<int> modes = segments_made_by(getpid());
  CHECK_FALSE(modes.empty());
  for (const int mode : modes) CHECK(mode == 0600);
  // Only root can start a process of another user. It answers only if it was refused.
  if (geteuid() == 0) CHECK_NOTHROW(Peer().open(event, Order::open_as_stranger));
}

}  // namespace clpulse::test
