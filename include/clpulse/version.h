/* The release of these headers. The build reads its version from here. */
#ifndef CLPULSE_VERSION_H
#define CLPULSE_VERSION_H

#define CLPULSE_VERSION_MAJOR 0
#define CLPULSE_VERSION_MINOR 2
#define CLPULSE_VERSION_PATCH 0

/* For comparisons: #if CLPULSE_VERSION >= CLPULSE_MAKE_VERSION(0, 2, 0) */
#define CLPULSE_MAKE_VERSION(major, minor, patch) ((major) * 1000000 + (minor) * 1000 + (patch))
#define CLPULSE_VERSION \
  CLPULSE_MAKE_VERSION(CLPULSE_VERSION_MAJOR, CLPULSE_VERSION_MINOR, CLPULSE_VERSION_PATCH)

#define CLPULSE_API __attribute__((visibility("default")))

#endif
