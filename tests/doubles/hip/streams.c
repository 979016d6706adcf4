/* Streams. A stream's record is never released, so its marks stay good. */
#include "double.h"

hipStream_t streams;

static hipStream_t null_streams[MAX_DEVICES];
static _Thread_local hipStream_t thread_streams[MAX_DEVICES];

static hipError_t create_stream(bool is_blocking, hipStream_t *out)
{
    *out = new_zeroed(sizeof **out);
    **out = (struct ihipStream_t){current_device, is_blocking, .next = streams};
    streams = *out;
    return hipSuccess;
}

hipStream_t stream_of(hipStream_t handle)
{
    if (handle == LEGACY_STREAM)
        handle = NULL;
    if (handle && handle != hipStreamPerThread)
        return handle->is_destroyed ? NULL : handle;
    hipStream_t *slot = &(handle ? thread_streams : null_streams)[current_device];
    if (!*slot || (*slot)->is_destroyed)
        create_stream(handle, slot);
    return *slot;
}

static void append(hipStream_t stream, struct work work)
{
    struct work *copy = new_zeroed(sizeof work);
    *copy = work;
    copy->submitted_ns = now_ns();
    copy->next = NULL;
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
    if (stream->capture)
        return capture_work(stream->capture, work);
    if (is_hollow)
        return hipSuccess;
    for (hipStream_t other = streams; other; other = other->next) {
        if (other->capture && take_turns(stream, other))
            return spoil(other->capture, hipErrorStreamCaptureImplicit);
        if (other->first && take_turns(stream, other))
            append(stream, (struct work){.after = {other, other->submitted}});
    }
    append(stream, work);
    return hipSuccess;
}

hipError_t mark_stream(hipStream_t handle, struct mark *out)
{
    hipStream_t stream = stream_of(handle);
    if (!stream)
        return hipErrorInvalidHandle;
    if (stream->capture)
        return spoil(stream->capture, hipErrorStreamCaptureUnsupported);
    hipError_t result = submit(handle, (struct work){0});
    if (!result)
        *out = (struct mark){stream, stream->submitted};
    return result;
}

uint64_t time_of(struct mark reached)
{
    return reached.count ? reached.stream->ends_ns[reached.count - 1] : 0;
}

static uint64_t later(uint64_t a_ns, uint64_t b_ns)
{
    return a_ns > b_ns ? a_ns : b_ns;
}

static void finish_first(hipStream_t stream, uint64_t end_ns)
{
    struct work *work = stream->first;
    if (work->run)
        work->run(work);
    size_t count = stream->finished++;
    if (!(count & (count - 1)))
        stream->ends_ns = reallocarray(stream->ends_ns, 2 * count + 1, sizeof end_ns);
    if (!stream->ends_ns)
        forbid("realloc failed");
    stream->ends_ns[count] = end_ns;
    stream->first = work->next;
    free(work);
}

static bool advance(struct mark mark, bool waits)
{
    for (hipStream_t stream = mark.stream; stream && stream->finished < mark.count;) {
        struct work *work = stream->first;
        if (!advance(work->after, waits) || (work->is_stall && !waits))
            return false;
        uint64_t ready_ns =
            later(work->is_stall ? now_ns() : work->submitted_ns, time_of(work->after));
        uint64_t end_ns =
            later(ready_ns, time_of((struct mark){stream, stream->finished})) + work->duration_ns;
        if (!waits && end_ns > now_ns())
            return false;
        finish_first(stream, end_ns);
    }
    return true;
}

hipError_t reach(struct mark mark)
{
    advance(mark, true);
    return_after(time_of(mark));
    return hipSuccess;
}

hipError_t poll_mark(struct mark mark)
{
    return advance(mark, false) && time_of(mark) <= now_ns() ? hipSuccess : hipErrorNotReady;
}

hipError_t synchronize(struct mark mark)
{
    reach(mark);
    shrink_pools();
    return hipSuccess;
}

hipError_t finish_stream(hipStream_t handle)
{
    struct mark mark = {0};
    return mark_stream(handle, &mark) ?: synchronize(mark);
}

hipError_t finish_device(int device)
{
    for (hipStream_t stream = streams; stream; stream = stream->next)
        if (stream->device == device)
            reach((struct mark){stream, stream->submitted});
    shrink_pools();
    return hipSuccess;
}

void destroy_streams(int device)
{
    for (hipStream_t stream = streams; stream; stream = stream->next)
        stream->is_destroyed |= stream->device == device;
}

static hipError_t destroy_stream(hipStream_t stream)
{
    if (!stream || stream == hipStreamPerThread || stream->is_destroyed)
        return hipErrorInvalidHandle;
    stream->is_destroyed = true;
    return hipSuccess;
}

static hipError_t get_device(hipStream_t handle, int *out)
{
    hipStream_t stream = stream_of(handle);
    if (!stream)
        return hipErrorInvalidHandle;
    *out = stream->device;
    return hipSuccess;
}

hipError_t hipStreamCreateWithFlags(hipStream_t *out, unsigned flags)
{
    return CALL(create_stream(!(flags & hipStreamNonBlocking), out));
}

hipError_t hipStreamCreate(hipStream_t *out)
{
    return hipStreamCreateWithFlags(out, hipStreamDefault);
}

hipError_t hipStreamCreateWithPriority(hipStream_t *out, unsigned flags, int priority)
{
    return hipStreamCreateWithFlags(out, flags);
}

hipError_t hipStreamDestroy(hipStream_t stream)
{
    return CALL(destroy_stream(stream));
}

int hipGetStreamDeviceId(hipStream_t handle)
{
    int device = -1;
    (void)CALL(get_device(handle, &device));
    return device;
}

#if HIP_VERSION_MAJOR >= 6
hipError_t hipStreamGetDevice(hipStream_t stream, hipDevice_t *out)
{
    return CALL(get_device(stream, out));
}
#endif

hipError_t hipStreamSynchronize(hipStream_t stream)
{
    return CALL(check_unsafe_call() ?: finish_stream(stream));
}

hipError_t hipStreamSynchronize_spt(hipStream_t stream)
{
    return hipStreamSynchronize(PER_THREAD(stream));
}

hipError_t hipStreamQuery(hipStream_t stream)
{
    struct mark mark = {0};
    return CALL(check_unsafe_call() ?: mark_stream(stream, &mark) ?: poll_mark(mark));
}

hipError_t hipDeviceSynchronize(void)
{
    return CALL(check_unsafe_call() ?: finish_device(current_device));
}

hipError_t double_hip_stall(hipStream_t stream)
{
    return CALL(submit(stream, (struct work){.is_stall = true}));
}
