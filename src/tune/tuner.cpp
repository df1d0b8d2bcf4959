// Locks, in order: a device's turn, then either a winner's builds or a Tuner's memory.

#include "clpulse/tuner.hpp"

#include <map>
#include <mutex>
#include <set>
#include <unordered_map>

#include "cache/program_build.hpp"
#include "common/guarded.hpp"
#include "runtime/info.hpp"
#include "tune/resolver.hpp"

namespace clpulse {

using runtime::Owned;

namespace tune {

/// A winner in memory.
struct Remembered {
  Record record;
  std::size_t point = 0;
  cl_kernel pin = nullptr;  ///< The kernel by whose address it is remembered, if any.
  /// The winning build of a TunableKernel. A launch takes a kernel out while it sets the arguments,
  /// because the user's setup may wait for a turn, and so must hold no lock.
  struct Build {
    Program program;
    std::vector<Owned<cl_kernel>> idle;
  };
  Guarded<std::map<cl_context, Build>> builds;
};

}  // namespace tune

namespace {

using tune::Remembered;
using Sizes = std::span<const std::size_t>;

template <typename T>
std::string_view bytes_of(std::span<const T> values) {
  return {reinterpret_cast<const char*>(values.data()), values.size_bytes()};
}

struct Found {
  std::shared_ptr<Remembered> winner;
  std::size_t benchmarked = 0;

  Tuning tuning() const { return {{winner, &winner->record}, benchmarked}; }
};

/// One call to a Tuner.
struct Request {
  cl_command_queue queue;
  std::string_view code;  ///< Tells the problem from all others in this process, but for its shape.
  Sizes shape;
  const tune::OutputsData& outputs;
  std::string_view fallback;  ///< Tells one default from another.
  cl_kernel pin = nullptr;

  std::string memory_key(std::string_view checks) const {
    std::string key;
    key.reserve(3 + code.size() + fallback.size() + shape.size_bytes() + checks.size());
    key += static_cast<char>(code.size());
    key += static_cast<char>(shape.size());
    key += static_cast<char>(fallback.size());
    key += code;
    key += fallback;
    key += bytes_of(shape);
    return key += checks;
  }
};

/// The right to measure on a device, where two tunings at once would spoil each other's times.
/// A thread may take it again, for another problem.
class Turn {
 public:
  Turn(cl_device_id device, const std::string& problem, const std::string& name)
      : line_(line_for(device)), lock_(line_.mutex) {
    const auto [place, is_new] = line_.under_way.insert(problem);
    if (!is_new) {
      throw Error(CL_INVALID_OPERATION,
                  "tuning " + name + " asks for its own winner, at the same shape");
    }
    place_ = place;
  }
  ~Turn() { line_.under_way.erase(place_); }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;

 private:
  struct Line {
    std::recursive_mutex mutex;
    std::set<std::string> under_way;
  };
  static Line& line_for(cl_device_id device) {
    static auto* const lines = new Guarded<std::map<cl_device_id, Line>>;  // Outlives exit.
    return (*lines->lock())[device];
  }

  Line& line_;
  std::unique_lock<std::recursive_mutex> lock_;
  std::set<std::string>::iterator place_;
};

}  // namespace

struct __attribute__((visibility("hidden"))) Tuner::Impl {
  struct Memory {
    std::unordered_map<std::string, std::shared_ptr<Remembered>> winners;
    std::set<store::Key> retuned;
    /// Kernels that are known by their address, which must therefore not be reused.
    std::map<cl_kernel, Owned<cl_kernel>> pinned;

    /// Also lets go of kernels that nobody else holds, so that making one for each call is no leak.
    void pin(cl_kernel kernel) {
      std::erase_if(pinned, [&](const auto& entry) {
        if (runtime::info<cl_uint>(clGetKernelInfo, entry.first, CL_KERNEL_REFERENCE_COUNT) > 1)
          return false;
        std::erase_if(winners, [&](const auto& other) { return other.second->pin == entry.first; });
        return true;
      });
      if (pinned.contains(kernel)) return;
      runtime::check(clRetainKernel(kernel), "retain the kernel");
      pinned[kernel].reset(kernel);
    }
  };

  const tune::TunerSetting setting;
  cl_device_id device = setting.device;
  Guarded<Memory> memory;

  Impl(cl_device_id own_device, TuneOptions options) : setting(own_device, std::move(options)) {
    clRetainDevice(device);
  }
  ~Impl() { clReleaseDevice(device); }
  Impl(const Impl&) = delete;
  Impl& operator=(const Impl&) = delete;

  Found find(cl_command_queue queue, cl_kernel kernel, const Range& global, const Outputs& outputs,
             const Range& default_size) {
    return find({queue,
                 bytes_of<cl_kernel>({&kernel, 1}),
                 {global.data(), global.dimensions()},
                 tune::OutputsData::of(outputs),
                 bytes_of(Sizes(default_size.data(), default_size.dimensions())),
                 kernel},
                [&] { return tune::work_group_problem(device, kernel, global, default_size); });
  }

  Found find(cl_command_queue queue, const tune::KernelData& kernel, Sizes shape,
             const TunableKernel::Setup& setup, const Outputs& outputs) {
    if (!setup) throw Error(CL_INVALID_VALUE, "the kernel's setup is an empty function");
    const std::size_t default_point = kernel.points.default_point().value_or(0);
    return find({queue, kernel.key, shape, tune::OutputsData::of(outputs),
                 bytes_of(Sizes(&default_point, 1))},
                [&] { return tune::space_problem(setting.store, device, kernel, setup); });
  }

