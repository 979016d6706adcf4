/* What is HIP's own: the runtime's names, the current device, and the thread's last error. */
#include "resource/cuda_like.h"

static void find_functions(struct vrs_gpu *gpu, struct vrs_library *library)
{
#define SHARED(member, need, cuda, hip, ...) \
    VRS_FIND(library, gpu->member, #hip, GPU_NEEDED_BY_##need(gpu));
#define NEEDED(name, ...) VRS_FIND(library, gpu->name, #name, true);
    GPU_FUNCTIONS(SHARED)
    HIP_FUNCTIONS(NEEDED)
}

/* Left as the thread's last error, it would be blamed on the program's next kernel. */
static const char *claim_error(const struct vrs_gpu *gpu, gpu_result result)
{
    gpu->hipGetLastError.call();
    return gpu->hipGetErrorName.call(result);
}

static vrs_status enter(const struct vrs_gpu *gpu, struct vrs_gpu_visit *visit)
{
    vrs_status status = GPU_CALL(gpu, hipGetDevice, &visit->device);
    visit->has_switched = status == VRS_OK && visit->device != gpu->device;
    return visit->has_switched ? GPU_CALL(gpu, hipSetDevice, gpu->device) : status;
}

static void leave(const struct vrs_gpu *gpu, const struct vrs_gpu_visit *visit)
{
    gpu->hipSetDevice.call(visit->device);
}

static const struct vrs_gpu_runtime hip = {
    .id = "hip",
    .title = "HIP",
    .search = {.title = "the HIP runtime",
               .stem = "libamdhip64",
               .files = (const char *const[]){"libamdhip64.so.7", "libamdhip64.so.6",
                                              "libamdhip64.so.5", "libamdhip64.so", NULL},
               .root_variable = "ROCM_PATH",
               .usual_root = "/opt/rocm",
               .remedy = "Install ROCm, or set ROCM_PATH to its folder"},
    .find_functions = find_functions,
    .claim_error = claim_error,
    .enter = enter,
    .leave = leave,
};

vrs_status vrs_hip_resource_create(const vrs_runtime_options *options, vrs_resource **out)
{
    return vrs_gpu_create(__func__, &hip, options, out);
}
