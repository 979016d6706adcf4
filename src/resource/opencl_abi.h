/*
 * What we use of OpenCL. The includer defines the cl_* handles: the library as plain pointers, and
 * a test as Khronos's own.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define OPENCL_ALL_DEVICES 0xFFFFFFFF

/* clang-format off */

/* X(name without CL_, value) */
#define OPENCL_CONSTANTS(X) \
    X(DEVICE_TYPE, 0x1000) \
    X(DEVICE_TYPE_CPU, 1 << 1) \
    X(DEVICE_VERSION, 0x102F) \
    X(DEVICE_PARENT_DEVICE, 0x1042) \
    X(DEVICE_SVM_CAPABILITIES, 0x1053) \
    X(DEVICE_SVM_COARSE_GRAIN_BUFFER, 1 << 0) \
    X(DEVICE_SVM_FINE_GRAIN_BUFFER, 1 << 1) \
    X(CONTEXT_DEVICES, 0x1081) \
    X(QUEUE_CONTEXT, 0x1090) \
    X(QUEUE_DEVICE, 0x1091) \
    X(QUEUE_PROPERTIES, 0x1093) \
    X(QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, 1 << 0) \
    X(MEM_READ_WRITE, 1 << 0) \
    X(MEM_SVM_FINE_GRAIN_BUFFER, 1 << 10)

#define OPENCL_MEMORY_ERRORS(X) \
    X(MEM_OBJECT_ALLOCATION_FAILURE, -4) \
    X(OUT_OF_HOST_MEMORY, -6)

#define OPENCL_OTHER_ERRORS(X) \
    X(OUT_OF_RESOURCES, -5) \
    X(EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, -14) \
    X(INVALID_VALUE, -30) \
    X(INVALID_DEVICE, -33) \
    X(INVALID_CONTEXT, -34) \
    X(INVALID_COMMAND_QUEUE, -36) \
    X(INVALID_EVENT_WAIT_LIST, -57) \
    X(INVALID_EVENT, -58) \
    X(INVALID_OPERATION, -59)

/* X(name, result, parameters) */
#define OPENCL_FUNCTIONS(X) \
    X(clGetPlatformIDs, int32_t, uint32_t, cl_platform_id *, uint32_t *) \
    X(clGetDeviceIDs, int32_t, cl_platform_id, uint64_t, uint32_t, cl_device_id *, uint32_t *) \
    X(clGetDeviceInfo, int32_t, cl_device_id, uint32_t, size_t, void *, size_t *) \
    X(clGetContextInfo, int32_t, cl_context, uint32_t, size_t, void *, size_t *) \
    X(clGetCommandQueueInfo, int32_t, cl_command_queue, uint32_t, size_t, void *, size_t *) \
    X(clRetainCommandQueue, int32_t, cl_command_queue) \
    X(clReleaseCommandQueue, int32_t, cl_command_queue) \
    X(clFlush, int32_t, cl_command_queue) \
    X(clFinish, int32_t, cl_command_queue) \
    X(clSVMAlloc, void *, cl_context, uint64_t, size_t, uint32_t) \
    X(clSVMFree, void, cl_context, void *) \
    X(clEnqueueMarkerWithWaitList, int32_t, \
      cl_command_queue, uint32_t, const cl_event *, cl_event *) \
    X(clEnqueueBarrierWithWaitList, int32_t, \
      cl_command_queue, uint32_t, const cl_event *, cl_event *) \
    X(clWaitForEvents, int32_t, uint32_t, const cl_event *) \
    X(clReleaseEvent, int32_t, cl_event)

#define OPENCL_2_1_FUNCTIONS(X) \
    X(clEnqueueSVMMigrateMem, int32_t, cl_command_queue, uint32_t, const void **, const size_t *, \
      uint64_t, uint32_t, const cl_event *, cl_event *)

/* clang-format on */
