// The whole library. It never includes opencl.hpp, and sets none of OpenCL's configuration macros.
#pragma once

#include "clpulse/command.hpp"
#include "clpulse/error.hpp"
#include "clpulse/event.hpp"
#include "clpulse/execution_profile.hpp"
#include "clpulse/named_range.hpp"
#include "clpulse/profiler.hpp"
#include "clpulse/program_cache.hpp"
#include "clpulse/queue.hpp"
#include "clpulse/tuner.hpp"
