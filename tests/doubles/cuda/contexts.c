/* Contexts, streams and events. Their handles come back after a destroy, and their ids do not. */
#include "driver.h"

enum {
    MAX_CONTEXTS = 16
};

struct CUevent_st {
    uint64_t time_ns;
    CUgraph capture;
};

/* The first are the devices' primary ones. */
static struct CUctx_st contexts[MAX_CONTEXTS];
static struct CUstream_st *streams;
static uint32_t last_context_id, last_stream_id;

static struct default_stream {
    uint32_t context_id;
    CUstream stream;
} legacy_streams[MAX_CONTEXTS];
static _Thread_local struct default_stream thread_streams[MAX_CONTEXTS];

bool has_context(void)
{
    return double_current && double_current->is_live;
}

static CUstream new_stream(CUcontext context)
{
    CUstream stream = streams;
    while (stream && stream->context)
        stream = stream->next;
    if (!stream) {
        stream = new_zeroed(sizeof *stream);
        stream->next = streams;
        streams = stream;
    }
    *stream = (struct CUstream_st){context, ++last_stream_id, .next = stream->next};
    return stream;
}

CUstream stream_of(CUstream handle)
{
    if (handle && handle != CU_STREAM_LEGACY && handle != CU_STREAM_PER_THREAD)
        return handle->context ? handle : NULL;
    if (!has_context())
        return NULL;
    bool is_threads = handle ? handle == CU_STREAM_PER_THREAD : this_call->is_per_thread;
    struct default_stream *slot =
        &(is_threads ? thread_streams : legacy_streams)[double_current - contexts];
    if (slot->context_id != double_current->id)
        *slot = (struct default_stream){double_current->id, new_stream(double_current)};
    return slot->stream;
}

void end_capture(CUgraph graph)
{
    for (CUstream stream = streams; stream; stream = stream->next)
        if (stream->capture == graph)
            stream->capture = NULL;
}

static CUresult synchronize(uint64_t time_ns)
{
    wait_until(time_ns);
    shrink_pools();
    return CUDA_SUCCESS;
}

static CUresult synchronize_context(CUcontext context)
{
    if (!context || !context->is_live)
        return CUDA_ERROR_INVALID_CONTEXT;
    uint64_t end_ns = 0;
    for (CUstream stream = streams; stream; stream = stream->next)
        if (stream->context == context && stream->busy_until_ns > end_ns)
            end_ns = stream->busy_until_ns;
    return synchronize(end_ns);
}

static size_t context_bytes(void)
{
    return double_setting("DOUBLE_CUDA_CONTEXT_MIB", 100) * MIB;
}

static CUresult start_context(CUcontext context, CUdevice device)
{
    if (!charge(device, context_bytes()))
        return CUDA_ERROR_OUT_OF_MEMORY;
    gpu_of(device)->contexts++;
    context->device = device;
    context->id = ++last_context_id;
    context->is_live = true;
    announce(CUPTI_CBID_RESOURCE_CONTEXT_CREATED, context, NULL);
    return CUDA_SUCCESS;
}

/* Its memory goes with no callback. */
static CUresult end_context(CUcontext context)
{
    if (synchronize_context(context))
        return CUDA_ERROR_INVALID_CONTEXT;
    announce(CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING, context, NULL);
    free_blocks_of(context);
    for (CUstream stream = streams; stream; stream = stream->next)
        if (stream->context == context)
            stream->context = NULL;
    refund(context->device, context_bytes());
    gpu_of(context->device)->contexts--;
    context->is_live = false;
    return CUDA_SUCCESS;
}

static CUresult create_context(CUdevice device, CUcontext *out)
{
    if (!gpu_of(device))
        return CUDA_ERROR_INVALID_DEVICE;
    for (CUcontext context = contexts + GPU_COUNT; context < contexts + MAX_CONTEXTS; context++) {
        if (context->is_live)
            continue;
        CUresult result = start_context(context, device);
        if (!result)
            *out = double_current = context;
        return result;
    }
    return CUDA_ERROR_OUT_OF_MEMORY;
}

ENTRY(cuCtxCreate_v2, pctx, flags, dev)
{
    return create_context(dev, pctx);
}

#if CUDA_VERSION >= 12050
ENTRY(cuCtxCreate_v4, pctx, ctxCreateParams, flags, dev)
{
    return create_context(dev, pctx);
}
#endif

