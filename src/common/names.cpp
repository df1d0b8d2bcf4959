#include "common/names.hpp"

#include "common/enqueue_calls.hpp"

#include <CL/cl_ext.h>

namespace clpulse {

#define CLPULSE_NAMED(code) \
  case code:                \
    return #code

std::string_view error_name(cl_int code) noexcept {
  switch (code) {
    CLPULSE_NAMED(CL_SUCCESS);
    CLPULSE_NAMED(CL_DEVICE_NOT_FOUND);
    CLPULSE_NAMED(CL_DEVICE_NOT_AVAILABLE);
    CLPULSE_NAMED(CL_COMPILER_NOT_AVAILABLE);
    CLPULSE_NAMED(CL_MEM_OBJECT_ALLOCATION_FAILURE);
    CLPULSE_NAMED(CL_OUT_OF_RESOURCES);
    CLPULSE_NAMED(CL_OUT_OF_HOST_MEMORY);
    CLPULSE_NAMED(CL_PROFILING_INFO_NOT_AVAILABLE);
    CLPULSE_NAMED(CL_MEM_COPY_OVERLAP);
    CLPULSE_NAMED(CL_IMAGE_FORMAT_MISMATCH);
    CLPULSE_NAMED(CL_IMAGE_FORMAT_NOT_SUPPORTED);
    CLPULSE_NAMED(CL_BUILD_PROGRAM_FAILURE);
    CLPULSE_NAMED(CL_MAP_FAILURE);
    CLPULSE_NAMED(CL_MISALIGNED_SUB_BUFFER_OFFSET);
    CLPULSE_NAMED(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
    CLPULSE_NAMED(CL_COMPILE_PROGRAM_FAILURE);
    CLPULSE_NAMED(CL_LINKER_NOT_AVAILABLE);
    CLPULSE_NAMED(CL_LINK_PROGRAM_FAILURE);
    CLPULSE_NAMED(CL_DEVICE_PARTITION_FAILED);
    CLPULSE_NAMED(CL_KERNEL_ARG_INFO_NOT_AVAILABLE);
    CLPULSE_NAMED(CL_INVALID_VALUE);
    CLPULSE_NAMED(CL_INVALID_DEVICE_TYPE);
    CLPULSE_NAMED(CL_INVALID_PLATFORM);
    CLPULSE_NAMED(CL_INVALID_DEVICE);
    CLPULSE_NAMED(CL_INVALID_CONTEXT);
    CLPULSE_NAMED(CL_INVALID_QUEUE_PROPERTIES);
    CLPULSE_NAMED(CL_INVALID_COMMAND_QUEUE);
    CLPULSE_NAMED(CL_INVALID_HOST_PTR);
    CLPULSE_NAMED(CL_INVALID_MEM_OBJECT);
    CLPULSE_NAMED(CL_INVALID_IMAGE_FORMAT_DESCRIPTOR);
    CLPULSE_NAMED(CL_INVALID_IMAGE_SIZE);
    CLPULSE_NAMED(CL_INVALID_SAMPLER);
    CLPULSE_NAMED(CL_INVALID_BINARY);
    CLPULSE_NAMED(CL_INVALID_BUILD_OPTIONS);
    CLPULSE_NAMED(CL_INVALID_PROGRAM);
    CLPULSE_NAMED(CL_INVALID_PROGRAM_EXECUTABLE);
    CLPULSE_NAMED(CL_INVALID_KERNEL_NAME);
    CLPULSE_NAMED(CL_INVALID_KERNEL_DEFINITION);
    CLPULSE_NAMED(CL_INVALID_KERNEL);
    CLPULSE_NAMED(CL_INVALID_ARG_INDEX);
    CLPULSE_NAMED(CL_INVALID_ARG_VALUE);
    CLPULSE_NAMED(CL_INVALID_ARG_SIZE);
    CLPULSE_NAMED(CL_INVALID_KERNEL_ARGS);
    CLPULSE_NAMED(CL_INVALID_WORK_DIMENSION);
    CLPULSE_NAMED(CL_INVALID_WORK_GROUP_SIZE);
    CLPULSE_NAMED(CL_INVALID_WORK_ITEM_SIZE);
    CLPULSE_NAMED(CL_INVALID_GLOBAL_OFFSET);
    CLPULSE_NAMED(CL_INVALID_EVENT_WAIT_LIST);
    CLPULSE_NAMED(CL_INVALID_EVENT);
    CLPULSE_NAMED(CL_INVALID_OPERATION);
    CLPULSE_NAMED(CL_INVALID_GL_OBJECT);
    CLPULSE_NAMED(CL_INVALID_BUFFER_SIZE);
    CLPULSE_NAMED(CL_INVALID_MIP_LEVEL);
    CLPULSE_NAMED(CL_INVALID_GLOBAL_WORK_SIZE);
    CLPULSE_NAMED(CL_INVALID_PROPERTY);
    CLPULSE_NAMED(CL_INVALID_IMAGE_DESCRIPTOR);
    CLPULSE_NAMED(CL_INVALID_COMPILER_OPTIONS);
    CLPULSE_NAMED(CL_INVALID_LINKER_OPTIONS);
    CLPULSE_NAMED(CL_INVALID_DEVICE_PARTITION_COUNT);
    CLPULSE_NAMED(CL_INVALID_PIPE_SIZE);
    CLPULSE_NAMED(CL_INVALID_DEVICE_QUEUE);
    CLPULSE_NAMED(CL_INVALID_SPEC_ID);
    CLPULSE_NAMED(CL_MAX_SIZE_RESTRICTION_EXCEEDED);
    CLPULSE_NAMED(CL_PLATFORM_NOT_FOUND_KHR);
    default:
      return "CL_UNKNOWN_ERROR";
  }
}

#undef CLPULSE_NAMED

std::string_view status_name(cl_int status) noexcept {
  switch (status) {
    case CL_QUEUED:
      return "queued";
    case CL_SUBMITTED:
      return "submitted";
    case CL_RUNNING:
      return "running";
    case CL_COMPLETE:
      return "complete";
    default:
      return error_name(status);
  }
}

std::string_view command_name(cl_command_type type) noexcept {
  switch (type) {
    case CL_COMMAND_NDRANGE_KERNEL:
    case CL_COMMAND_TASK:
      return "kernel";
    case CL_COMMAND_USER:
      return "user_event";
    case CL_COMMAND_NATIVE_KERNEL:
      return "native_kernel";
    case CL_COMMAND_READ_BUFFER:
      return "read_buffer";
    case CL_COMMAND_WRITE_BUFFER:
      return "write_buffer";
    case CL_COMMAND_COPY_BUFFER:
      return "copy_buffer";
    case CL_COMMAND_READ_IMAGE:
      return "read_image";
    case CL_COMMAND_WRITE_IMAGE:
      return "write_image";
    case CL_COMMAND_COPY_IMAGE:
      return "copy_image";
    case CL_COMMAND_COPY_IMAGE_TO_BUFFER:
      return "copy_image_to_buffer";
    case CL_COMMAND_COPY_BUFFER_TO_IMAGE:
      return "copy_buffer_to_image";
    case CL_COMMAND_MAP_BUFFER:
      return "map_buffer";
    case CL_COMMAND_MAP_IMAGE:
      return "map_image";
    case CL_COMMAND_UNMAP_MEM_OBJECT:
      return "unmap_mem_object";
    case CL_COMMAND_MARKER:
      return "marker";
    case CL_COMMAND_ACQUIRE_GL_OBJECTS:
      return "acquire_gl_objects";
    case CL_COMMAND_RELEASE_GL_OBJECTS:
      return "release_gl_objects";
    case CL_COMMAND_READ_BUFFER_RECT:
      return "read_buffer_rect";
    case CL_COMMAND_WRITE_BUFFER_RECT:
      return "write_buffer_rect";
    case CL_COMMAND_COPY_BUFFER_RECT:
      return "copy_buffer_rect";
    case CL_COMMAND_BARRIER:
      return "barrier";
    case CL_COMMAND_MIGRATE_MEM_OBJECTS:
      return "migrate_mem_objects";
    case CL_COMMAND_FILL_BUFFER:
      return "fill_buffer";
    case CL_COMMAND_FILL_IMAGE:
      return "fill_image";
    case CL_COMMAND_SVM_FREE:
      return "svm_free";
    case CL_COMMAND_SVM_MEMCPY:
      return "svm_memcpy";
    case CL_COMMAND_SVM_MEMFILL:
      return "svm_memfill";
    case CL_COMMAND_SVM_MAP:
      return "svm_map";
    case CL_COMMAND_SVM_UNMAP:
      return "svm_unmap";
    case CL_COMMAND_SVM_MIGRATE_MEM:
      return "svm_migrate_mem";
    case kCommandBuffer:
      return "command_buffer";
    default:
      return "extension";
  }
}

}  // namespace clpulse
