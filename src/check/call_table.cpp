#include "check/calls.hpp"

namespace clpulse::check {
namespace {

cl_icd_dispatch unwrapped{};

template <ConstantText Name, auto Slot, typename Result, typename... Args>
void wrap_slot(Result(CL_API_CALL*& slot)(Args...)) {
  if (slot == nullptr) return;
  slot = [](Args... args) -> Result { return checked_call(Name.text, unwrapped.*Slot, args...); };
}

}  // namespace

// Left out: the look-up of extensions, and calls for Windows and for old device fission.
void wrap_calls(cl_icd_dispatch& table) {
  unwrapped = table;
#define CLPULSE_WRAP(name) wrap_slot<#name, &cl_icd_dispatch::name>(table.name)
  CLPULSE_WRAP(clGetPlatformIDs);
  CLPULSE_WRAP(clGetPlatformInfo);
  CLPULSE_WRAP(clGetDeviceIDs);
  CLPULSE_WRAP(clGetDeviceInfo);
  CLPULSE_WRAP(clCreateContext);
  CLPULSE_WRAP(clCreateContextFromType);
  CLPULSE_WRAP(clRetainContext);
  CLPULSE_WRAP(clReleaseContext);
  CLPULSE_WRAP(clGetContextInfo);
  CLPULSE_WRAP(clCreateCommandQueue);
  CLPULSE_WRAP(clRetainCommandQueue);
  CLPULSE_WRAP(clReleaseCommandQueue);
  CLPULSE_WRAP(clGetCommandQueueInfo);
  CLPULSE_WRAP(clSetCommandQueueProperty);
  CLPULSE_WRAP(clCreateBuffer);
  CLPULSE_WRAP(clCreateImage2D);
  CLPULSE_WRAP(clCreateImage3D);
  CLPULSE_WRAP(clRetainMemObject);
  CLPULSE_WRAP(clReleaseMemObject);
  CLPULSE_WRAP(clGetSupportedImageFormats);
  CLPULSE_WRAP(clGetMemObjectInfo);
  CLPULSE_WRAP(clGetImageInfo);
  CLPULSE_WRAP(clCreateSampler);
  CLPULSE_WRAP(clRetainSampler);
  CLPULSE_WRAP(clReleaseSampler);
  CLPULSE_WRAP(clGetSamplerInfo);
  CLPULSE_WRAP(clCreateProgramWithSource);
  CLPULSE_WRAP(clCreateProgramWithBinary);
  CLPULSE_WRAP(clRetainProgram);
  CLPULSE_WRAP(clReleaseProgram);
  CLPULSE_WRAP(clBuildProgram);
  CLPULSE_WRAP(clGetProgramInfo);
  CLPULSE_WRAP(clGetProgramBuildInfo);
  CLPULSE_WRAP(clCreateKernel);
  CLPULSE_WRAP(clCreateKernelsInProgram);
  CLPULSE_WRAP(clRetainKernel);
  CLPULSE_WRAP(clReleaseKernel);
  CLPULSE_WRAP(clSetKernelArg);
  CLPULSE_WRAP(clGetKernelInfo);
  CLPULSE_WRAP(clGetKernelWorkGroupInfo);
  CLPULSE_WRAP(clWaitForEvents);
  CLPULSE_WRAP(clGetEventInfo);
  CLPULSE_WRAP(clRetainEvent);
  CLPULSE_WRAP(clReleaseEvent);
  CLPULSE_WRAP(clGetEventProfilingInfo);
  CLPULSE_WRAP(clFlush);
  CLPULSE_WRAP(clFinish);
  CLPULSE_WRAP(clEnqueueReadBuffer);
  CLPULSE_WRAP(clEnqueueWriteBuffer);
  CLPULSE_WRAP(clEnqueueCopyBuffer);
  CLPULSE_WRAP(clEnqueueReadImage);
  CLPULSE_WRAP(clEnqueueWriteImage);
  CLPULSE_WRAP(clEnqueueCopyImage);
  CLPULSE_WRAP(clEnqueueCopyImageToBuffer);
  CLPULSE_WRAP(clEnqueueCopyBufferToImage);
  CLPULSE_WRAP(clEnqueueMapBuffer);
  CLPULSE_WRAP(clEnqueueMapImage);
  CLPULSE_WRAP(clEnqueueUnmapMemObject);
  CLPULSE_WRAP(clEnqueueNDRangeKernel);
  CLPULSE_WRAP(clEnqueueTask);
  CLPULSE_WRAP(clEnqueueNativeKernel);
  CLPULSE_WRAP(clEnqueueMarker);
  CLPULSE_WRAP(clEnqueueWaitForEvents);
  CLPULSE_WRAP(clEnqueueBarrier);
  CLPULSE_WRAP(clCreateFromGLBuffer);
  CLPULSE_WRAP(clCreateFromGLTexture2D);
  CLPULSE_WRAP(clCreateFromGLTexture3D);
  CLPULSE_WRAP(clCreateFromGLRenderbuffer);
  CLPULSE_WRAP(clGetGLObjectInfo);
  CLPULSE_WRAP(clGetGLTextureInfo);
  CLPULSE_WRAP(clEnqueueAcquireGLObjects);
  CLPULSE_WRAP(clEnqueueReleaseGLObjects);
  CLPULSE_WRAP(clSetEventCallback);
  CLPULSE_WRAP(clCreateSubBuffer);
  CLPULSE_WRAP(clSetMemObjectDestructorCallback);
  CLPULSE_WRAP(clCreateUserEvent);
  CLPULSE_WRAP(clSetUserEventStatus);
  CLPULSE_WRAP(clEnqueueReadBufferRect);
  CLPULSE_WRAP(clEnqueueWriteBufferRect);
  CLPULSE_WRAP(clEnqueueCopyBufferRect);
  CLPULSE_WRAP(clCreateEventFromGLsyncKHR);
  CLPULSE_WRAP(clCreateSubDevices);
  CLPULSE_WRAP(clRetainDevice);
  CLPULSE_WRAP(clReleaseDevice);
  CLPULSE_WRAP(clCreateImage);
  CLPULSE_WRAP(clCreateProgramWithBuiltInKernels);
  CLPULSE_WRAP(clCompileProgram);
  CLPULSE_WRAP(clLinkProgram);
  CLPULSE_WRAP(clUnloadPlatformCompiler);
  CLPULSE_WRAP(clGetKernelArgInfo);
  CLPULSE_WRAP(clEnqueueFillBuffer);
  CLPULSE_WRAP(clEnqueueFillImage);
  CLPULSE_WRAP(clEnqueueMigrateMemObjects);
  CLPULSE_WRAP(clEnqueueMarkerWithWaitList);
  CLPULSE_WRAP(clEnqueueBarrierWithWaitList);
  CLPULSE_WRAP(clCreateFromGLTexture);
  CLPULSE_WRAP(clCreateFromEGLImageKHR);
  CLPULSE_WRAP(clEnqueueAcquireEGLObjectsKHR);
  CLPULSE_WRAP(clEnqueueReleaseEGLObjectsKHR);
  CLPULSE_WRAP(clCreateEventFromEGLSyncKHR);
  CLPULSE_WRAP(clCreateCommandQueueWithProperties);
  CLPULSE_WRAP(clCreatePipe);
  CLPULSE_WRAP(clGetPipeInfo);
  CLPULSE_WRAP(clSVMAlloc);
  CLPULSE_WRAP(clSVMFree);
  CLPULSE_WRAP(clEnqueueSVMFree);
  CLPULSE_WRAP(clEnqueueSVMMemcpy);
  CLPULSE_WRAP(clEnqueueSVMMemFill);
  CLPULSE_WRAP(clEnqueueSVMMap);
  CLPULSE_WRAP(clEnqueueSVMUnmap);
  CLPULSE_WRAP(clCreateSamplerWithProperties);
  CLPULSE_WRAP(clSetKernelArgSVMPointer);
  CLPULSE_WRAP(clSetKernelExecInfo);
  CLPULSE_WRAP(clGetKernelSubGroupInfoKHR);
  CLPULSE_WRAP(clCloneKernel);
  CLPULSE_WRAP(clCreateProgramWithIL);
  CLPULSE_WRAP(clEnqueueSVMMigrateMem);
  CLPULSE_WRAP(clGetDeviceAndHostTimer);
  CLPULSE_WRAP(clGetHostTimer);
  CLPULSE_WRAP(clGetKernelSubGroupInfo);
  CLPULSE_WRAP(clSetDefaultDeviceCommandQueue);
  CLPULSE_WRAP(clSetProgramReleaseCallback);
  CLPULSE_WRAP(clSetProgramSpecializationConstant);
  CLPULSE_WRAP(clCreateBufferWithProperties);
  CLPULSE_WRAP(clCreateImageWithProperties);
  CLPULSE_WRAP(clSetContextDestructorCallback);
#undef CLPULSE_WRAP
}

}  // namespace clpulse::check
