/* Our own calls to HIP. They are not recorded. */
#pragma once

#include "common.h"

/* X(name, parameters) */
#define OWN_CALLS(X)                                \
    X(hipPeekAtLastError, void)                     \
    X(hipGetLastError, void)                        \
    X(hipRuntimeGetVersion, int *)                  \
    X(hipGetDeviceCount, int *)                     \
    X(hipGetDevice, int *)                          \
    X(hipSetDevice, int)                            \
    X(hipDeviceGetName, char *, int, int)           \
    X(hipDeviceGetPCIBusId, char *, int, int)       \
    X(hipDeviceGetUuid, void *, int)                \
    X(hipDeviceTotalMem, size_t *, int)             \
    X(hipMemGetInfo, size_t *, size_t *)            \
    X(hipDeviceGetMemPool, void **, int)            \
    X(hipMemPoolGetAttribute, void *, int, void *)  \
    X(hipStreamIsCapturing, void *, int *)          \
    X(hipThreadExchangeStreamCaptureMode, int *)    \
    X(hipEventCreate, void **)                      \
    X(hipEventRecord, void *, void *)               \
    X(hipEventElapsedTime, float *, void *, void *) \
    X(hipEventDestroy, void *)

#define OWN_MEMBER(name, ...) hip_result (*_Atomic name)(__VA_ARGS__);
extern struct own_calls {
    OWN_CALLS(OWN_MEMBER)
    atomic_bool is_bound;
} own;

/* Once the runtime has been found. */
void bind_own_calls(void);

/* On our own thread, whose last error is nobody's concern. */
#define ASK(name, ...) (own.name ? own.name(__VA_ARGS__) : HIP_NOT_SUPPORTED)

/* On any thread: whether it succeeded. If not, it leaves no error where there was none. */
#define TRY(name, ...)                                    \
    ({                                                    \
        hip_result earlier_ = ASK(hipPeekAtLastError);    \
        bool is_done_ = ASK(name, __VA_ARGS__) == HIP_OK; \
        if (!is_done_ && earlier_ == HIP_OK)              \
            ASK(hipGetLastError);                         \
        is_done_;                                         \
    })

/* The stream to name in our calls. Some of HIP's functions take hipStreamLegacy for a pointer. */
static inline void *plain_stream(void *stream)
{
    return stream == HIP_LEGACY_STREAM ? NULL : stream;
}

/* -1 when there is none. */
int current_device(void);

/* ROCm 6 changed some structs and constants. */
bool is_rocm_5(void);
