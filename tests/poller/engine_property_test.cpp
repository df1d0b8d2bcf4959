// Random orders of what the program, the driver and the engine do, against a model.

#include <rapidcheck.h>

#include <algorithm>
#include <map>
#include <random>
#include <set>

#include "poller/scripted_driver.hpp"

namespace {

using clpulse::poller::Placement;
using clpulse::poller::Watch;
using clpulse::test::Script;
using clpulse::test::ScriptedQueue;
using namespace std::chrono_literals;

// The seed is fixed unless RC_PARAMS names one.
constexpr const char* kDefaultParameters = "seed=20 max_success=400 max_size=250";

enum class Move : std::uint8_t {
  enqueue,
  register_callback,
  progress,
  fail,
  release,
  wait,
  search,
  hint,
  pass,
  deliver,
  interrupt,  ///< Some moves are made during a query, as by another thread.
};
constexpr int kMoves = static_cast<int>(Move::interrupt) + 1;

class Game {
 public:
  Game() {
    for (ScriptedQueue* queue : {queues_[3], queues_[4]}) queue->awaits_hints = true;
  }

  void play(Move move, std::size_t choice) {
    if (move == Move::enqueue) return enqueue(queues_[choice % queues_.size()]);
    if (move == Move::deliver) return static_cast<void>(script_.engine.deliver());
    if (move == Move::pass) {
      Script::now += std::chrono::microseconds(choice);
      return static_cast<void>(script_.engine.poll());
    }
    if (move == Move::search) return search();
    if (script_.events.empty()) return;
    cl_event event = &script_.events[choice / 6 % script_.events.size()];
    if (move == Move::progress) return progress(event, static_cast<cl_int>(choice % 3));
    if (move == Move::fail) return progress(event, -5);
    if (move == Move::hint) return hint(event);
    if (move == Move::interrupt) return interrupt(event, choice);
    if (released_[event]) return;
    if (move == Move::register_callback)
      return register_callback(event, static_cast<cl_int>(choice % 3));
    if (move == Move::wait) return wait(event);
    released_[event] = true;
    --event->references;
  }

  void finish() {
    for (auto& event : script_.events) {
      event.on_query = {};
      progress(&event, CL_COMPLETE);
    }
    script_.run_for(2s);
    RC_ASSERT(script_.engine.poll() == clpulse::kNever);
    RC_ASSERT(ScriptedQueue::misuses == 0);
    for (cl_event event : observed_) {
      RC_ASSERT(!event->observed_ends.empty());
      RC_ASSERT(event->observed_ends.back() == event->status);
    }
    for (auto& event : script_.events) RC_ASSERT(event.references == (released_[&event] ? 0 : 1));

    std::vector<int> ids = script_.ids();
    std::ranges::sort(ids);
    RC_ASSERT(ids.size() == registrations_.size());
    RC_ASSERT(std::ranges::adjacent_find(ids) == ids.end());
    const auto& deliveries = script_.deliveries;
    for (std::size_t i = 0; i < deliveries.size(); ++i) {
      const Registration& first = registrations_[deliveries[i].id];
      RC_ASSERT(deliveries[i].status == first.trigger ||
                deliveries[i].status == first.event->status);
      RC_ASSERT(deliveries[i].status == first.trigger || deliveries[i].status < 0);
      RC_ASSERT(first.trigger != CL_COMPLETE || deliveries[i].status == first.event->status);
      for (std::size_t j = i + 1; j < deliveries.size(); ++j)
        RC_ASSERT(!must_precede(deliveries[j].id, deliveries[i].id));
    }
  }

 private:
  struct Registration {
    cl_event event;
    cl_int trigger;
    bool already_due;
    std::set<cl_event> already_watched;
  };

  // Some commands on the second queue have no exact position, as an unknown extension's have not.
  void enqueue(ScriptedQueue* queue) {
    const bool exact = queue != queues_[1] || script_.events.size() % 2 != 0;
    script_.enqueue(queue, exact ? Placement::exact : Placement::approximate);
  }

