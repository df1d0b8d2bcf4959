#include <atomic>
#include <string>
#include <utility>

#include "os/layer_entry.hpp"
#include "os/message.hpp"
#include "os/variables.hpp"
#include "simulate/modes.hpp"
#include "simulate/simulation.hpp"

namespace clpulse::simulate {
namespace {

// In the order of kModes.
constexpr std::array<void (*)(Table&), kModes.size()> kInstallers{
    beignet,   intel_gpu,   amd_gpu,   mesa,           reorder,
    on_demand, needs_flush, spin_wait, bad_timestamps, stuck};

cl_int initialize(const LayerInit& init, const void* loader_function) {
  static std::atomic<bool> initialized = false;
  if (!init.valid() || initialized.exchange(true)) return CL_INVALID_VALUE;
  keep_loaded(loader_function);
  prepare_unwinder();
  stay_in_environment(&initialized);
  static Table table = init.next_table();

  const std::string names = text_variable(kVariable);
  std::array<bool, kModes.size()> installed{};
  for (std::size_t from = 0; from <= names.size();) {
    const std::string name = names.substr(from, names.find(',', from) - from);
    from += name.size() + 1;
    std::size_t mode = 0;
    while (mode < kModes.size() && kModes[mode].name != name) ++mode;
    if (mode == kModes.size()) {
      say(std::string(kVariable) + " names no simulated driver: '" + name + "'");
    } else if (!std::exchange(installed[mode], true)) {
      kInstallers[mode](table);
    }
  }
  return init.answer(table);
}

}  // namespace
}  // namespace clpulse::simulate

CLPULSE_LAYER_ENTRY_POINTS("clpulse simulate", clpulse::simulate::initialize, static_cast<void>(0))
