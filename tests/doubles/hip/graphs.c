/* Stream capture and graphs. A graph runs its work in the order of capture, and is never released.
 */
#include "double.h"

#include <pthread.h>

struct ihipGraph {
    hipStream_t origin; /* NULL once the capture has ended */
    pthread_t thread;
    hipStreamCaptureMode mode;
    bool is_spoiled;
    struct work work[64];
    size_t count;
    struct ihipGraph *next;
};

static hipGraph_t graphs;
static _Thread_local hipStreamCaptureMode thread_mode = hipStreamCaptureModeGlobal;

bool is_capturing(hipGraph_t graph)
{
    return graph->origin;
}

hipError_t spoil(hipGraph_t graph, hipError_t error)
{
    graph->is_spoiled |= is_capturing(graph);
    return error;
}

hipError_t capture_work(hipGraph_t graph, struct work work)
{
    if (graph->count == sizeof graph->work / sizeof work)
        forbid("the graph is too large");
    graph->work[graph->count++] = work;
    return graph->is_spoiled ? hipErrorStreamCaptureInvalidated : hipSuccess;
}

static bool prohibits(hipGraph_t graph)
{
    if (!is_capturing(graph) || thread_mode == hipStreamCaptureModeRelaxed)
        return false;
    if (pthread_equal(graph->thread, pthread_self()))
        return graph->mode != hipStreamCaptureModeRelaxed;
    return graph->mode == hipStreamCaptureModeGlobal && thread_mode == hipStreamCaptureModeGlobal;
}

hipError_t check_unsafe_call(void)
{
    for (hipGraph_t graph = graphs; graph; graph = graph->next)
        if (prohibits(graph))
            return spoil(graph, hipErrorStreamCaptureUnsupported);
    return hipSuccess;
}

static hipError_t begin(hipStream_t stream, hipStreamCaptureMode mode)
{
    if (!stream || stream->capture)
        return stream ? hipErrorIllegalState : hipErrorInvalidHandle;
    stream->capture = new_zeroed(sizeof *graphs);
    *stream->capture = (struct ihipGraph){stream, pthread_self(), mode, .next = graphs};
    graphs = stream->capture;
    return hipSuccess;
}

static hipError_t end(hipStream_t origin, hipGraph_t *out)
{
    hipGraph_t graph = origin ? origin->capture : NULL;
    if (!graph || graph->origin != origin)
        return hipErrorIllegalState;
    for (hipStream_t stream = streams; stream; stream = stream->next)
        if (stream->capture == graph)
            stream->capture = NULL;
    graph->origin = NULL;
    *out = graph->is_spoiled ? NULL : graph;
    return *out ? hipSuccess : hipErrorStreamCaptureInvalidated;
}

static hipError_t get_status(hipStream_t handle, hipStreamCaptureStatus *out)
{
    hipStream_t stream = stream_of(handle);
    if (!stream)
        return hipErrorInvalidHandle;
    for (hipStream_t other = streams; !handle && other; other = other->next)
        if (other->capture && other->is_blocking)
            return hipErrorStreamCaptureImplicit;
    *out = !stream->capture              ? hipStreamCaptureStatusNone
           : stream->capture->is_spoiled ? hipStreamCaptureStatusInvalidated
                                         : hipStreamCaptureStatusActive;
    return hipSuccess;
}

static hipError_t launch(hipGraph_t graph, hipStream_t stream)
{
    hipError_t result = graph ? hipSuccess : hipErrorInvalidValue;
    for (size_t i = 0; !result && i < graph->count; i++)
        result = submit(stream, graph->work[i]);
    return result;
}

hipError_t hipStreamBeginCapture(hipStream_t stream, hipStreamCaptureMode mode)
{
    return CALL(stream ? begin(stream_of(stream), mode) : hipErrorStreamCaptureUnsupported);
}

hipError_t hipStreamEndCapture(hipStream_t stream, hipGraph_t *out)
{
    return CALL(end(stream_of(stream), out));
}

hipError_t hipStreamIsCapturing(hipStream_t stream, hipStreamCaptureStatus *out)
{
    return CALL(get_status(stream, out));
}

hipError_t hipThreadExchangeStreamCaptureMode(hipStreamCaptureMode *mode)
{
    hipStreamCaptureMode previous = thread_mode;
    thread_mode = *mode;
    *mode = previous;
    return CALL(hipSuccess);
}

hipError_t hipGraphInstantiateWithFlags(hipGraphExec_t *out, hipGraph_t graph,
                                        unsigned long long flags)
{
    *out = (hipGraphExec_t)graph;
    return CALL(graph && !flags ? hipSuccess : hipErrorInvalidValue);
}

hipError_t hipGraphLaunch(hipGraphExec_t graph, hipStream_t stream)
{
    return CALL(launch((hipGraph_t)graph, stream));
}
