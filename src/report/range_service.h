/* How the library's NamedRange reaches the layer's reports. The two may come from different
   releases, so this is plain C, and a change needs a new name. Any thread may call the functions.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* The layer exports a function of this name, which returns its clpulse_range_service. It works
   before the loader has initialized the layer. */
#define CLPULSE_RANGE_SERVICE_NAME "clpulseRanges1"

struct clpulse_range_service {
  /* Opens a range on the calling thread. Zero if it could not. */
  uint64_t (*begin)(const char* name, size_t length);
  void (*end)(uint64_t range);
};
