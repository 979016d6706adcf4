#include "resource/resource.h"

#include <vramscope/runtimes.h>

struct callbacks {
    vrs_allocate_fn *allocate;
    vrs_deallocate_fn *deallocate;
    void *context;
};

static vrs_status call_allocate(void *state, size_t bytes, vrs_stream stream, void **out)
{
    const struct callbacks *callbacks = state;
    if (bytes && !(*out = callbacks->allocate(callbacks->context, bytes, stream)))
        return vrs_fail(VRS_ERROR_OUT_OF_MEMORY, "the callback has no memory for %zu bytes", bytes);
    return VRS_OK;
}

static void call_deallocate(void *state, void *ptr, size_t bytes, vrs_stream stream)
{
    const struct callbacks *callbacks = state;
    callbacks->deallocate(callbacks->context, ptr, bytes, stream);
}

vrs_status vrs_callback_resource_create(vrs_allocate_fn *allocate, vrs_deallocate_fn *deallocate,
                                        void *context, const vrs_callback_options *options,
                                        vrs_resource **out)
{
    static const vrs_resource_ops ops = {sizeof ops, call_allocate, call_deallocate, free};
    if (out)
        *out = NULL;
    if (!allocate || !deallocate || !out)
        return vrs_fail(VRS_ERROR_INVALID_ARGUMENT, "%s needs both callbacks and `out`", __func__);
    vrs_callback_options given = {0};
    vrs_status status = vrs_take_options(__func__, &given, sizeof given, options);
    if (status != VRS_OK)
        return status;
    return vrs_resource_adopt(
        (vrs_resource_options){.ops = &ops,
                               .state = VRS_NEW(struct callbacks, allocate, deallocate, context),
                               .name = "callback resource",
                               .alignment = given.alignment ?: 1,
                               .upstream = given.upstream,
                               .space = VRS_SPACE_HOST},
        out);
}
