/* Kernels, from hipcc's registrations and from modules. They take time and do nothing else. */
#include "double.h"

struct ihipModuleSymbol_t {
    const void *stub;
    hipModule_t module;
    struct ihipModuleSymbol_t *next;
};

static hipFunction_t functions;
static _Thread_local struct configuration {
    dim3 grid, block;
    size_t shared_bytes;
    hipStream_t stream;
} pushed;

static hipFunction_t find(const void *stub, hipModule_t module)
{
    hipFunction_t function = functions;
    while (function && (function->stub != stub || function->module != module))
        function = function->next;
    return function;
}

/* The handle of an unloaded function is used again, as the heap's addresses are. */
static hipError_t add(const void *stub, hipModule_t module, hipFunction_t *out)
{
    *out = find(NULL, NULL);
    if (!*out) {
        *out = new_zeroed(sizeof **out);
        (*out)->next = functions;
        functions = *out;
    }
    (*out)->stub = stub;
    (*out)->module = module;
    return hipSuccess;
}

static hipError_t unload(hipModule_t module)
{
    for (hipFunction_t function; (function = find(NULL, module));)
        function->module = NULL;
    free(module);
    return hipSuccess;
}

static hipError_t launch(hipFunction_t function, uint32_t blocks, dim3 block, hipStream_t stream)
{
    if (!function)
        return hipErrorInvalidDeviceFunction;
    if (!blocks || block.x * block.y * block.z > 1024)
        return hipErrorInvalidConfiguration;
    return submit(stream, (struct work){.duration_ns = blocks * UINT64_C(1000)});
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): hipcc calls these */
void **__hipRegisterFatBinary(const void *image)
{
    return (void **)image;
}

void __hipUnregisterFatBinary(void **binary)
{
}

/* It runs before main, and does not start the runtime. */
void __hipRegisterFunction(void **binary, const void *stub, char *device_function, const char *name,
                           unsigned thread_limit, void *thread, void *block, dim3 *block_size,
                           dim3 *grid_size, int *warp_size)
{
    hipFunction_t function;
    add(stub, NULL, &function);
}

hipError_t __hipPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes,
                                      hipStream_t stream)
{
    pushed = (struct configuration){grid, block, shared_bytes, stream};
    return CALL(hipSuccess);
}

hipError_t __hipPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared_bytes,
                                     hipStream_t *stream)
{
    *grid = pushed.grid;
    *block = pushed.block;
    *shared_bytes = pushed.shared_bytes;
    *stream = pushed.stream;
    return CALL(hipSuccess);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

hipError_t hipModuleLoadData(hipModule_t *out, const void *image)
{
    *out = new_zeroed(1);
    return CALL(hipSuccess);
}

hipError_t hipModuleUnload(hipModule_t module)
{
    return CALL(module ? unload(module) : hipErrorInvalidHandle);
}

/* A module has a kernel of every name. */
hipError_t hipModuleGetFunction(hipFunction_t *out, hipModule_t module, const char *name)
{
    return CALL(module && name ? add(NULL, module, out) : hipErrorInvalidValue);
}

hipError_t hipLaunchKernel(const void *stub, dim3 grid, dim3 block, void **arguments,
                           size_t shared_bytes, hipStream_t stream)
{
    return CALL(launch(stub ? find(stub, NULL) : NULL, grid.x, block, stream));
}

hipError_t hipLaunchKernel_spt(const void *stub, dim3 grid, dim3 block, void **arguments,
                               size_t shared_bytes, hipStream_t stream)
{
    return hipLaunchKernel(stub, grid, block, arguments, shared_bytes, PER_THREAD(stream));
}

hipError_t hipLaunchCooperativeKernel(const void *stub, dim3 grid, dim3 block, void **arguments,
                                      unsigned shared_bytes, hipStream_t stream)
{
    return hipLaunchKernel(stub, grid, block, arguments, shared_bytes, stream);
}

hipError_t hipModuleLaunchKernel(hipFunction_t function, unsigned grid_x, unsigned grid_y,
                                 unsigned grid_z, unsigned block_x, unsigned block_y,
                                 unsigned block_z, unsigned shared_bytes, hipStream_t stream,
                                 void **arguments, void **extra)
{
    return CALL(launch(function, grid_x, (dim3){block_x, block_y, block_z}, stream));
}

hipError_t ext_module_launch(hipFunction_t function, uint32_t threads_x, uint32_t threads_y,
                             uint32_t threads_z, uint32_t block_x, uint32_t block_y,
                             uint32_t block_z, size_t shared_bytes, hipStream_t stream,
                             void **arguments, void **extra, hipEvent_t start, hipEvent_t stop,
                             uint32_t flags)
{
    return CALL(launch(function, threads_x / block_x, (dim3){block_x, block_y, block_z}, stream));
}
