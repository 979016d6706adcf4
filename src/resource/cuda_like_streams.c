/* The current device, streams and events, in CUDA and HIP. */
#include "resource/cuda_like.h"

struct vrs_gpu_visit vrs_gpu_enter(const struct vrs_gpu *gpu)
{
    struct vrs_gpu_visit visit = {gpu};
    visit.status = gpu->runtime->enter(gpu, &visit);
    return visit;
}

void vrs_gpu_leave(const struct vrs_gpu_visit *visit)
{
    if (visit->status == VRS_OK && visit->has_switched)
        visit->gpu->runtime->leave(visit->gpu, visit);
}

static vrs_status record(void *state, vrs_stream stream, void **event)
{
    const struct vrs_gpu *gpu = state;
    GPU_VISIT(gpu);
    vrs_status status = visit.status;
    if (status == VRS_OK && !*event)
        status = GPU_CALL(gpu, create_event, event, GPU_EVENT_DISABLE_TIMING);
    return status ?: GPU_CALL(gpu, record_event, *event, stream);
}

static vrs_status wait(void *state, vrs_stream stream, void *event)
{
    const struct vrs_gpu *gpu = state;
    GPU_VISIT(gpu);
    return visit.status ?: GPU_CALL(gpu, wait_for_event, stream, event, 0);
}

static vrs_status synchronize(void *state, void *event)
{
    const struct vrs_gpu *gpu = state;
    GPU_VISIT(gpu);
    return visit.status ?: GPU_CALL(gpu, synchronize_event, event);
}

static void destroy_event(void *state, void *event)
{
    const struct vrs_gpu *gpu = state;
    GPU_VISIT(gpu);
    if (visit.status == VRS_OK)
        gpu->destroy_event.call(event);
}

/* The low bits of an identity, which a handle's alignment leaves clear. */
enum {
    BY_THREAD = 1,
    BY_DRIVER = 2,
    TAG_BITS = 2,
};

/* A thread's id and a stream's handle come back while their work may still run. Numbers do not. */
static uint64_t identify(void *state, vrs_stream stream)
{
    static _Atomic uint64_t threads;
    static __thread uint64_t thread;
    const struct vrs_gpu *gpu = state;
    uintptr_t handle = (uintptr_t)stream;
    if (handle <= GPU_STREAM_LEGACY)
        return 0;
    if (handle == GPU_STREAM_PER_THREAD)
        return (thread ?: (thread = ++threads)) << TAG_BITS | BY_THREAD;
    unsigned long long id;
    bool has_id = gpu->cuStreamGetId.call && gpu->cuStreamGetId.call(stream, &id) == 0;
    return has_id ? id << TAG_BITS | BY_DRIVER : handle;
}

const vrs_stream_ops vrs_gpu_stream_ops = {
    sizeof vrs_gpu_stream_ops, record, wait, synchronize, destroy_event, identify,
};
