// The whole library. It never includes opencl.hpp, and sets none of OpenCL's configuration macros.
#pragma once

#include "clpulse/error.hpp"
#include "clpulse/execution_profile.hpp"
#include "clpulse/program_cache.hpp"
