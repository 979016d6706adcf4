/* Streams and events. A stream's record is never released, so its marks stay good. */
#include "double.h"

struct ihipStream_t {
    int device;
    bool is_blocking; /* it takes turns with the null stream */
    bool is_destroyed;
    size_t submitted, finished;
    struct work *first, *last;
    struct ihipStream_t *next;
};

struct ihipEvent_t {
    int device;
    struct mark mark;
};

static hipStream_t streams, null_streams[MAX_DEVICES];
static _Thread_local hipStream_t thread_streams[MAX_DEVICES];

static hipError_t create_stream(bool is_blocking, hipStream_t *out)
{
    *out = new_zeroed(sizeof **out);
    **out = (struct ihipStream_t){current_device, is_blocking, .next = streams};
    streams = *out;
    return hipSuccess;
}

static hipStream_t stream_of(hipStream_t handle)
{
    if (handle && handle != hipStreamPerThread)
        return handle->is_destroyed ? NULL : handle;
    hipStream_t *slot = &(handle ? thread_streams : null_streams)[current_device];
    if (!*slot)
        create_stream(handle, slot);
    return *slot;
}

static void append(hipStream_t stream, struct work work)
{
    struct work *copy = new_zeroed(sizeof work);
    *copy = work;
    *(stream->first ? &stream->last->next : &stream->first) = copy;
    stream->last = copy;
    stream->submitted++;
}

static bool take_turns(hipStream_t a, hipStream_t b)
{
    return (a == null_streams[b->device] && b->is_blocking) ||
           (b == null_streams[a->device] && a->is_blocking);
}

hipError_t submit(hipStream_t handle, struct work work)
{
    hipStream_t stream = stream_of(handle);
    if (!stream)
        return hipErrorInvalidHandle;
    for (hipStream_t other = streams; other; other = other->next)
        if (other->first && take_turns(stream, other))
            append(stream, (struct work){.after = {other, other->submitted}});
    append(stream, work);
    return hipSuccess;
}

hipError_t mark_stream(hipStream_t handle, struct mark *out)
{
    hipError_t result = submit(handle, (struct work){0});
    if (!result)
        *out = (struct mark){stream_of(handle), stream_of(handle)->submitted};
    return result;
}

hipError_t reach(struct mark mark)
{
    for (hipStream_t stream = mark.stream; stream && stream->finished < mark.count;) {
        struct work *work = stream->first;
        reach(work->after);
        if (work->run)
            work->run(work);
        stream->first = work->next;
        stream->finished++;
        free(work);
    }
    return hipSuccess;
}

static hipError_t synchronize(struct mark mark)
{
    reach(mark);
    shrink_pools();
    return hipSuccess;
}

hipError_t finish_device(int device)
{
    for (hipStream_t stream = streams; stream; stream = stream->next)
        if (stream->device == device)
            reach((struct mark){stream, stream->submitted});
    shrink_pools();
    return hipSuccess;
}

static hipError_t destroy_stream(hipStream_t stream)
{
    if (!stream || stream == hipStreamPerThread || stream->is_destroyed)
        return hipErrorInvalidHandle;
    stream->is_destroyed = true;
    return hipSuccess;
}

static hipError_t record(hipEvent_t event, hipStream_t handle)
{
    hipStream_t stream = stream_of(handle);
    return stream && stream->device == event->device ? mark_stream(handle, &event->mark)
                                                     : hipErrorInvalidHandle;
}

hipError_t hipStreamCreateWithFlags(hipStream_t *out, unsigned flags)
{
    return CALL(create_stream(!(flags & hipStreamNonBlocking), out));
}

hipError_t hipStreamDestroy(hipStream_t stream)
{
    return CALL(destroy_stream(stream));
}

hipError_t hipStreamSynchronize(hipStream_t stream)
{
    struct mark mark = {0};
    return CALL(mark_stream(stream, &mark) ?: synchronize(mark));
}

hipError_t hipStreamWaitEvent(hipStream_t stream, hipEvent_t event, unsigned flags)
{
    return CALL(flags ? hipErrorInvalidValue : submit(stream, (struct work){.after = event->mark}));
}

hipError_t hipDeviceSynchronize(void)
{
    return CALL(finish_device(current_device));
}

hipError_t hipEventCreateWithFlags(hipEvent_t *out, unsigned flags)
{
    (void)flags;
    *out = new_zeroed(sizeof **out);
    (*out)->device = current_device;
    return CALL(hipSuccess);
}

hipError_t hipEventDestroy(hipEvent_t event)
{
    free(event);
    return CALL(hipSuccess);
}

hipError_t hipEventRecord(hipEvent_t event, hipStream_t stream)
{
    return CALL(record(event, stream));
}

hipError_t hipEventSynchronize(hipEvent_t event)
{
    return CALL(synchronize(event->mark));
}
