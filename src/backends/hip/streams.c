#include "streams.h"

#include "call.h"
#include "handles.h"
#include "runtime.h"
#include "service.h"

atomic_uint capture_count;
static struct directory devices, captures;

int device_of_stream(const void *stream)
{
    const struct listing *entry = directory_find(&devices, stream);
    return entry ? (int)entry->number : current_device();
}

bool is_running_work(void *stream)
{
    int status = 0;
    stream = plain_stream(stream);
    return !own.hipStreamIsCapturing || (TRY(hipStreamIsCapturing, stream, &status) && !status);
}

/* The default streams have one handle for all threads. */
static const void *key_of(const void *stream)
{
    return WORD(stream) > WORD(HIP_PER_THREAD_STREAM) ? stream : &is_inside;
}

static void forget_capture(const void *stream)
{
    HOLD_HANDLES;
    capture_count -= directory_find(&captures, key_of(stream)) != NULL;
    directory_remove(&captures, key_of(stream));
}

static void after_create(struct call *call)
{
    int device = call->result == HIP_OK ? current_device() : -1;
    HOLD_HANDLES;
    if (is_device(device))
        directory_put(&devices, *call->out, NULL, (uint64_t)device);
}

static void before_destroy(struct call *call)
{
    HOLD_HANDLES;
    directory_remove(&devices, call->stream);
}

static void after_destroy(struct call *call)
{
    if (call->result == HIP_OK)
        forget_capture(call->stream);
}

static void before_begin(struct call *call)
{
    (void)call;
    pause_service();
    capture_count++;
    resume_service();
}

static void after_begin(struct call *call)
{
    HOLD_HANDLES;
    if (call->result == HIP_OK && !directory_find(&captures, key_of(call->stream)))
        directory_put(&captures, key_of(call->stream), NULL, 0);
    else
        capture_count--;
}

static void after_end(struct call *call)
{
    if (call->result == HIP_OK || call->result == HIP_CAPTURE_INVALIDATED ||
        call->result == HIP_CAPTURE_UNJOINED)
        forget_capture(call->stream);
}

const struct hooks creating_stream = {NULL, after_create, FOR_MEMORY};
const struct hooks destroying_stream = {before_destroy, after_destroy, FOR_MEMORY};
const struct hooks beginning_capture = {before_begin, after_begin, FOR_MEMORY};
const struct hooks ending_capture = {NULL, after_end, FOR_MEMORY};
