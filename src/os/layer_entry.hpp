// The loaders' layer protocol, for the layer and for the simulated drivers.
#pragma once

#include <CL/cl_icd.h>

#include <cstddef>

namespace clpulse {

/// The arguments of clInitLayer.
struct LayerInit {
  cl_uint slots;
  const cl_icd_dispatch* next;
  cl_uint* slots_out;
  const cl_icd_dispatch** table_out;

  /// Loaders' tables differ in length. Any that reaches OpenCL 3.0 will do.
  bool valid() const;
  cl_icd_dispatch next_table() const;
  cl_int answer(const cl_icd_dispatch& table) const;
};

cl_int layer_info(const char* name, cl_uint query, std::size_t capacity, void* value,
                  std::size_t* size);

/// Keeps the module that holds `address` loaded for good. Most loaders give no notice of a dlclose,
/// after which the next table would point into unmapped code.
void keep_loaded(const void* address);

/// A layer has its own copy of the unwinder, which aborts if the program's exceptions or thread
/// cancellation pass through it before it has ever run. This runs it.
void prepare_unwinder();

/// Most loaders cut OPENCL_LAYERS at its first colon as they read it. This puts the module that
/// holds `address` back, so that child processes load it too.
void stay_in_environment(const void* address);

}  // namespace clpulse

#define CLPULSE_LAYER_EXPORT extern "C" __attribute__((visibility("default"))) cl_int CL_API_CALL

/// Defines all four entry points: older loaders call only clInitLayer, and the current Khronos one
/// only the other two. `initialize` takes a LayerInit and an address within the loader.
#define CLPULSE_LAYER_ENTRY_POINTS(name, initialize, deinitialize)                                 \
  CLPULSE_LAYER_EXPORT clGetLayerInfo(cl_uint query, size_t capacity, void* value, size_t* size) { \
    return clpulse::layer_info(name, query, capacity, value, size);                                \
  }                                                                                                \
  CLPULSE_LAYER_EXPORT clInitLayer(cl_uint slots, const cl_icd_dispatch* next, cl_uint* slots_out, \
                                   const cl_icd_dispatch** table_out) {                            \
    return initialize({slots, next, slots_out, table_out}, __builtin_return_address(0));           \
  }                                                                                                \
  CLPULSE_LAYER_EXPORT clInitLayerWithProperties(                                                  \
      cl_uint slots, const cl_icd_dispatch* next, cl_uint* slots_out,                              \
      const cl_icd_dispatch** table_out, const cl_ulong* /*properties*/) {                         \
    return initialize({slots, next, slots_out, table_out}, __builtin_return_address(0));           \
  }                                                                                                \
  CLPULSE_LAYER_EXPORT clDeinitLayer() {                                                           \
    deinitialize;                                                                                  \
    return CL_SUCCESS;                                                                             \
  }
