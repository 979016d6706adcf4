/* HIP's real interface, with what its C headers leave out and what only the double has. */
#pragma once

#include <hip/hip_runtime_api.h>
#include <stdint.h>

#if HIP_VERSION_MAJOR < 6
typedef unsigned hipDriverProcAddressQueryResult;
hipError_t hipGetProcAddress(const char *name, void **out, int version, uint64_t flags,
                             hipDriverProcAddressQueryResult *status);
#endif

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): hipcc calls these */
void **__hipRegisterFatBinary(const void *image);
void __hipUnregisterFatBinary(void **binary);
void __hipRegisterFunction(void **binary, const void *stub, char *device_function, const char *name,
                           unsigned thread_limit, void *thread, void *block, dim3 *block_size,
                           dim3 *grid_size, int *warp_size);
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

/* It is declared for C++ alone. Its grid counts threads, not blocks. */
hipError_t ext_module_launch(
    hipFunction_t function, uint32_t threads_x, uint32_t threads_y, uint32_t threads_z,
    uint32_t block_x, uint32_t block_y, uint32_t block_z, size_t shared_bytes, hipStream_t stream,
    void **arguments, void **extra, hipEvent_t start, hipEvent_t stop,
    uint32_t
        flags) __asm__("_Z24hipExtModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_t"
                       "PPvS4_P11ihipEvent_tS6_j");

/* In the double of libroctx64. */
int roctxRangePushA(const char *name);
int roctxRangePop(void);
uint64_t roctxRangeStartA(const char *name);
void roctxRangeStop(uint64_t range);

/* Holds a stream up until something waits for it. The work behind then runs with no gaps. */
hipError_t double_hip_stall(hipStream_t stream);

/* hipStreamLegacy, which older headers do not name. */
#define LEGACY_STREAM ((hipStream_t)1)
