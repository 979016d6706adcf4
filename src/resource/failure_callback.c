#include "resource/recording.h"

struct handler {
    vrs_resource *upstream, *self;
    vrs_failure_fn *callback;
    void *context;
};

static vrs_status allocate(void *state, size_t bytes, vrs_stream stream, void **out)
{
    const struct handler *handler = state;
    for (;;) {
        vrs_status status = vrs_allocate_quietly(handler->upstream, bytes, stream, out);
        if (status != VRS_ERROR_OUT_OF_MEMORY)
            return status;
        /* What the callback tries may fail too, and would replace the message. */
        VRS_AUTO_FREE char *cause = strdup(vrs_last_error());
        if (!vrs_recording_call_back(handler->self, handler->callback, handler->context, bytes,
                                     stream))
            return vrs_fail(status, "%s", cause ?: "out of memory");
    }
}

vrs_status vrs_failure_callback_create(vrs_resource *upstream, vrs_failure_fn *callback,
                                       void *context, vrs_resource **out)
{
    static const vrs_resource_ops ops = {sizeof ops, allocate, vrs_pass_deallocate, free};
    vrs_status status = vrs_check_stacking(__func__, upstream, out);
    if (status != VRS_OK)
        return status;
    if (!callback)
        return vrs_fail(VRS_ERROR_INVALID_ARGUMENT, "%s needs a callback", __func__);
    struct handler *handler = VRS_NEW(struct handler, upstream, NULL, callback, context);
    status = vrs_adaptor_adopt("failure callback adaptor", &ops, handler, upstream, out);
    if (status == VRS_OK)
        handler->self = *out;
    return status;
}
