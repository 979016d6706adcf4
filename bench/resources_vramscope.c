/* vramscope's side of resources.c. */
#include "resources.h"

#include <stdio.h>
#include <stdlib.h>
#include <vramscope/adaptors.h>
#include <vramscope/suballocators.h>
#include <vramscope/tracking.h>

#define UNUSED __attribute__((unused))

static void require(vrs_status status)
{
    if (status == VRS_OK)
        return;
    fprintf(stderr, "resources: %s\n", vrs_last_error());
    exit(1);
}

static vrs_status fake_allocate(void *state UNUSED, size_t bytes, vrs_stream stream UNUSED,
                                void **out)
{
    *out = upstream_allocate(bytes);
    return *out ? VRS_OK : vrs_set_error(VRS_ERROR_OUT_OF_MEMORY, "the upstream is full");
}

static void fake_deallocate(void *state UNUSED, void *ptr, size_t bytes, vrs_stream stream UNUSED)
{
    upstream_deallocate(ptr, bytes);
}

static vrs_status record(void *state UNUSED, vrs_stream stream, void **event)
{
    *event = (char *)stream + 1;
    return event_call();
}

static vrs_status wait(void *state UNUSED, vrs_stream stream UNUSED, void *event UNUSED)
{
    return event_call();
}

static vrs_status synchronize(void *state UNUSED, void *event UNUSED)
{
    return event_call();
}

static void destroy_event(void *state UNUSED, void *event UNUSED)
{
    event_call();
}

static void *create(enum kind kind)
{
    static const vrs_resource_ops ops = {sizeof ops, fake_allocate, fake_deallocate};
    static const vrs_stream_ops streams = {sizeof streams, record, wait, synchronize,
                                           destroy_event};
    vrs_resource_options fake = {sizeof fake,
                                 &ops,
                                 .name = "fake",
                                 .alignment = VRS_ALIGNMENT,
                                 .space = VRS_SPACE_DEVICE,
                                 .stream_ops = &streams};
    vrs_tracking_options tracking = {sizeof tracking, .captures_stacks = kind == KIND_STACKS};
    vrs_logging_options logging = {sizeof logging, .flushes_each_row = true};
    vrs_resource *upstream, *resource;
    require(vrs_resource_create(&fake, &upstream));
    if (kind == KIND_BARE)
        return upstream;
    if (kind == KIND_POOL)
        require(vrs_pool_create(upstream, NULL, &resource));
    else if (kind == KIND_LOGGING)
        require(vrs_logging_create(upstream, "vramscope.csv", &logging, &resource));
    else
        require(vrs_tracking_create(upstream, &tracking, &resource));
    vrs_resource_release(upstream);
    return resource;
}

static void *allocate(void *resource, size_t bytes, void *stream)
{
    void *ptr;
    vrs_allocate(resource, bytes, stream, &ptr);
    return ptr;
}

static void deallocate(void *resource, void *ptr, size_t bytes, void *stream)
{
    vrs_deallocate(resource, ptr, bytes, stream);
}

static size_t tracked_bytes(void *resource)
{
    return vrs_tracking_allocated_bytes(resource);
}

static size_t list_tracked(void *resource, size_t room, struct tracked_block *out)
{
    vrs_snapshot *snapshot;
    require(vrs_tracking_snapshot(resource, &snapshot));
    size_t count = vrs_snapshot_count(snapshot);
    for (size_t i = 0; i < count && i < room; i++) {
        const vrs_tracked_block *block = vrs_snapshot_block(snapshot, i);
        out[i] = (struct tracked_block){block->ptr, block->bytes};
        for (size_t frame = 0; i < STACKS_CHECKED && frame < block->depth; frame++)
            out[i].stack_hash = out[i].stack_hash * 0x100000001b3 + (uintptr_t)block->stack[frame];
    }
    vrs_snapshot_destroy(snapshot);
    return count;
}

const struct side vramscope_side = {"vramscope", create,        allocate,
                                    deallocate,  tracked_bytes, list_tracked};
