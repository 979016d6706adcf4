/* What is CUDA's own: the driver's names, and the primary context. */
#include "resource/cuda_like.h"

static void find_functions(struct vrs_gpu *gpu, struct vrs_library *library)
{
#define SHARED(member, need, cuda, ...) \
    VRS_FIND(library, gpu->member, #cuda, GPU_NEEDED_BY_##need(gpu));
#define NEEDED(name, ...) VRS_FIND(library, gpu->name, #name, true);
#define OPTIONAL(name, ...) VRS_FIND(library, gpu->name, #name, false);
    GPU_FUNCTIONS(SHARED)
    CUDA_FUNCTIONS(NEEDED)
    CUDA_12_FUNCTIONS(OPTIONAL)
}

static const char *claim_error(const struct vrs_gpu *gpu, gpu_result result)
{
    const char *name = NULL;
    gpu->cuGetErrorName.call(result, &name);
    return name;
}

static vrs_status enter(const struct vrs_gpu *gpu, struct vrs_gpu_visit *visit)
{
    vrs_status status = GPU_CALL(gpu, cuCtxGetCurrent, &visit->context);
    visit->has_switched = status == VRS_OK && visit->context != gpu->context;
    return visit->has_switched ? GPU_CALL(gpu, cuCtxSetCurrent, gpu->context) : status;
}

static void leave(const struct vrs_gpu *gpu, const struct vrs_gpu_visit *visit)
{
    gpu->cuCtxSetCurrent.call(visit->context);
}

static vrs_status retain_context(struct vrs_gpu *gpu)
{
    return GPU_CALL(gpu, cuDeviceGet, &gpu->device, gpu->ordinal)
               ?: GPU_CALL(gpu, cuDevicePrimaryCtxRetain, &gpu->context, gpu->device);
}

static void release_context(const struct vrs_gpu *gpu)
{
    if (gpu->context)
        gpu->cuDevicePrimaryCtxRelease_v2.call(gpu->device);
}

static const struct vrs_gpu_runtime cuda = {
    .id = "cuda",
    .title = "CUDA",
    .search = {.title = "the CUDA driver",
               .stem = "libcuda.so",
               .files = (const char *const[]){"libcuda.so.1", NULL},
               .remedy = "Install NVIDIA's driver, or give the container a GPU"},
    .find_functions = find_functions,
    .claim_error = claim_error,
    .enter = enter,
    .leave = leave,
    .open = retain_context,
    .close = release_context,
};

vrs_status vrs_cuda_resource_create(const vrs_runtime_options *options, vrs_resource **out)
{
    return vrs_gpu_create(__func__, &cuda, options, out);
}
