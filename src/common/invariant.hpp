#pragma once

#include <cstdio>
#include <cstdlib>

/// States a rule of our own data, never of the program's behaviour. Test builds abort if it does
/// not hold. Other builds do not evaluate it.
#ifdef CLPULSE_CHECK_INVARIANTS
#define CLPULSE_INVARIANT(condition)                                                       \
  ((condition) ? static_cast<void>(0)                                                      \
               : (std::fprintf(stderr, "clpulse: %s:%d: broken invariant: %s\n", __FILE__, \
                               __LINE__, #condition),                                      \
                  std::abort()))
#else
#define CLPULSE_INVARIANT(condition) static_cast<void>(sizeof(condition))
#endif