ENTRY(cuCtxDestroy_v2, ctx)
{
    CUresult result = end_context(ctx);
    if (double_current == ctx)
        double_current = NULL;
    return result;
}

ENTRY(cuDevicePrimaryCtxRetain, pctx, dev)
{
    if (!gpu_of(dev))
        return CUDA_ERROR_INVALID_DEVICE;
    CUresult result = contexts[dev].is_live ? CUDA_SUCCESS : start_context(&contexts[dev], dev);
    if (!result) {
        contexts[dev].retains++;
        *pctx = &contexts[dev];
    }
    return result;
}

ENTRY(cuDevicePrimaryCtxRelease_v2, dev)
{
    if (!gpu_of(dev) || !contexts[dev].retains)
        return CUDA_ERROR_INVALID_CONTEXT;
    return --contexts[dev].retains || !contexts[dev].is_live ? CUDA_SUCCESS
                                                             : end_context(&contexts[dev]);
}

ENTRY(cuDevicePrimaryCtxReset_v2, dev)
{
    if (!gpu_of(dev))
        return CUDA_ERROR_INVALID_DEVICE;
    return contexts[dev].is_live ? end_context(&contexts[dev]) : CUDA_SUCCESS;
}

ENTRY(cuCtxSetCurrent, ctx)
{
    double_current = ctx;
    return CUDA_SUCCESS;
}

ENTRY(cuCtxGetCurrent, pctx)
{
    *pctx = double_current;
    return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize(void)
{
    struct double_call call = CALL(DRIVER, cuCtxSynchronize, cuCtxSynchronize, NULL, NULL);
    return end_call(&call, begin_call(&call) ?: synchronize_context(double_current));
}

ENTRY(cuStreamCreate, phStream, Flags)
{
    if (!has_context())
        return CUDA_ERROR_INVALID_CONTEXT;
    *phStream = new_stream(double_current);
    announce(CUPTI_CBID_RESOURCE_STREAM_CREATED, double_current, *phStream);
    return CUDA_SUCCESS;
}

ENTRY(cuStreamDestroy_v2, hStream)
{
    announce(CUPTI_CBID_RESOURCE_STREAM_DESTROY_STARTING, hStream->context, hStream);
    hStream->context = NULL;
    return CUDA_SUCCESS;
}

STREAM_ENTRY(cuStreamSynchronize, _ptsz, hStream)
{
    CUstream stream = stream_of(hStream);
    return stream ? synchronize(stream->busy_until_ns) : CUDA_ERROR_INVALID_CONTEXT;
}

#if CUDA_VERSION >= 12000
STREAM_ENTRY(cuStreamGetId, _ptsz, hStream, streamId)
{
    CUstream stream = stream_of(hStream);
    if (!stream)
        return CUDA_ERROR_INVALID_CONTEXT;
    *streamId = stream->id;
    return CUDA_SUCCESS;
}
#endif

ENTRY(cuEventCreate, phEvent, Flags)
{
    *phEvent = new_zeroed(sizeof **phEvent);
    return CUDA_SUCCESS;
}

ENTRY(cuEventDestroy_v2, hEvent)
{
    free(hEvent);
    return CUDA_SUCCESS;
}

STREAM_ENTRY(cuEventRecord, _ptsz, hEvent, hStream)
{
    CUstream stream = stream_of(hStream);
    if (!stream)
        return CUDA_ERROR_INVALID_CONTEXT;
    *hEvent = (struct CUevent_st){stream->busy_until_ns, stream->capture};
    return CUDA_SUCCESS;
}

ENTRY(cuEventSynchronize, hEvent)
{
    return synchronize(hEvent->time_ns);
}

/* Waiting for a captured event draws a stream into the capture. */
STREAM_ENTRY(cuStreamWaitEvent, _ptsz, hStream, hEvent, Flags)
{
    CUstream stream = stream_of(hStream);
    if (!stream)
        return CUDA_ERROR_INVALID_CONTEXT;
    if (hEvent->capture)
        stream->capture = hEvent->capture;
    else if (hEvent->time_ns > stream->busy_until_ns)
        stream->busy_until_ns = hEvent->time_ns;
    return CUDA_SUCCESS;
}
