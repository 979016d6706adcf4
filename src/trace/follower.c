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

/* A file that is being written is not compressed, so a record has a position in its lane. */
static uint64_t payload_start(const struct vrs_chunk_ref *chunk)
{
    return chunk->position + sizeof chunk->header;
}

static uint64_t payload_end(const struct vrs_chunk_ref *chunk)
{
    return payload_start(chunk) + (uint32_t)chunk->header.published;
}

static vrs_status read_definitions(struct vrs_follower *follower)
{
    struct vrs_container *container = &follower->container;
    vrs_status status = vrs_container_scan_definitions(container);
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
    container->ring.copies_slots = follower->copies_slots;
    if (status == VRS_OK)
        status = vrs_container_scan(container);
    if (status != VRS_OK)
        return status;
    vrs_array_each(chunk, &container->chunks) {
        chunk->straddles = false; /* the bookmarks see to that */
        if (chunk->header.lane != VRS_DEFINITIONS_LANE &&
            !vrs_array_push(&follower->chunks, *chunk))
            return vrs_out_of_memory();
    }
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
    if (place->position >= payload_end(end - 1))
        return VRS_OK;
    while (first + 1 < end && first[1].position < place->position)
        first++;
    if (!vrs_array_push(&merge->cursors, vrs_cursor_over(container, first + 1, end)))
        return vrs_out_of_memory();

    struct vrs_cursor *cursor = &merge->cursors.items[merge->cursors.count - 1];
    vrs_status status = vrs_container_load(container, first, &cursor->payload);
    if (status != VRS_OK || !cursor->payload.bytes.items)
        return status;
    cursor->end = cursor->payload.bytes.items + cursor->payload.size;
    cursor->at = cursor->payload.bytes.items +
                 vrs_min(vrs_excess(place->position, payload_start(first)), cursor->payload.size);
    if (place->position > payload_start(first))
        cursor->deltas = place->deltas;
    cursor->event.time_ns = place->time_ns;
    if (first->tag && merge->bookmark->horizon_ns) /* as vrs_ring_trim does */
        cursor->event.time_ns = vrs_max(place->time_ns, merge->bookmark->horizon_ns + 1);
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

static uint64_t position_in(const struct vrs_bookmark *bookmark, size_t lane)
{
    return lane < bookmark->lanes.count ? bookmark->lanes.items[lane].position : 0;
}

bool vrs_follower_has_overtaken(const struct vrs_follower *follower,
                                const struct vrs_bookmark *bookmark)
{
    const struct vrs_ring_view *ring = &follower->container.ring;
    if (!bookmark->has_begun || bookmark->horizon_ns == ring->horizon_ns)
        return bookmark->was_overtaken;
    for (size_t lane = VRS_RESERVE_LANE; lane < ring->places.count; lane++)
        if (position_in(bookmark, lane) < ring->places.items[lane].position)
            return true;
    return bookmark->was_overtaken || position_in(bookmark, VRS_FOLDED_LANE) < bookmark->folded_end;
}

static bool place_in_ring(struct vrs_bookmark *bookmark, const struct vrs_ring_view *ring)
{
    if (!vrs_array_extend(&bookmark->lanes, vrs_max(ring->places.count, VRS_FIRST_RING_LANE)))
        return false;
    if (!bookmark->has_begun) {
        for (size_t lane = VRS_RESERVE_LANE; lane < ring->places.count; lane++)
            bookmark->lanes.items[lane] = ring->places.items[lane];
        bookmark->has_begun = true;
        bookmark->horizon_ns = ring->horizon_ns;
        bookmark->folded_end = ring->folded_end;
    } else if (bookmark->horizon_ns != ring->horizon_ns) {
        bookmark->lanes.items[VRS_FOLDED_LANE].position = UINT64_MAX;
    }
    return true;
}

static vrs_status merge_init(struct merge *merge, struct vrs_follower *follower)
{
    if (vrs_container_is_ring(&follower->container) &&
        !place_in_ring(merge->bookmark, &follower->container.ring))
        return vrs_out_of_memory();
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
    bookmark->was_overtaken |= follower->container.ring.was_overtaken;
    return status;
}
