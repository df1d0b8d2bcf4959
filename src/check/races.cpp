#include "check/races.hpp"

#include <algorithm>

#include "check/bursts.hpp"
#include "check/conflicts.hpp"

namespace clpulse::check {
namespace {

constexpr std::size_t kMostUndecided = 1024;
constexpr std::size_t kMostOpenMaps = 256;
constexpr Range kAllMemory{0, UINT64_MAX};

struct QueueNote : core::Note, QueueOrder {
  OperationPtr newest;
};

QueueNote& order_of(Tracker& /*tracker*/, const core::Queue& queue) {
  std::unique_ptr<core::Note>& note = queue.notes.at(options().slot);
  if (note == nullptr) note = std::make_unique<QueueNote>();
  return static_cast<QueueNote&>(*note);
}

// An event whose enqueue was not seen may follow any of its queue's commands.
void add_operations_of(Tracker& tracker, const core::Command& command,
                       std::vector<OperationPtr>& operations) {
  if (command.queue().handle == nullptr) return;
  if (const CommandNote* note = note_of(command)) return operations.push_back(note->operation);
  const std::vector<OperationPtr>& tails = order_of(tracker, command.queue()).tails;
  operations.insert(operations.end(), tails.begin(), tails.end());
}

// The program's own code, or another API, runs once these have started, and may tell the host.
bool reveals_its_start(cl_command_type type) {
  return type == CL_COMMAND_NATIVE_KERNEL || type == CL_COMMAND_SVM_FREE ||
         type == CL_COMMAND_RELEASE_GL_OBJECTS || type == CL_COMMAND_RELEASE_EGL_OBJECTS_KHR;
}

bool is_host_source(const Use& use) {
  return use.access->mode == Access::Mode::read && use.access->kind == Kind::race &&
         use.location.object == nullptr &&
         (use.location.allocation == nullptr ||
          use.location.allocation->sharing >= Allocation::Sharing::fine);
}

void watch_source(Tracker& tracker, const AccessPtr& read) {
  const auto is_over = [&](const auto& entry) { return tracker.order.is_over(*entry.second); };
  std::erase_if(tracker.opaque_commands, is_over);
  std::erase_if(tracker.pending_maps, is_over);
  bool is_still = tracker.opaque_commands.empty() && tracker.pending_maps.empty();
  tracker.memory.history_of(nullptr).for_each_possible_writer(
      read->region.extent(), [&](const Access& other) {
        return is_still = is_still && tracker.order.is_over(*other.operation);
      });
  is_still ? tracker.sources.watch(read) : count_unchecked(Unchecked::unverified_source);
}

// The program can order either of the two first until both are free. True if that is settled.
bool decide(const Tracker& tracker, const Access& earlier, const Access& later) {
  if (tracker.order.is_retired(*earlier.operation) || tracker.order.is_retired(*later.operation))
    return true;
  if (earlier.operation->blocked || later.operation->blocked) return false;
  judge_unordered(earlier, later);
  return true;
}

}  // namespace

CheckedEnqueue::CheckedEnqueue(core::Enqueue& request, const Actor& actor) : request_(request) {
  operation_->actor = actor;
  operation_->blocked = request.blocked();
}

CheckedEnqueue::~CheckedEnqueue() {
  if (operation_->event == nullptr) operation_->ended = true;  // Nothing else would tell.
  start_observations(own_, false);
}

void CheckedEnqueue::take_place(Tracker& tracker) {
  const cl_command_type type = request_.call.type;
  // It may be a semaphore's wait, or anything else that orders commands.
  if (type == kExtensionCommand) tracker.order.assume_all_known();
  std::vector<OperationPtr> listed;
  for (const core::CommandRef& command : request_.wait_list)
    add_operations_of(tracker, *command, listed);
  QueueNote& queue = order_of(tracker, request_.queue);
  // Another thread's command has its place, but may yet reach the driver after this one.
  if (const Operation* newest = queue.newest.get();
      newest != nullptr && newest->event == nullptr && !newest->ended)
    tracker.order.note_assumption();
  queue.newest = operation_;
  tracker.order.add(operation_, queue,
                    {.listed = listed,
                     .in_order = request_.queue.ordered,
                     .follows_queue = is_marker(type) && request_.wait_list.empty(),
                     .is_barrier = type == CL_COMMAND_BARRIER});
}

void CheckedEnqueue::suspect(const AccessPtr& earlier, const AccessPtr& own) {
  const auto is_same = [&](const Suspect& known) {
    return known.earlier == earlier && known.own == own;
  };
  const auto is_its_map = [&](const auto& use) { return use.first == earlier; };
  if (std::ranges::any_of(suspects_, is_same) ||
      std::ranges::any_of(uses_while_mapped_, is_its_map))
    return;
  suspects_.push_back({earlier, own, earlier->operation->blocked || operation_->blocked});
  // Launches that meet a site for the first time are worth a look, whatever their credit.
  for (const auto& [launch, other] :
       {std::pair(earlier.get(), own.get()), std::pair(own.get(), earlier.get())}) {
    if (launch->mode == Access::Mode::argument &&
        launch->function->suspected_with.insert(other->operation->actor.site).second)
      launch->function->forced_observations = 4;
  }
}

void CheckedEnqueue::add_use(Tracker& tracker, const Use& use) {
  const Access& access = *use.access;
  const AllocationPtr& allocation = use.location.allocation;
  const Range range = access.region.extent();
  if (access.mode != Access::Mode::read && tracker.memory.is_on_host(allocation))
    tracker.sources.before_write(range);

  // A transfer may name mapped memory as the host's. A command that is blocked may yet follow the
  // unmap.
  const bool is_device_use =
      use.location.object != nullptr || access.mode == Access::Mode::argument;
  if (is_device_use && !operation_->blocked &&
      (access.kind == Kind::race || is_map(request_.call.type))) {
    for (const Allocation::OpenMap& map : allocation->open_maps) {
      const bool both_write =
          access.mode == Access::Mode::write && map.access->mode == Access::Mode::write;
      if (!map.access->operation->blocked &&
          (access.kind == Kind::race ||
           (both_write && map.access->region.extent().overlaps(range))))
        uses_while_mapped_.emplace_back(map.access, use.access);
    }
  }
  for (const ObservationPtr& observation : observations_of(tracker, allocation, range)) {
    const AccessPtr& launch = observation->use.access;
    const bool ordered = tracker.order.precedes(*launch->operation, *operation_);
    if (!ordered) suspect(launch, use.access);
    if (!ordered || access.mode != Access::Mode::read) to_close_.push_back(observation);
  }
  AccessHistory& history = tracker.memory.history_of(allocation);
  history.add(
      use.access, tracker.order, [&](const AccessPtr& earlier) { suspect(earlier, use.access); },
      [&](AccessPtr earlier) { displaced_.emplace_back(allocation, std::move(earlier)); });
  if (access.kind == Kind::lifetime) history.forget(range);  // The address can now be anything's.
}

void CheckedEnqueue::prepare() {
  const EnqueueInBurst in_burst;
  const EnqueueCall& call = request_.call;
  const Operands operands = call.operands();
  {
    const auto tracker = lock_tracker();
    take_place(*tracker);
    uses_ = resolve_uses(*tracker, operation_, call, operands);
    for (const Use& use : uses_.all) add_use(*tracker, use);
    if (reveals_its_start(call.type) ||
        (!uses_.all.empty() && uses_.all.front().access->may_synchronize))
      tracker->order.assume_predecessors_known(*operation_);
    if (uses_.is_opaque) {
      count_unchecked(Unchecked::opaque_command);
      tracker->sources.before_write(kAllMemory);
      tracker->opaque_commands[operation_->place.chain] = operation_;
      to_abandon_ = tracker->observations;
    }
    if (is_map(call.type) && call.asked.blocking == CL_FALSE)
      tracker->pending_maps[operation_->place.chain] = operation_;
    if (options().finds(Kind::race) || options().finds(Kind::mapping))
      own_ = plan_observations(*tracker, uses_, to_abandon_);

    for (const Use& use : uses_.all) {
      if (!is_host_source(use) || call.asked.blocking != CL_FALSE ||
          !options().finds(Kind::host_memory))
        continue;
      if (!operation_->blocked) {
        watch_source(*tracker, use.access);
      } else if (tracker->blocked_sources.size() < kMostUndecided) {
        tracker->blocked_sources.push_back(use.access);
      } else {
        count_unchecked(Unchecked::unverified_source);
      }
    }
  }
  for (const ObservationPtr& observation : to_close_) close_observation(observation);
  for (const ObservationPtr& observation : to_abandon_) abandon_observation(observation);
  open_observations(own_, request_.queue);
}

void CheckedEnqueue::note_enqueued(const core::Command& command) {
  operation_->event = command.event;
  core::Queue& queue = command.queue();
  if (!operation_->blocked && !queue.blockers.any()) return;
  core::Locked state = core::lock();
  operation_->blocked = true;
  queue.blockers.when_free(state, command.position,
                           [operation = operation_](core::Locked&, bool failed) {
                             if (failed) operation->is_void = true;
                             operation->blocked = false;
                           });
}

void CheckedEnqueue::judge(Tracker& tracker) {
  for (const auto& [map, use] : uses_while_mapped_) judge_use_while_mapped(*map, *use);
  // Two commands count once, however many arguments they share.
  std::vector<const Operation*> reported;
  for (const auto& [earlier, own, was_blocked] : suspects_) {
    if (std::ranges::count(reported, earlier->operation.get()) != 0) continue;
    if (!was_blocked) {
      if (judge_unordered(*earlier, *own)) reported.push_back(earlier->operation.get());
    } else if (conflict_between(*earlier, *own) && !decide(tracker, *earlier, *own)) {
      if (tracker.undecided_pairs.size() < kMostUndecided) {
        tracker.undecided_pairs.emplace_back(earlier, own);
      } else {
        count_unchecked(Unchecked::forgotten_command);
      }
    }
  }
}

void CheckedEnqueue::open_map(Tracker& /*tracker*/) {
  const Use& use = uses_.all.front();
  std::vector<Allocation::OpenMap>& maps = use.location.allocation->open_maps;
  if (maps.size() == kMostOpenMaps) maps.erase(maps.begin());
  maps.push_back({request_.call.operands().target.address, use.access});
}

void CheckedEnqueue::withdraw() {
  const auto tracker = lock_tracker();
  operation_->is_void = true;
  for (const auto& [allocation, access] : displaced_) {
    if (allocation == nullptr || !allocation->freed)
      tracker->memory.history_of(allocation).restore(access);
  }
}

void CheckedEnqueue::finish(cl_int error) {
  const bool accepted = error == CL_SUCCESS;
  const bool has_ended = request_.call.asked.blocking != CL_FALSE &&
                         (accepted || error == CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
  if (!accepted) withdraw();
  // A driver may copy a write's data aside, and return before it or the commands ahead have run.
  if (has_ended && (!accepted || (is_write(request_.call.type) && !check::has_ended(*operation_))))
    note_early_return();
  if (!accepted || has_ended) operation_->blocked = false;
  start_observations(own_, accepted);
  const bool in_question = !suspects_.empty() || !uses_while_mapped_.empty();
  if (in_question) {
    const EnqueueInBurst in_burst;
    for (const ObservationPtr& observation : own_) close_observation(observation);
  }
  const bool opens_map = accepted && is_map(request_.call.type) && !uses_.all.empty();
  if (accepted && (in_question || opens_map)) {
    const auto tracker = lock_tracker();
    judge(*tracker);
    if (opens_map) open_map(*tracker);
  }
  if (has_ended) retire_operations({&operation_, 1}, Delay::allowed);
}

std::vector<OperationPtr> newest_operations(const core::Queue& queue) {
  const auto tracker = lock_tracker();
  std::vector<OperationPtr>& tails = order_of(*tracker, queue).tails;
  if (tails.size() > 1)
    std::erase_if(tails,
                  [&](const OperationPtr& tail) { return tracker->order.is_retired(*tail); });
  return tails;
}

void retire_operations(std::span<const OperationPtr> operations, Delay delay) try {
  auto tracker = lock_tracker();
  const auto is_retired = [&](const OperationPtr& operation) {
    return tracker->order.is_retired(*operation);
  };
  if (std::ranges::all_of(operations, is_retired)) return;
  if (delay == Delay::allowed && options().finds(Kind::race)) {
    tracker.unlock();
    await_end_of_burst(std::ranges::max(operations, {}, &Operation::serial)->serial);
    tracker.lock();
  }
  for (const OperationPtr& operation : operations) tracker->order.retire(*operation);
} catch (const std::bad_alloc&) {
  lock_tracker()->sources = {};  // A report could not be made, and nothing else allocates.
  retire_operations(operations, Delay::none);
}

void retire_command(const core::Command& command, Delay delay) try {
  if (command.queue().handle == nullptr) return;
  const CommandNote* note = note_of(command);
  if (note != nullptr) return retire_operations({&note->operation, 1}, delay);
  std::vector<OperationPtr> tails = newest_operations(command.queue());
  lock_tracker()->order.note_assumption();
  retire_operations(tails, delay);
} catch (const std::bad_alloc&) {
  return;
}

void note_early_return() { lock_tracker()->order.note_assumption(); }

void judge_unblocked() {
  const auto tracker = lock_tracker();
  std::erase_if(tracker->undecided_pairs,
                [&](const auto& pair) { return decide(*tracker, *pair.first, *pair.second); });
  std::erase_if(tracker->blocked_sources, [&](const AccessPtr& read) {
    const Operation& transfer = *read->operation;
    if (transfer.blocked) return false;
    if (!transfer.is_void && !tracker->order.is_retired(transfer)) watch_source(*tracker, read);
    return true;
  });
}

}  // namespace clpulse::check
