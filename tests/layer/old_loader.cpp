// Stands in for a loader from before layers: it finds no platform, and reads no variable.

extern "C" __attribute__((visibility("default"))) int clGetPlatformIDs(unsigned, void*,
                                                                       unsigned* count) {
  if (count != nullptr) *count = 0;
  return -1001;
}