  // An in-order queue ends what is ahead first.
  void progress(cl_event event, cl_int status) {
    const bool in_order = event->queue->in_order;
    for (auto& other : script_.events) {
      if (&other == event) break;
      if (in_order && other.queue == event->queue)
        other.status = std::min<cl_int>(other.status, CL_COMPLETE);
    }
    if (event->status > CL_COMPLETE) event->status = std::min(event->status, status);
  }

  void register_callback(cl_event event, cl_int trigger) {
    const int id = static_cast<int>(registrations_.size());
    registrations_.push_back({event, trigger, event->status <= CL_SUBMITTED, watched_});
    watched_.insert(event);
    script_.on(event, id, trigger, [event, trigger] {
      if (event->status > trigger ||
          (event->status == trigger && trigger == CL_COMPLETE && !event->waited_on))
        ++ScriptedQueue::misuses;
    });
    Watch& watch = *event->watch;
    if (event->queue->awaits_hints && !watch.ended() && watch.hint == Watch::Hint::none) {
      watch.hint = Watch::Hint::armed;
      event->queue->request_hint(event);
    }
  }

  void search() {
    clpulse::poller::Locked state = script_.engine.lock();
    script_.engine.drain_due(state, clpulse::poller::Engine::Search::bounded, 0s);
  }

  // The driver calls back on a thread of its own, which makes the results visible.
  static void hint(cl_event event) {
    if (event->status > CL_COMPLETE || event->driver_callbacks.empty()) return;
    event->waited_on = true;
    clpulse::poller::this_thread().is_client = false;
    for (const auto& callback : std::exchange(event->driver_callbacks, {})) callback();
  }

  void interrupt(cl_event event, std::size_t seed) {
    event->on_query = [this, seed] {
      std::minstd_rand random(seed);
      for (int i = 0; i < 12; ++i) {
        const auto move = static_cast<Move>(random() % static_cast<int>(Move::pass));
        play(move, random() % 6000);
      }
    };
  }

  void wait(cl_event event) {
    watched_.insert(event);
    observed_.insert(event);
    script_.observe(event);
  }

  // Promise 4.
  bool must_precede(int a, int b) const {
    const Registration& first = registrations_[a];
    const Registration& second = registrations_[b];
    if (first.event == second.event) {
      if (first.trigger == second.trigger) return a < b;
      return first.trigger > second.trigger && (a < b || !first.already_due);
    }
    const ScriptedQueue* queue = first.event->queue;
    // The promise's limit: with a place unknown, commands go by when they were first watched.
    if (queue == queues_[1] && first.already_watched.contains(second.event)) return false;
    return queue->in_order && queue == second.event->queue && a < b &&
           first.trigger == CL_COMPLETE && second.trigger == CL_COMPLETE &&
           first.event->watch->position < second.event->watch->position;
  }

  Script script_;
  std::array<ScriptedQueue*, 5> queues_{script_.queue(), script_.queue(), script_.queue(false),
                                        script_.queue(), script_.queue(false)};
  std::map<cl_event, bool> released_;
  std::set<cl_event> watched_;
  std::vector<Registration> registrations_;
  std::set<cl_event> observed_;
};

}  // namespace

TEST_CASE("any order of events delivers each callback once, in order, with the right status") {
  setenv("RC_PARAMS", kDefaultParameters, 0);
  CHECK(rc::check([] {
    const auto moves = *rc::gen::container<std::vector<int>>(
        rc::gen::resize(100, rc::gen::inRange(0, kMoves * 6000)));
    Game game;
    for (const int move : moves) game.play(static_cast<Move>(move % kMoves), move / kMoves);
    game.finish();
  }));
}

TEST_CASE("the same holds when all the moves fall on a few commands of one queue") {
  setenv("RC_PARAMS", kDefaultParameters, 0);
  const std::size_t queue = GENERATE(0, 1, 3);
  const auto property = [&] {
    std::mt19937 random(*rc::gen::resize(100, rc::gen::arbitrary<unsigned>()));
    for (int round = 0; round < 10; ++round) {
      Game game;
      for (int i = 0; i < 3; ++i) game.play(Move::enqueue, queue);
      for (int i = 0; i < 45; ++i) {
        const auto move = static_cast<Move>(1 + random() % (kMoves - 1));
        game.play(move, random() % 6000);
      }
      game.finish();
    }
  };
  CHECK(rc::check(property));
}
