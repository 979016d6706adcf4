/* Device, async, managed and pinned memory, in CUDA and HIP. */
#include "resource/cuda_like.h"

#include "resource/log.h"

/* Runtimes round sizes up with no check, or call such a size invalid. */
#define IMPOSSIBLE_BYTES ((size_t)1 << 52)

static vrs_status status_of(gpu_result result)
{
    switch (result) {
    case GPU_ERROR_OUT_OF_MEMORY:
        return VRS_ERROR_OUT_OF_MEMORY;
    case GPU_ERROR_NOT_SUPPORTED:
        return VRS_ERROR_UNSUPPORTED;
    default:
        return VRS_ERROR_RUNTIME;
    }
}

static const char *claim_error(const struct vrs_gpu *gpu, gpu_result result)
{
    return gpu->runtime->claim_error(gpu, result) ?: "an unknown error";
}

vrs_status vrs_gpu_check(const struct vrs_gpu *gpu, const char *function, gpu_result result)
{
    return likely(!result)
               ? VRS_OK
               : vrs_fail(status_of(result), "%s gave %s (%d) on %s device %d", function,
                          claim_error(gpu, result), result, gpu->runtime->title, gpu->ordinal);
}

static vrs_status call_allocator(const struct vrs_gpu *gpu, size_t bytes, vrs_stream stream,
                                 void **out)
{
    if (bytes >= IMPOSSIBLE_BYTES)
        return vrs_fail(VRS_ERROR_OUT_OF_MEMORY, "no machine has so much");
    GPU_VISIT(gpu);
    if (visit.status != VRS_OK)
        return visit.status;
    switch (gpu->kind) {
    case VRS_MEMORY_ASYNC:
        return GPU_CALL(gpu, allocate_async, out, bytes, gpu->pool, stream);
    case VRS_MEMORY_MANAGED:
        return GPU_CALL(gpu, allocate_managed, out, bytes, GPU_ATTACH_GLOBAL);
    case VRS_MEMORY_PINNED:
        return GPU_CALL(gpu, allocate_pinned, out, bytes, GPU_HOST_PORTABLE);
    default:
        return GPU_CALL(gpu, allocate, out, bytes);
    }
}

static vrs_status allocate(void *state, size_t bytes, vrs_stream stream, void **out)
{
    void *ptr = NULL;
    vrs_status status = bytes ? call_allocator(state, bytes, stream, &ptr) : VRS_OK;
    if (status != VRS_OK)
        return vrs_fail(status, "cannot allocate %zu bytes: %s", bytes, vrs_last_error());
    *out = ptr;
    return VRS_OK;
}

/* A plain free usually waits for the device, but CUDA does not promise it. */
static vrs_status call_free(const struct vrs_gpu *gpu, void *ptr, vrs_stream stream)
{
    GPU_VISIT(gpu);
    if (visit.status != VRS_OK)
        return visit.status;
    if (gpu->kind == VRS_MEMORY_ASYNC)
        return GPU_CALL(gpu, free_async, ptr, stream);
    return GPU_CALL(gpu, synchronize_stream, stream)
               ?: gpu->kind == VRS_MEMORY_PINNED ? GPU_CALL(gpu, free_pinned, ptr)
                                                 : GPU_CALL(gpu, free, ptr);
}

/* A destructor may run after the runtime's own, and the memory has then gone with it. */
static bool has_shut_down(const struct vrs_gpu *gpu)
{
    int count;
    return gpu->count_devices.call(&count) == GPU_ERROR_DEINITIALIZED;
}

static void deallocate(void *state, void *ptr, size_t bytes, vrs_stream stream)
{
    if (call_free(state, ptr, stream) != VRS_OK && !has_shut_down(state))
        vrs_log(VRS_LOG_ERROR, "cannot free %p of %zu bytes: %s", ptr, bytes, vrs_last_error());
}

/* The device is known to exist, so "invalid" means that it cannot prefetch, as under WSL. */
static vrs_status prefetch(void *state, void *ptr, size_t bytes, vrs_stream stream)
{
    const struct vrs_gpu *gpu = state;
    GPU_VISIT(gpu);
    if (visit.status != VRS_OK)
        return visit.status;
    gpu_result result = gpu->prefetch.call(ptr, bytes, gpu->device, stream);
    if (result != GPU_ERROR_INVALID_DEVICE)
        return vrs_gpu_check(gpu, gpu->prefetch.name, result);
    claim_error(gpu, result);
    return VRS_OK;
}

static vrs_status get_usage(void *state, vrs_resource_usage *out)
{
    const struct vrs_gpu *gpu = state;
    uint64_t used_bytes = 0, reserved_bytes = 0;
    GPU_VISIT(gpu);
    vrs_status status =
        visit.status
            ?: GPU_CALL(gpu, get_attribute, gpu->pool, GPU_POOL_USED_BYTES, &used_bytes)
            ?: GPU_CALL(gpu, get_attribute, gpu->pool, GPU_POOL_RESERVED_BYTES, &reserved_bytes);
    out->active_bytes = used_bytes;
    out->cached_bytes = vrs_excess(reserved_bytes, used_bytes);
    return status;
}

