/* Events. One that was last recorded in a capture has no time, and asking for it spoils the
 * capture. */
#include "double.h"

struct ihipEvent_t {
    int device;
    bool is_timed;
    struct mark mark;
    hipGraph_t capture;
    bool is_destroyed; /* its record stays, so that a later use is refused */
    struct ihipEvent_t *next;
};

static hipEvent_t events;

static hipError_t create(bool is_timed, hipEvent_t *out)
{
    *out = new_zeroed(sizeof **out);
    **out = (struct ihipEvent_t){current_device, is_timed, .next = events};
    events = *out;
    return hipSuccess;
}

static hipError_t destroy(hipEvent_t event)
{
    if (!event || event->is_destroyed)
        return hipErrorInvalidHandle;
    event->is_destroyed = true;
    return hipSuccess;
}

void destroy_events(int device)
{
    for (hipEvent_t event = events; event; event = event->next)
        event->is_destroyed |= event->device == device;
}

static hipError_t record(hipEvent_t event, hipStream_t handle)
{
    if (handle == LEGACY_STREAM)
        forbid("an event went into hipStreamLegacy, which the real one may take for a pointer");
    hipStream_t stream = stream_of(handle);
    if (!event || event->is_destroyed || !stream || stream->device != event->device)
        return hipErrorInvalidHandle;
    event->capture = stream->capture;
    return stream->capture ? hipSuccess : mark_stream(handle, &event->mark);
}

static hipError_t check(hipEvent_t event)
{
    if (!event || event->is_destroyed)
        return hipErrorInvalidHandle;
    return event->capture ? spoil(event->capture, hipErrorCapturedEvent) : hipSuccess;
}

/* Waiting for a captured event draws the stream into the capture. */
static hipError_t wait_for(hipEvent_t event, hipStream_t handle)
{
    hipStream_t stream = stream_of(handle);
    if (!event || !stream)
        return hipErrorInvalidHandle;
    if (!event->capture || !is_capturing(event->capture))
        return submit(handle, (struct work){.after = event->mark});
    stream->capture = event->capture;
    return hipSuccess;
}

static hipError_t measure(hipEvent_t start, hipEvent_t stop, float *ms)
{
    if (!start->is_timed || !stop->is_timed || !start->mark.stream || !stop->mark.stream ||
        start->device != stop->device)
        return hipErrorInvalidHandle;
    hipError_t result = poll_mark(start->mark) ?: poll_mark(stop->mark);
    if (!result)
        *ms = (float)((double)(int64_t)(time_of(stop->mark) - time_of(start->mark)) / 1e6);
    return result;
}

hipError_t hipEventCreateWithFlags(hipEvent_t *out, unsigned flags)
{
    return CALL(create(!(flags & hipEventDisableTiming), out));
}

hipError_t hipEventCreate(hipEvent_t *out)
{
    return hipEventCreateWithFlags(out, hipEventDefault);
}

hipError_t hipEventDestroy(hipEvent_t event)
{
    return CALL(destroy(event));
}

hipError_t hipEventRecord(hipEvent_t event, hipStream_t stream)
{
    return is_hollow ? hipSuccess : CALL(record(event, stream));
}

hipError_t hipEventSynchronize(hipEvent_t event)
{
    return CALL(check(event) ?: check_unsafe_call() ?: synchronize(event->mark));
}

hipError_t hipEventQuery(hipEvent_t event)
{
    /* The real one looks into the event's stream for a capture, though that has been deleted. */
    if (event && event->mark.stream && event->mark.stream->is_destroyed)
        forbid("an event was queried after its stream was destroyed");
    return is_hollow ? hipSuccess : CALL(check(event) ?: check_unsafe_call() ?: poll_mark(event->mark));
}

hipError_t hipEventElapsedTime(float *ms, hipEvent_t start, hipEvent_t stop)
{
    *ms = 0;
    return is_hollow ? hipSuccess : CALL(check(start) ?: check(stop) ?: measure(start, stop, ms));
}

hipError_t hipStreamWaitEvent(hipStream_t stream, hipEvent_t event, unsigned flags)
{
    return CALL(flags ? hipErrorInvalidValue : wait_for(event, stream));
}
