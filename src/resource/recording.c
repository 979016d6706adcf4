#include "resource/recording.h"

#include "recorder/heap.h"

#include <vramscope/backend.h>

/*
 * A failure is recorded once, by the lowest resource that meets it. But a sub-allocator's tries for
 * a segment are its own affair: only its giving up is recorded, with the cause of the last try.
 */
static __thread struct {
    unsigned segment_depth;
    unsigned failures;
    const vrs_resource *refuser; /* of the latest try; only the request's own resources look */
    size_t limit_bytes;
} request;

static vrs_heap *create_heap(const vrs_resource *resource, uint64_t flags)
{
    const vrs_resource *below = resource->upstream;
    while (below && !below->heap)
        below = below->upstream;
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
    resource->is_recorded = vrs_is_recording();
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

static vrs_heap *heap_for_failures(vrs_resource *resource)
{
    if (!resource->heap_for_failures)
        resource->heap_for_failures = resource->heap ?: create_heap(resource, 0);
    return resource->heap_for_failures;
}

static void record_failure(vrs_resource *resource, size_t bytes)
{
    vrs_resource_usage usage = {sizeof usage};
    if (request.refuser) {
        vrs_failure_event failure = {.heap = vrs_heap_id(heap_for_failures(resource)),
                                     .bytes = bytes,
                                     .stack = vrs_capture_stack(),
                                     .flags = VRS_FAILURE_LIMIT,
                                     .limit_bytes = request.limit_bytes,
                                     .limit_name = vrs_define_name(request.refuser->info.name)};
        vrs_record(VRS_EVENT_FAILURE, &failure, sizeof failure);
    } else if (resource->heap || resource->upstream) {
        if (resource->heap && resource->ops.get_usage)
            resource->ops.get_usage(resource->state, &usage);
        vrs_note_failure(heap_for_failures(resource), bytes, usage.largest_free_bytes);
    }
    request.failures++;
}

vrs_status vrs_recording_allocate(vrs_resource *resource, size_t bytes, vrs_stream stream,
                                  void **out)
{
    unsigned failures = request.failures;
    request.refuser = NULL;
    vrs_status status = resource->ops.allocate(resource->state, bytes, stream, out);
    if (status == VRS_OK)
        vrs_note_alloc(resource->heap, *out, bytes, stream);
    else if (status == VRS_ERROR_OUT_OF_MEMORY && !request.segment_depth &&
             request.failures == failures)
        record_failure(resource, bytes);
    if (status == VRS_OK || !request.segment_depth)
        request.refuser = NULL;
    return status;
}

vrs_status vrs_allocate_segment(vrs_resource *resource, size_t bytes, vrs_stream stream, void **out)
{
    request.segment_depth++;
    vrs_status status = vrs_allocate(vrs_resource_upstream(resource), bytes, stream, out);
    request.segment_depth--;
    if (status == VRS_OK)
        vrs_note_segment_alloc(resource->heap, *out, bytes);
    return status;
}

void vrs_deallocate_segment(vrs_resource *resource, void *ptr, size_t bytes, vrs_stream stream)
{
    if (resource)
        vrs_note_segment_free(resource->heap, ptr);
    vrs_deallocate(vrs_resource_upstream(resource), ptr, bytes, stream);
}
