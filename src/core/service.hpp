#pragma once

#include "core/service.h"

namespace clpulse::core {

/// This module's core, which must have been set up.
const clpulse_service& service();

}  // namespace clpulse::core
