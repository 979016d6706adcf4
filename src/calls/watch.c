#include "calls/watch.h"

void vrs_watch_deinit(struct vrs_watch *watch)
{
    vrs_array_deinit(&watch->live);
    *watch = (struct vrs_watch){watch->address};
}

static void note_change(struct vrs_watch *watch, struct vrs_watched_block block,
                        const vrs_event *event)
{
    watch->changed = block;
    watch->changed_ns = event->time_ns;
    watch->changed_thread = event->thread;
    watch->is_change_fresh = true;
}

static bool begin(struct vrs_watch *watch, struct vrs_watched_block block, const vrs_event *event)
{
    if (watch->address - block.start >= block.bytes)
        return true;
    note_change(watch, block, event);
    return vrs_array_push(&watch->live, block);
}

static bool is_ended_by(const struct vrs_watched_block *block, const vrs_event *event)
{
    if (event->type == VRS_EVENT_UNMAP)
        return block->heap == event->map.heap && block->id == event->map.block &&
               block->start == event->map.address;
    return event->type == VRS_EVENT_FREE
               ? block->heap == event->free.heap && block->id == event->free.block
               : block->heap == event->heap_end.heap;
}

static void end(struct vrs_watch *watch, const vrs_event *event)
{
    for (size_t i = watch->live.count; i-- > 0;) {
        struct vrs_watched_block *block = &watch->live.items[i];
        if (is_ended_by(block, event)) {
            note_change(watch, *block, event);
            *block = watch->live.items[--watch->live.count];
        }
    }
}

bool vrs_watch_apply(struct vrs_watch *watch, const vrs_trace *trace, const vrs_event *event)
{
    const vrs_alloc_event *alloc = &event->alloc;
    const vrs_map_event *map = &event->map;
    switch (event->type) {
    case VRS_EVENT_ALLOC: {
        bool is_handle = alloc->flags & VRS_BLOCK_HANDLE ||
                         vrs_trace_heap(trace, alloc->heap)->flags & VRS_HEAP_HANDLES;
        return begin(watch,
                     (struct vrs_watched_block){alloc->heap, alloc->block, alloc->block,
                                                is_handle ? 1 : alloc->bytes},
                     event);
    }
    case VRS_EVENT_MAP:
        return begin(watch,
                     (struct vrs_watched_block){map->heap, map->block, map->address, map->bytes},
                     event);
    case VRS_EVENT_UNMAP:
    case VRS_EVENT_FREE:
    case VRS_EVENT_HEAP_END:
        end(watch, event);
        return true;
    default:
        return true;
    }
}

static bool releases(const char *function)
{
    return strstr(function, "Free") || strstr(function, "Unmap") ||
           strstr(function, "Unregister") || strstr(function, "Close");
}

struct vrs_sighting vrs_watch_sight(struct vrs_watch *watch, const char *function,
                                    const struct vrs_call *call)
{
    struct vrs_sighting sighting = {0};
    bool is_own = watch->changed_thread == call->thread,
         is_during = watch->changed_ns >= call->event.start_ns;
    /* A free may be recorded just before its call begins. */
    if (watch->changed.bytes &&
        (is_during || (is_own && watch->is_change_fresh && releases(function))))
        sighting =
            (struct vrs_sighting){watch->changed.start, watch->changed.bytes, is_own && is_during};
    watch->is_change_fresh &= !is_own;
    vrs_array_each(block, &watch->live)
        if (!sighting.bytes || block->bytes < sighting.bytes) {
            sighting.start = block->start;
            sighting.bytes = block->bytes;
        }
    return sighting;
}