  Found find(cl_command_queue queue, const tune::CandidatesData& candidates, Sizes shape,
             const Outputs& outputs) {
    return find({queue, candidates.key, shape, tune::OutputsData::of(outputs)},
                [&] { return tune::candidates_problem(candidates); });
  }

  template <typename Describe>
  Found find(const Request& request, Describe describe) {
    if (runtime::info<cl_device_id>(clGetCommandQueueInfo, request.queue, CL_QUEUE_DEVICE) !=
        device) {
      throw Error(CL_INVALID_DEVICE, "the queue is on another device than the Tuner");
    }
    if (auto winner = recall(request)) return {std::move(winner)};
    return load_or_tune(request, describe());
  }

  std::shared_ptr<Remembered> recall(const Request& request) {
    const std::string key = request.memory_key(request.outputs.checks);
    const auto known = memory.lock();
    const auto found = known->winners.find(key);
    return found == known->winners.end() ? nullptr : found->second;
  }

  Found load_or_tune(const Request& request, const tune::Problem& problem) {
    const tune::Resolver resolver(setting, problem, request.queue, request.shape, request.outputs);
    // A stored winner need not wait for another problem's tuning, nor for the queue.
    if (auto stored = resolver.without_benchmark()) return remember(request, std::move(*stored));

    // Before the turn, since the queue may be waiting on a thread that wants one too.
    runtime::check(clFinish(request.queue), "finish the queue before tuning");
    const Turn turn(device, request.memory_key(""), problem.name);
    if (auto winner = recall(request)) return {std::move(winner)};
    const bool afresh =
        setting.options.retune && memory.lock()->retuned.insert(resolver.id()).second;
    return remember(request, resolver.with_benchmark(afresh));
  }

  Found remember(const Request& request, tune::Resolution resolution) {
    const auto winner = std::make_shared<Remembered>();
    winner->record = std::move(resolution.record);
    winner->point = resolution.point;
    winner->pin = request.pin;
    const auto known = memory.lock();
    if (request.pin != nullptr) known->pin(request.pin);
    // A checked winner also serves those who check nothing, in place of an unchecked one.
    known->winners.insert_or_assign(request.memory_key(request.outputs.checks), winner);
    known->winners.insert_or_assign(request.memory_key(""), winner);
    return {winner, resolution.benchmarked};
  }

  void launch(cl_command_queue queue, const tune::KernelData& kernel,
              const TunableKernel::Setup& setup, Remembered& winner) {
    const auto context = runtime::info<cl_context>(clGetCommandQueueInfo, queue, CL_QUEUE_CONTEXT);
    Owned<cl_kernel> ready = take_kernel(context, kernel, winner);
    const Configuration& configuration = winner.record.trials.front().configuration;
    tune::enqueue(queue, ready.get(), tune::set_up(ready.get(), setup, configuration), nullptr);
    winner.builds.lock()->at(context).idle.push_back(std::move(ready));
  }

  Owned<cl_kernel> take_kernel(cl_context context, const tune::KernelData& kernel,
                               Remembered& winner) {
    const auto builds = winner.builds.lock();
    auto built = builds->find(context);
    if (built == builds->end()) {
      const Program program =
          runtime::build_cached(setting.store, context, {&device, 1}, kernel.source,
                                kernel.options + kernel.points.macros(winner.point));
      built = builds->emplace(context, Remembered::Build{program}).first;
    }
    auto& [program, idle] = built->second;
    if (idle.empty()) return tune::create_kernel(program.get(), kernel.name);
    Owned<cl_kernel> taken = std::move(idle.back());
    idle.pop_back();
    return taken;
  }
};

Tuner::Tuner(Ref<cl_device_id> device, TuneOptions options)
    : impl_(std::make_shared<Impl>(device.get(), std::move(options))) {}

Tuning Tuner::tune(Ref<cl_command_queue> queue, Ref<cl_kernel> kernel, const Range& global,
                   const Outputs& outputs, const Range& default_size) const {
  return impl_->find(queue.get(), kernel.get(), global, outputs, default_size).tuning();
}

Tuning Tuner::run(Ref<cl_command_queue> queue, Ref<cl_kernel> kernel, const Range& global,
                  const Outputs& outputs, const Range& default_size) const {
  Tuning tuning = tune(queue, kernel, global, outputs, default_size);
  tune::enqueue(queue.get(), kernel.get(), {global, tuning.local()}, nullptr);
  return tuning;
}

Tuning Tuner::tune(Ref<cl_command_queue> queue, const TunableKernel& kernel, const Shape& shape,
                   const TunableKernel::Setup& setup, const Outputs& outputs) const {
  return impl_->find(queue.get(), tune::KernelData::of(kernel), shape, setup, outputs).tuning();
}

Tuning Tuner::run(Ref<cl_command_queue> queue, const TunableKernel& kernel, const Shape& shape,
                  const TunableKernel::Setup& setup, const Outputs& outputs) const {
  const tune::KernelData& data = tune::KernelData::of(kernel);
  const Found found = impl_->find(queue.get(), data, shape, setup, outputs);
  impl_->launch(queue.get(), data, setup, *found.winner);
  return found.tuning();
}

Tuning Tuner::tune(Ref<cl_command_queue> queue, const Candidates& candidates, const Shape& shape,
                   const Outputs& outputs) const {
  return impl_->find(queue.get(), tune::CandidatesData::of(candidates), shape, outputs).tuning();
}

Tuning Tuner::run(Ref<cl_command_queue> queue, const Candidates& candidates, const Shape& shape,
                  const Outputs& outputs) const {
  const tune::CandidatesData& data = tune::CandidatesData::of(candidates);
  const Found found = impl_->find(queue.get(), data, shape, outputs);
  data.operations[found.winner->point](queue.get());
  return found.tuning();
}

}  // namespace clpulse
