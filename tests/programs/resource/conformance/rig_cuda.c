/*
 * CUDA. The driver is not linked, so that one program serves every double and a real GPU. Between
 * calls a thread has no current context.
 */
#include "rig.h"
#include "spinning.h"

#include <cuda.h>
#include <dlfcn.h>

#define TEXT(name) #name
#define CU(name, ...) MUST(((__typeof__(&(name)))dlsym(driver, TEXT(name)))(__VA_ARGS__))
#define ON_DEVICE(...) (CU(cuCtxSetCurrent, tested), CU(__VA_ARGS__), CU(cuCtxSetCurrent, NULL))

enum {
    STALL_GRID_WIDTH = 1000, /* the double runs a kernel for as many microseconds */
    STALL_NS = 2000000,
};

static void *driver;
static CUcontext tested, contexts[2];
static CUfunction spin;

static int count_devices(void)
{
    int count;
    CU(cuDeviceGetCount, &count);
    return count;
}

static int get_current(void)
{
    CUcontext context;
    CU(cuCtxGetCurrent, &context);
    return !context ? -1 : context == contexts[0] ? 0 : context == contexts[1] ? 1 : -2;
}

static void set_current(int device)
{
    if (device >= 0 && !contexts[device])
        CU(cuDevicePrimaryCtxRetain, &contexts[device], device);
    CU(cuCtxSetCurrent, device >= 0 ? contexts[device] : NULL);
}

const struct rig rig = {"cuda",        gpu_bottoms, CU_STREAM_PER_THREAD,
                        count_devices, get_current, set_current};

vrs_status rig_create(int kind, int device, vrs_resource **out)
{
    vrs_runtime_options options = {sizeof options, (vrs_memory_kind)kind, device};
    return vrs_cuda_resource_create(&options, out);
}

unsigned char *rig_open(int device)
{
    void *results;
    CUmodule module;
    driver = dlopen("libcuda.so.1", RTLD_LAZY);
    CU(cuDevicePrimaryCtxRetain, &tested, device);
    ON_DEVICE(cuModuleLoadData, &module, ptx);
    ON_DEVICE(cuModuleGetFunction, &spin, module, "brief");
    ON_DEVICE(cuMemAllocHost, &results, RESULT_BYTES);
    return results;
}

vrs_stream rig_new_stream(void)
{
    CUstream stream;
    ON_DEVICE(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
    return stream;
}

/* Before CUDA 12 nothing tells a stream from an earlier one with its handle, so a program waits. */
void rig_destroy_stream(vrs_stream stream)
{
    if (!dlsym(driver, "cuStreamGetId"))
        rig_finish(stream);
    ON_DEVICE(cuStreamDestroy, stream);
}

void rig_finish(vrs_stream stream)
{
    ON_DEVICE(cuStreamSynchronize, stream);
}

void rig_stall(vrs_stream stream)
{
    void *arguments[] = {&(uint64_t){STALL_NS}};
    ON_DEVICE(cuLaunchKernel, spin, STALL_GRID_WIDTH, 1, 1, 1, 1, 1, 0, stream, arguments, NULL);
}

void rig_fill(vrs_stream stream, void *block, size_t bytes, unsigned char value)
{
    ON_DEVICE(cuMemsetD8Async, (CUdeviceptr)block, value, bytes, stream);
}

void rig_read(vrs_stream stream, const void *block, size_t bytes, unsigned char *result)
{
    ON_DEVICE(cuMemcpyDtoHAsync, result, (CUdeviceptr)block, bytes, stream);
}
