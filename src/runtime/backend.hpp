// The core that the library runs on: the layer's if that is loaded, and otherwise its own. Any
// thread may call these.
#pragma once

#include "core/service.h"

namespace clpulse::runtime {

/// What a device cannot do, whatever the workarounds.
struct Limits {
  /// A user event does not hold commands back.
  bool no_host_barriers = false;
  /// Failing a command aborts the driver unless its event is held, and without the layer we cannot
  /// hold those of the program.
  bool cannot_fail_commands = false;
};

/// Comes first. Throws UnsupportedError if only the layer can make the device safe, and it is not
/// loaded.
Limits admit(cl_device_id device);

const clpulse_service& service();

}  // namespace clpulse::runtime