/* The runtime gives back only what the host has seen to be free. */
static vrs_status trim(void *state, size_t keep_bytes)
{
    const struct vrs_gpu *gpu = state;
    vrs_resource_usage usage = {sizeof usage};
    GPU_VISIT(gpu);
    return visit.status
               ?: GPU_CALL(gpu, synchronize_device)
               ?: get_usage(state, &usage)
               ?: GPU_CALL(gpu, trim_pool, gpu->pool,
                           vrs_saturating_add(usage.active_bytes, keep_bytes));
}

/* By default a pool gives all its cache back at every synchronisation. */
static vrs_status create_pool(struct vrs_gpu *gpu)
{
    gpu_pool_properties properties = {.allocation_type = GPU_ALLOCATION_PINNED,
                                      .location_type = GPU_LOCATION_DEVICE,
                                      .location_id = gpu->ordinal};
    GPU_VISIT(gpu);
    return visit.status
               ?: GPU_CALL(gpu, create_pool, &gpu->pool, &properties)
               ?: GPU_CALL(gpu, set_attribute, gpu->pool, GPU_POOL_RELEASE_THRESHOLD,
                           &(uint64_t){UINT64_MAX});
}

static void destroy(void *state)
{
    struct vrs_gpu *gpu = state;
    if (gpu->pool) {
        GPU_VISIT(gpu);
        gpu->destroy_pool.call(gpu->pool);
    }
    if (gpu->runtime->close)
        gpu->runtime->close(gpu);
    free(gpu);
}

static vrs_status find_device(const struct vrs_gpu *gpu)
{
    int count = 0;
    const char *function = gpu->init.name, *title = gpu->runtime->title;
    gpu_result result = gpu->init.call(0);
    if (!result) {
        function = gpu->count_devices.name;
        result = gpu->count_devices.call(&count);
    }
    if (result == GPU_ERROR_NO_DEVICE || result == GPU_ERROR_INVALID_DEVICE)
        return vrs_fail(VRS_ERROR_NOT_FOUND,
                        "%s sees no device: %s gave %s (%d). Check the driver, and any variable "
                        "that ends in _VISIBLE_DEVICES",
                        title, function, claim_error(gpu, result), result);
    if (!result && gpu->ordinal >= count)
        return vrs_fail(VRS_ERROR_NOT_FOUND, "there is no %s device %d: this process sees %d",
                        title, gpu->ordinal, count);
    return vrs_gpu_check(gpu, function, result);
}

static vrs_status start(struct vrs_gpu *gpu)
{
    const struct vrs_gpu_runtime *runtime = gpu->runtime;
    struct vrs_library library;
    vrs_status status = vrs_library_open(&runtime->search, &library);
    if (status != VRS_OK)
        return status;
    runtime->find_functions(gpu, &library);
    status = vrs_library_check(&library) ?: find_device(gpu);
    if (status == VRS_OK && runtime->open)
        status = runtime->open(gpu);
    return status == VRS_OK && gpu->kind == VRS_MEMORY_ASYNC ? create_pool(gpu) : status;
}

#define OPS(...)                                                             \
    {                                                                        \
        sizeof(vrs_resource_ops), allocate, deallocate, destroy, __VA_ARGS__ \
    }

static const struct kind {
    const char *name;
    vrs_space space;
    vrs_resource_ops ops;
} kinds[] = {
    [VRS_MEMORY_DEVICE] = {"device", VRS_SPACE_DEVICE, OPS()},
    [VRS_MEMORY_ASYNC] = {"async", VRS_SPACE_DEVICE, OPS(get_usage, trim)},
    [VRS_MEMORY_MANAGED] = {"managed", VRS_SPACE_MANAGED, OPS(.prefetch = prefetch)},
    [VRS_MEMORY_PINNED] = {"pinned", VRS_SPACE_PINNED, OPS()},
};

vrs_status vrs_gpu_create(const char *function, const struct vrs_gpu_runtime *runtime,
                          const vrs_runtime_options *options, vrs_resource **out)
{
    if (!out)
        return vrs_fail(VRS_ERROR_INVALID_ARGUMENT, "%s needs `out`", function);
    *out = NULL;
    vrs_runtime_options given = {0};
    vrs_status status = vrs_take_options(function, &given, sizeof given, options);
    if (status != VRS_OK)
        return status;
    if ((unsigned)given.kind >= VRS_COUNT(kinds) || given.device < 0)
        return vrs_fail(VRS_ERROR_INVALID_ARGUMENT,
                        "%s needs a kind that is a vrs_memory_kind, and a device of 0 or more",
                        function);

    struct vrs_gpu *gpu = VRS_NEW(struct vrs_gpu, runtime, given.kind, given.device, given.device);
    if (!gpu)
        return vrs_out_of_memory();
    status = start(gpu);
    if (status != VRS_OK) {
        destroy(gpu);
        return status;
    }
    const struct kind *kind = &kinds[given.kind];
    char name[32];
    (void)snprintf(name, sizeof name, "%s %s resource", runtime->title, kind->name);
    return vrs_resource_adopt(
        (vrs_resource_options){.ops = &kind->ops,
                               .state = gpu,
                               .name = name,
                               .alignment = VRS_ALIGNMENT,
                               .runtime = runtime->id,
                               .space = kind->space,
                               .device = kind->space == VRS_SPACE_PINNED ? -1 : given.device,
                               .stream_ops = &vrs_gpu_stream_ops},
        out);
}
