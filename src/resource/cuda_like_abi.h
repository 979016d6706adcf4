/*
 * What we use of the CUDA driver and the HIP runtime, which mirror each other. The includer defines
 * the gpu_* types: the library as plain words, and a test as the vendors' own.
 */
#pragma once

#include <stddef.h>

enum {
    GPU_ERROR_OUT_OF_MEMORY = 2,
    GPU_ERROR_DEINITIALIZED = 4,
    GPU_ERROR_NO_DEVICE = 100,
    GPU_ERROR_INVALID_DEVICE = 101,
    GPU_ERROR_NOT_SUPPORTED = 801,

    GPU_STREAM_LEGACY = 1,
    GPU_STREAM_PER_THREAD = 2,
    GPU_EVENT_DISABLE_TIMING = 2,
    GPU_ATTACH_GLOBAL = 1,
    GPU_HOST_PORTABLE = 1,

    GPU_ALLOCATION_PINNED = 1,
    GPU_LOCATION_DEVICE = 1,
    GPU_POOL_RELEASE_THRESHOLD = 4,
    GPU_POOL_RESERVED_BYTES = 5,
    GPU_POOL_USED_BYTES = 7,
};

struct gpu_pool_properties {
    int allocation_type, handle_types;
    int location_type, location_id;
    void *unused[9];
};

/* clang-format off */

/* X(member, who needs it, CUDA's name, HIP's name, parameters). A driver keeps every version of a
 * function, so cuMemPrefetchAsync has these parameters in CUDA 13 too. */
#define GPU_FUNCTIONS(X) \
    X(init, ALL, cuInit, hipInit, unsigned) \
    X(count_devices, ALL, cuDeviceGetCount, hipGetDeviceCount, int *) \
    X(synchronize_device, ALL, cuCtxSynchronize, hipDeviceSynchronize, void) \
    X(synchronize_stream, ALL, cuStreamSynchronize, hipStreamSynchronize, gpu_stream) \
    X(create_event, ALL, cuEventCreate, hipEventCreateWithFlags, gpu_event *, unsigned) \
    X(record_event, ALL, cuEventRecord, hipEventRecord, gpu_event, gpu_stream) \
    X(wait_for_event, ALL, cuStreamWaitEvent, hipStreamWaitEvent, gpu_stream, gpu_event, unsigned) \
    X(synchronize_event, ALL, cuEventSynchronize, hipEventSynchronize, gpu_event) \
    X(destroy_event, ALL, cuEventDestroy_v2, hipEventDestroy, gpu_event) \
    X(allocate, ALL, cuMemAlloc_v2, hipMalloc, gpu_address *, size_t) \
    X(free, ALL, cuMemFree_v2, hipFree, gpu_address) \
    X(allocate_pinned, ALL, cuMemHostAlloc, hipHostMalloc, void **, size_t, unsigned) \
    X(free_pinned, ALL, cuMemFreeHost, hipHostFree, void *) \
    X(allocate_managed, MANAGED, cuMemAllocManaged, hipMallocManaged, \
      gpu_address *, size_t, unsigned) \
    X(prefetch, MANAGED, cuMemPrefetchAsync, hipMemPrefetchAsync, \
      gpu_const_address, size_t, int, gpu_stream) \
    X(create_pool, ASYNC, cuMemPoolCreate, hipMemPoolCreate, \
      gpu_pool *, const gpu_pool_properties *) \
    X(destroy_pool, ASYNC, cuMemPoolDestroy, hipMemPoolDestroy, gpu_pool) \
    X(trim_pool, ASYNC, cuMemPoolTrimTo, hipMemPoolTrimTo, gpu_pool, size_t) \
    X(get_attribute, ASYNC, cuMemPoolGetAttribute, hipMemPoolGetAttribute, \
      gpu_pool, gpu_attribute, void *) \
    X(set_attribute, ASYNC, cuMemPoolSetAttribute, hipMemPoolSetAttribute, \
      gpu_pool, gpu_attribute, void *) \
    X(allocate_async, ASYNC, cuMemAllocFromPoolAsync, hipMallocFromPoolAsync, \
      gpu_address *, size_t, gpu_pool, gpu_stream) \
    X(free_async, ASYNC, cuMemFreeAsync, hipFreeAsync, gpu_address, gpu_stream)

/* X(name, result, parameters) */
#define CUDA_FUNCTIONS(X) \
    X(cuGetErrorName, gpu_result, gpu_result, const char **) \
    X(cuDeviceGet, gpu_result, int *, int) \
    X(cuDevicePrimaryCtxRetain, gpu_result, gpu_context *, int) \
    X(cuDevicePrimaryCtxRelease_v2, gpu_result, int) \
    X(cuCtxGetCurrent, gpu_result, gpu_context *) \
    X(cuCtxSetCurrent, gpu_result, gpu_context)

#define CUDA_12_FUNCTIONS(X) \
    X(cuStreamGetId, gpu_result, gpu_stream, unsigned long long *)

#define HIP_FUNCTIONS(X) \
    X(hipGetErrorName, const char *, gpu_result) \
    X(hipGetLastError, gpu_result, void) \
    X(hipGetDevice, gpu_result, int *) \
    X(hipSetDevice, gpu_result, int)

/* clang-format on */
