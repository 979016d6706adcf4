#include "trace/follower.h"

#include "base/error.h"
#include "trace/cursor.h"

vrs_status vrs_follower_init(struct vrs_follower *follower, const char *path)
{
    *follower = (struct vrs_follower){.trace = vrs_trace_create(path)};
    return follower->trace ? VRS_OK : vrs_out_of_memory();
}

void vrs_follower_deinit(struct vrs_follower *follower)
{
    vrs_follower_close(follower);
    vrs_trace_close(follower->trace);
    *follower = (struct vrs_follower){0};
}

void vrs_follower_close(struct vrs_follower *follower)
{
    if (follower->is_open)
        vrs_container_deinit(&follower->container);
    vrs_array_deinit(&follower->chunks);
    follower->is_open = false;
}

/* A file that is being written is not compressed, so a record has an offset in it. */
static uint64_t payload_start(const struct vrs_chunk_ref *chunk)
{
    return chunk->offset + sizeof chunk->header;
}

static uint64_t payload_end(const struct vrs_chunk_ref *chunk)
{
    return payload_start(chunk) + (uint32_t)chunk->header.published;
}

static vrs_status read_definitions(struct vrs_follower *follower)
{
    struct vrs_container *container = &follower->container;
    vrs_status status = vrs_container_scan(container);
    if (status != VRS_OK)
        return status;
    container->known_definitions_end = follower->definitions_end;
    vrs_array_each(chunk, &container->chunks)
        if (chunk->header.lane == VRS_DEFINITIONS_LANE)
            follower->definitions_end = payload_end(chunk);
    return vrs_catalog_read(container, &follower->writer);
}

/* Events come from one scan and definitions from a later one, so that none uses an unknown id. */
vrs_status vrs_follower_open(struct vrs_follower *follower)
{
    struct vrs_container *container = &follower->container;
    follower->is_open = true;
    vrs_status status =
        vrs_container_init(container, follower->trace, follower->path ?: follower->trace->path);
    if (status == VRS_OK)
        status = vrs_container_scan(container);
    if (status != VRS_OK)
        return status;
    vrs_array_each(chunk, &container->chunks)
        if (chunk->header.lane != VRS_DEFINITIONS_LANE &&
            !vrs_array_push(&follower->chunks, *chunk))
            return vrs_out_of_memory();
    return read_definitions(follower);
}

/* The lanes that have something new. */
struct merge {
    VRS_ARRAY(struct vrs_cursor) cursors;
    VRS_ARRAY(struct vrs_cursor *) queue; /* those with an event, earliest first */
    struct vrs_bookmark *bookmark;
};

static void merge_deinit(struct merge *merge)
{
    vrs_array_each(cursor, &merge->cursors)
        vrs_cursor_deinit(cursor);
    vrs_array_deinit(&merge->cursors);
    vrs_array_deinit(&merge->queue);
}

/* For the chunks of one lane, from `first` up to `end`. */
static vrs_status resume_lane(struct merge *merge, struct vrs_container *container,
                              const struct vrs_chunk_ref *first, const struct vrs_chunk_ref *end)
{
    if (!vrs_array_extend(&merge->bookmark->lanes, (size_t)first->header.lane + 1))
        return vrs_out_of_memory();
    const struct vrs_lane_place *place = &merge->bookmark->lanes.items[first->header.lane];
    if (place->offset >= payload_end(end - 1))
        return VRS_OK;
    while (first + 1 < end && first[1].offset < place->offset)
        first++;
    if (!vrs_array_push(&merge->cursors, vrs_cursor_over(container, first + 1, end)))
        return vrs_out_of_memory();

    struct vrs_cursor *cursor = &merge->cursors.items[merge->cursors.count - 1];
    vrs_status status = vrs_container_load(container, first, &cursor->payload);
    if (status != VRS_OK || !cursor->payload.bytes.items)
        return status;
    cursor->end = cursor->payload.bytes.items + cursor->payload.size;
    cursor->at = cursor->payload.bytes.items +
                 vrs_min(vrs_excess(place->offset, payload_start(first)), cursor->payload.size);
    cursor->deltas = place->deltas;
    cursor->event.time_ns = place->time_ns;
    cursor->event.thread = place->thread;
    return VRS_OK;
}

/* Moves the bookmark past the cursor's event, and then decodes the next. */
static bool advance(struct merge *merge, struct vrs_cursor *cursor)
{
    const struct vrs_chunk_ref *chunk = cursor->next_chunk - 1;
    merge->bookmark->lanes.items[chunk->header.lane] = (struct vrs_lane_place){
        payload_start(chunk) + (uint64_t)(cursor->at - cursor->payload.bytes.items), cursor->deltas,
        cursor->event.time_ns, cursor->event.thread};
    return vrs_cursor_advance(cursor);
}

/* Equal times go by lane. */
static int by_time(const void *a, const void *b)
{
    const struct vrs_cursor *left = *(const void *const *)a, *right = *(const void *const *)b;
    return vrs_order(left->event.time_ns, right->event.time_ns)
               ?: vrs_order((uintptr_t)left, (uintptr_t)right);
}

static vrs_status merge_init(struct merge *merge, struct vrs_follower *follower)
{
    const struct vrs_chunk_ref *chunks = follower->chunks.items;
    for (size_t first = 0, end = 1; end <= follower->chunks.count; end++) {
        if (end < follower->chunks.count && chunks[end].header.lane == chunks[first].header.lane)
            continue;
        vrs_status status = resume_lane(merge, &follower->container, chunks + first, chunks + end);
        if (status != VRS_OK)
            return status;
        first = end;
    }
    vrs_array_each(cursor, &merge->cursors)
        if (advance(merge, cursor) && !vrs_array_push(&merge->queue, cursor))
            return vrs_out_of_memory();
    vrs_array_sort(&merge->queue, by_time);
    return VRS_OK;
}

vrs_status vrs_follower_read(struct vrs_follower *follower, struct vrs_bookmark *bookmark,
                             uint64_t until_ns, vrs_event_fn *visit, void *context)
{
    VRS_SCOPED(merge_deinit) struct merge merge = {.bookmark = bookmark};
    vrs_status status = merge_init(&merge, follower);
    if (status != VRS_OK)
        return status;

    struct vrs_cursor **queue = merge.queue.items;
    for (size_t count = merge.queue.count; count && queue[0]->event.time_ns <= until_ns;) {
        struct vrs_cursor *cursor = queue[0];
        if (!visit(context, &cursor->event))
            return vrs_out_of_memory();
        if (!advance(&merge, cursor)) {
            queue++;
            count--;
            continue;
        }
        size_t at = 0;
        for (; at + 1 < count && by_time(&queue[at + 1], &cursor) < 0; at++)
            queue[at] = queue[at + 1];
        queue[at] = cursor;
    }
    vrs_array_each(cursor, &merge.cursors)
        status = status ?: cursor->status;
    return status;
}
