#pragma once

#include <map>
#include <string_view>

#include "probe/rig.hpp"

namespace clpulse::probe {

/// Each returns if its claim holds.
using Bodies = std::map<std::string_view, void (*)(Rig&)>;

Bodies delivery_scenarios();
Bodies freedom_scenarios();
Bodies invisibility_scenarios();
Bodies timestamp_scenarios();

}  // namespace clpulse::probe
