#include "resource/resource.h"

#include <vramscope/adaptors.h>

struct guard {
    vrs_resource *upstream;
    pthread_mutex_t mutex; /* recursive, since a failure callback under it may free through it */
};

static vrs_status allocate(void *state, size_t bytes, vrs_stream stream, void **out)
{
    struct guard *guard = state;
    VRS_HOLD(&guard->mutex);
    return vrs_allocate(guard->upstream, bytes, stream, out);
}

static void deallocate(void *state, void *ptr, size_t bytes, vrs_stream stream)
{
    struct guard *guard = state;
    VRS_HOLD(&guard->mutex);
    vrs_deallocate(guard->upstream, ptr, bytes, stream);
}

static vrs_status get_usage(void *state, vrs_resource_usage *out)
{
    struct guard *guard = state;
    VRS_HOLD(&guard->mutex);
    return vrs_resource_get_usage(guard->upstream, out);
}

static vrs_status trim(void *state, size_t keep_bytes)
{
    struct guard *guard = state;
    VRS_HOLD(&guard->mutex);
    return vrs_resource_trim(guard->upstream, keep_bytes);
}

static vrs_status prefetch(void *state, void *ptr, size_t bytes, vrs_stream stream)
{
    struct guard *guard = state;
    VRS_HOLD(&guard->mutex);
    return vrs_resource_prefetch(guard->upstream, ptr, bytes, stream);
}

vrs_status vrs_thread_safe_create(vrs_resource *upstream, vrs_resource **out)
{
    static const vrs_resource_ops ops = {sizeof ops, allocate, deallocate, free,
                                         get_usage,  trim,     prefetch};
    vrs_status status = vrs_check_stacking(__func__, upstream, out);
    if (status != VRS_OK)
        return status;
    struct guard *guard = VRS_NEW(struct guard, upstream, PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP);
    return vrs_adaptor_adopt("thread-safe adaptor", &ops, guard, upstream, out);
}
