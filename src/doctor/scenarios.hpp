#pragma once

#include <map>
#include <string_view>

#include "doctor/rig.hpp"

namespace clpulse::doctor {

/// Each returns if its claim holds.
using Bodies = std::map<std::string_view, void (*)(Rig&)>;

Bodies delivery_scenarios();
Bodies callback_thread_scenarios();
Bodies transparency_scenarios();
Bodies timestamp_scenarios();

}  // namespace clpulse::doctor
