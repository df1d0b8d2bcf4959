#pragma once

#include <CL/opencl.hpp>

#include "clpulse/program_cache.hpp"
#include "fixtures.hpp"

namespace clpulse::test {

/// An empty store, and a context on the first device.
struct ScratchDevice : ScratchStore {
  cl::Context context{CL_DEVICE_TYPE_DEFAULT};
  cl::Device device = context.getInfo<CL_CONTEXT_DEVICES>().front();
  ProgramCache cache;
};

}  // namespace clpulse::test
