/* Compiles only if what libvramscope declares for itself agrees with a vendor's real headers. */
#include "resource/cuda_like_abi.h"
#include "resource/opencl_abi.h"

/* A special stream is a cast pointer, which clang takes for a constant only in this form. */
#define FOLDED(value) (__builtin_constant_p((int64_t)(value)) ? (int64_t)(value) : -1)
#define SAME(ours, theirs) _Static_assert((int64_t)(ours) == FOLDED(theirs), #theirs);
#define HAS_TYPE(name, result, ...) \
    _Static_assert(__builtin_types_compatible_p(__typeof__(name), result(__VA_ARGS__)), #name);

#if defined(CHECK_OPENCL)
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>

#define CONSTANT(name, value) SAME(value, CL_##name)
OPENCL_CONSTANTS(CONSTANT)
OPENCL_MEMORY_ERRORS(CONSTANT)
OPENCL_OTHER_ERRORS(CONSTANT)
SAME(OPENCL_ALL_DEVICES, CL_DEVICE_TYPE_ALL)
OPENCL_FUNCTIONS(HAS_TYPE)
OPENCL_2_1_FUNCTIONS(HAS_TYPE)
#else

#if defined(CHECK_CUDA)
#define __CUDA_API_VERSION_INTERNAL /* every version of a function, under its symbol's name */
#include <cuda.h>
#define THEIRS(cuda, hip) cuda
#else
#include <hip/hip_runtime_api.h>
#define THEIRS(cuda, hip) hip
#endif

typedef THEIRS(CUresult, hipError_t) gpu_result;
typedef THEIRS(CUmemPool_attribute, hipMemPoolAttr) gpu_attribute;
typedef THEIRS(CUdeviceptr, void *) gpu_address;
typedef THEIRS(CUdeviceptr, const void *) gpu_const_address;
typedef THEIRS(CUcontext, hipCtx_t) gpu_context;
typedef THEIRS(CUstream, hipStream_t) gpu_stream;
typedef THEIRS(CUevent, hipEvent_t) gpu_event;
typedef THEIRS(CUmemoryPool, hipMemPool_t) gpu_pool;
typedef THEIRS(CUmemPoolProps, hipMemPoolProps) gpu_pool_properties;

#define SHARED(member, need, cuda, hip, ...) HAS_TYPE(THEIRS(cuda, hip), gpu_result, __VA_ARGS__)
GPU_FUNCTIONS(SHARED)
THEIRS(CUDA_FUNCTIONS, HIP_FUNCTIONS)
(HAS_TYPE)

    SAME(sizeof(int), sizeof(gpu_result)) SAME(sizeof(int), sizeof(gpu_attribute))
        SAME(sizeof(void *), sizeof(gpu_address)) SAME(sizeof(struct gpu_pool_properties),
                                                       sizeof(gpu_pool_properties))
#define SAME_PLACE(ours, theirs) \
    SAME(offsetof(struct gpu_pool_properties, ours), offsetof(gpu_pool_properties, theirs))
            SAME_PLACE(allocation_type, allocType) SAME_PLACE(handle_types, handleTypes)
                SAME_PLACE(location_type, location.type) SAME_PLACE(location_id, location.id)

#define CONSTANT(ours, cuda, hip) SAME(GPU_##ours, THEIRS(cuda, hip))
                    CONSTANT(ERROR_OUT_OF_MEMORY, CUDA_ERROR_OUT_OF_MEMORY, hipErrorOutOfMemory)
                        CONSTANT(ERROR_DEINITIALIZED, CUDA_ERROR_DEINITIALIZED,
                                 hipErrorDeinitialized) CONSTANT(ERROR_NO_DEVICE,
                                                                 CUDA_ERROR_NO_DEVICE,
                                                                 hipErrorNoDevice)
                            CONSTANT(ERROR_INVALID_DEVICE, CUDA_ERROR_INVALID_DEVICE,
                                     hipErrorInvalidDevice) CONSTANT(ERROR_NOT_SUPPORTED,
                                                                     CUDA_ERROR_NOT_SUPPORTED,
                                                                     hipErrorNotSupported)
                                CONSTANT(STREAM_PER_THREAD, CU_STREAM_PER_THREAD,
                                         hipStreamPerThread) CONSTANT(EVENT_DISABLE_TIMING,
                                                                      CU_EVENT_DISABLE_TIMING,
                                                                      hipEventDisableTiming)
                                    CONSTANT(ATTACH_GLOBAL, CU_MEM_ATTACH_GLOBAL,
                                             hipMemAttachGlobal) CONSTANT(HOST_PORTABLE,
                                                                          CU_MEMHOSTALLOC_PORTABLE,
                                                                          hipHostMallocPortable)
                                        CONSTANT(ALLOCATION_PINNED, CU_MEM_ALLOCATION_TYPE_PINNED,
                                                 hipMemAllocationTypePinned)
                                            CONSTANT(LOCATION_DEVICE, CU_MEM_LOCATION_TYPE_DEVICE,
                                                     hipMemLocationTypeDevice)
                                                CONSTANT(POOL_RELEASE_THRESHOLD,
                                                         CU_MEMPOOL_ATTR_RELEASE_THRESHOLD,
                                                         hipMemPoolAttrReleaseThreshold)
                                                    CONSTANT(POOL_RESERVED_BYTES,
                                                             CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT,
                                                             hipMemPoolAttrReservedMemCurrent)
                                                        CONSTANT(POOL_USED_BYTES,
                                                                 CU_MEMPOOL_ATTR_USED_MEM_CURRENT,
                                                                 hipMemPoolAttrUsedMemCurrent)

#if defined(CHECK_CUDA)
                                                            SAME(GPU_STREAM_LEGACY,
                                                                 CU_STREAM_LEGACY)
#if CUDA_VERSION >= 12000
                                                                CUDA_12_FUNCTIONS(HAS_TYPE)
#endif
#endif
#endif
