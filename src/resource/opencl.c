/* OpenCL's shared virtual memory. */
#include "resource/opencl.h"

#include "resource/log.h"

#include <vramscope/runtimes.h>

static cl_command_queue queue_of(const struct vrs_opencl *cl, vrs_stream stream)
{
    return stream ?: cl->queue;
}

static void *svm_alloc(const struct vrs_opencl *cl, size_t bytes)
{
    uint64_t flags = CL_MEM_READ_WRITE | (cl->is_fine_grained ? CL_MEM_SVM_FINE_GRAIN_BUFFER : 0);
    return cl->clSVMAlloc.call(cl->context, flags, bytes, 0);
}

static void *allocate_padded(struct vrs_opencl *cl, size_t bytes)
{
    uintptr_t start = (uintptr_t)svm_alloc(cl, bytes + VRS_ALIGNMENT);
    uintptr_t block = vrs_round_up(start, VRS_ALIGNMENT);
    VRS_HOLD(&cl->mutex);
    if (block == start || vrs_map_put(&cl->starts, block, 0, start))
        return (void *)block;
    cl->clSVMFree.call(cl->context, (void *)start);
    return NULL;
}

/* OpenCL promises 128 bytes of alignment, and lets nobody ask for more. Padding can cost a GPU a
 * whole page, so there it begins only when the driver shows that it is needed. */
static void *allocate_aligned(struct vrs_opencl *cl, size_t bytes)
{
    if (!cl->needs_padding) {
        void *ptr = svm_alloc(cl, bytes);
        if ((uintptr_t)ptr % VRS_ALIGNMENT == 0)
            return ptr;
        cl->clSVMFree.call(cl->context, ptr);
        cl->needs_padding = true;
    }
    return allocate_padded(cl, bytes);
}

static vrs_status allocate(void *state, size_t bytes, vrs_stream stream, void **out)
{
    (void)stream;
    *out = bytes && bytes <= PTRDIFF_MAX ? allocate_aligned(state, bytes) : NULL;
    return *out || !bytes ? VRS_OK
                          : vrs_fail(VRS_ERROR_OUT_OF_MEMORY,
                                     "cannot allocate %zu bytes: clSVMAlloc has no memory, or the "
                                     "size is above CL_DEVICE_MAX_MEM_ALLOC_SIZE",
                                     bytes);
}

static void *take_start(struct vrs_opencl *cl, void *ptr)
{
    VRS_HOLD(&cl->mutex);
    return (void *)(uintptr_t)vrs_map_take(&cl->starts, (uintptr_t)ptr, 0) ?: ptr;
}

/* clSVMFree waits for nothing. An enqueued free would, but the memory would then still be taken
 * when a caller frees in order to make room. */
static void deallocate(void *state, void *ptr, size_t bytes, vrs_stream stream)
{
    struct vrs_opencl *cl = state;
    if (OPENCL_CALL(cl, clFinish, queue_of(cl, stream)) == VRS_OK)
        cl->clSVMFree.call(cl->context, take_start(cl, ptr));
    else
        vrs_log(VRS_LOG_ERROR, "cannot free %p of %zu bytes: %s", ptr, bytes, vrs_last_error());
}

static vrs_status prefetch(void *state, void *ptr, size_t bytes, vrs_stream stream)
{
    const struct vrs_opencl *cl = state;
    cl_command_queue queue = queue_of(cl, stream);
    if (!cl->can_migrate)
        return VRS_OK;
    return OPENCL_CALL(cl, clEnqueueSVMMigrateMem, queue, 1, &(const void *){ptr}, &bytes, 0, 0,
                       NULL, NULL)
               ?: OPENCL_CALL(cl, clFlush, queue);
}

static void destroy(void *state)
{
    struct vrs_opencl *cl = state;
    cl->clReleaseCommandQueue.call(cl->queue);
    vrs_map_deinit(&cl->starts);
    free(cl);
}

static void destroy_event(void *state, void *event)
{
    ((const struct vrs_opencl *)state)->clReleaseEvent.call(event);
}

/* Another queue may wait only for an event whose own queue has been flushed. */
static vrs_status record(void *state, vrs_stream stream, void **event)
{
    const struct vrs_opencl *cl = state;
    cl_command_queue queue = queue_of(cl, stream);
    cl_event marker;
    vrs_status status = OPENCL_CALL(cl, clEnqueueMarkerWithWaitList, queue, 0, NULL, &marker);
    if (status != VRS_OK)
        return status;
    if (*event)
        destroy_event(state, *event);
    *event = marker;
    return OPENCL_CALL(cl, clFlush, queue);
}

static vrs_status wait(void *state, vrs_stream stream, void *event)
{
    const struct vrs_opencl *cl = state;
    return OPENCL_CALL(cl, clEnqueueBarrierWithWaitList, queue_of(cl, stream), 1, &event, NULL);
}

static vrs_status synchronize(void *state, void *event)
{
    const struct vrs_opencl *cl = state;
    return OPENCL_CALL(cl, clWaitForEvents, 1, &event);
}

static uint64_t identify(void *state, vrs_stream stream)
{
    return (uintptr_t)queue_of(state, stream);
}

vrs_status vrs_opencl_resource_create(void *queue, const vrs_opencl_options *options,
                                      vrs_resource **out)
{
    static const vrs_resource_ops ops = {sizeof ops, allocate, deallocate, destroy,
                                         .prefetch = prefetch};
    static const vrs_stream_ops stream_ops = {sizeof stream_ops, record,        wait,
                                              synchronize,       destroy_event, identify};
    if (out)
        *out = NULL;
    if (!queue || !out)
        return vrs_fail(VRS_ERROR_INVALID_ARGUMENT, "%s needs a queue and `out`", __func__);
    vrs_opencl_options given = {0};
    vrs_status status = vrs_take_options(__func__, &given, sizeof given, options);
    if (status != VRS_OK)
        return status;
    VRS_AUTO_FREE struct vrs_opencl *cl =
        VRS_NEW(struct vrs_opencl, given.is_fine_grained, PTHREAD_MUTEX_INITIALIZER);
    status = cl ? vrs_opencl_open(cl, queue) : vrs_out_of_memory();
    if (status != VRS_OK)
        return status;
    vrs_resource_options resource = {
        .ops = &ops,
        .name = "OpenCL SVM resource",
        .alignment = VRS_ALIGNMENT,
        .runtime = "opencl",
        .space = VRS_SPACE_MANAGED,
        .device = cl->ordinal,
        .access = VRS_ACCESS_DEVICE | (given.is_fine_grained ? VRS_ACCESS_HOST : 0),
        .stream_ops = &stream_ops,
    };
    resource.state = vrs_take(cl);
    return vrs_resource_adopt(resource, out);
}
