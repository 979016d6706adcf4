#include "resource/recording.h"

#include "recorder/heap.h"

#include <vramscope/backend.h>

/*
 * A failure is recorded once, by the lowest resource that meets it. But a sub-allocator's tries for
 * a segment are its own affair: only its giving up is recorded, with the cause of the last try.
 */
static __thread struct request {
    unsigned quiet_depth;
    unsigned failures;
    const vrs_resource *refuser; /* of the latest try; only the request's own resources look */
    size_t limit_bytes;
} request;

/* The first resource from this one down that is a heap; NULL if none is. */
static const vrs_resource *nearest_heap(const vrs_resource *resource)
{
    while (resource && !resource->heap)
        resource = resource->upstream;
    return resource;
}

static vrs_heap *create_heap(const vrs_resource *resource, uint64_t flags)
{
    const vrs_resource *below = nearest_heap(resource->upstream);
    const vrs_resource_info *info = &resource->info;
    vrs_heap_options options = {sizeof options, info->name,   info->runtime,
                                info->space,    info->device, below ? below->heap : NULL,
                                flags};
    vrs_heap *heap = NULL;
    vrs_heap_create(&options, &heap);
    return heap;
}

void vrs_recording_begin(vrs_resource *resource, bool suballocates)
{
    resource->is_recorded = !resource->shuns_recording && vrs_is_recording();
    if (resource->is_recorded && (suballocates || !(resource->upstream || resource->info.runtime)))
        resource->heap = create_heap(resource, suballocates ? VRS_HEAP_CACHING : 0);
}

void vrs_recording_end(vrs_resource *resource)
{
    vrs_heap_destroy(resource->heap);
}

vrs_status vrs_resource_refuse(const vrs_resource *resource, size_t bytes, size_t limit_bytes)
{
    request.refuser = resource;
    request.limit_bytes = limit_bytes;
    return vrs_fail(VRS_ERROR_OUT_OF_MEMORY, "%zu bytes would take the %s past its limit of %zu",
                    bytes, resource ? resource->info.name : "resource", limit_bytes);
}

static void record_failure(vrs_resource *resource, size_t bytes, uint64_t flags)
{
    const vrs_resource *holder = nearest_heap(resource);
    if (!holder && !resource->heap_for_failures)
        resource->heap_for_failures = create_heap(resource, 0);
    vrs_id heap = vrs_heap_id(holder ? holder->heap : resource->heap_for_failures);
    if (!heap)
        return;

    vrs_resource_usage usage = {sizeof usage};
    if (holder && holder->ops.get_usage && vrs_resource_get_usage(resource, &usage) == VRS_OK) {
        vrs_heap_totals_event totals = {heap, VRS_TOTALS_LARGEST_FREE,
                                        .largest_free_bytes = usage.largest_free_bytes};
        vrs_record(VRS_EVENT_HEAP_TOTALS, &totals, sizeof totals);
    }
    vrs_failure_event failure = {heap, bytes, vrs_capture_stack(), flags};
    if (request.refuser) {
        char name[256];
        snprintf(name, sizeof name, "the limit of the %s", request.refuser->info.name);
        failure.flags |= VRS_FAILURE_LIMIT;
        failure.limit_bytes = request.limit_bytes;
        failure.limit_name = vrs_define_name(name);
    }
    vrs_record(VRS_EVENT_FAILURE, &failure, sizeof failure);
}

vrs_status vrs_recording_allocate(vrs_resource *resource, size_t bytes, vrs_stream stream,
                                  void **out)
{
    unsigned failures = request.failures;
    request.refuser = NULL;
    vrs_status status = resource->ops.allocate(resource->state, bytes, stream, out);
    if (status == VRS_OK)
        vrs_note_alloc(resource->heap, *out, bytes, stream);
    if (status == VRS_ERROR_OUT_OF_MEMORY && !request.quiet_depth && request.failures == failures) {
        bool is_a_runtimes = !resource->heap && !resource->upstream && !request.refuser;
        if (!is_a_runtimes)
            record_failure(resource, bytes, 0);
        request.failures++;
    }
    if (status == VRS_OK || !request.quiet_depth)
        request.refuser = NULL;
    return status;
}

vrs_status vrs_allocate_quietly(vrs_resource *resource, size_t bytes, vrs_stream stream, void **out)
{
    request.quiet_depth++;
    vrs_status status = vrs_allocate(resource, bytes, stream, out);
    request.quiet_depth--;
    return status;
}

bool vrs_recording_call_back(vrs_resource *resource, vrs_failure_fn *callback, void *context,
                             size_t bytes, vrs_stream stream)
{
    struct request interrupted = request;
    if (resource->is_recorded && !request.quiet_depth)
        record_failure(resource, bytes, VRS_FAILURE_MAY_RETRY);
    request = (struct request){0};
    bool should_retry = callback(context, bytes, stream);
    request = interrupted;
    return should_retry;
}

vrs_status vrs_allocate_segment(vrs_resource *resource, size_t bytes, vrs_stream stream, void **out)
{
    vrs_status status = vrs_allocate_quietly(vrs_resource_upstream(resource), bytes, stream, out);
    if (status != VRS_OK)
        return status;
    /* A user's resource may pass on malloc's NULL, and blocks would be cut from address 0. */
    if (bytes && !*out)
        return vrs_fail(VRS_ERROR_OUT_OF_MEMORY, "the %s gave NULL for %zu bytes, and no error",
                        resource->upstream->info.name, bytes);
    vrs_note_segment_alloc(resource->heap, *out, bytes);
    return VRS_OK;
}

void vrs_deallocate_segment(vrs_resource *resource, void *ptr, size_t bytes, vrs_stream stream)
{
    if (resource)
        vrs_note_segment_free(resource->heap, ptr);
    vrs_deallocate(vrs_resource_upstream(resource), ptr, bytes, stream);
}
