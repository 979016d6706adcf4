#include "analysis/ranges.h"

void vrs_ranges_deinit(struct vrs_ranges *ranges)
{
    vrs_array_deinit(&ranges->list);
    vrs_array_deinit(&ranges->open);
    vrs_map_deinit(&ranges->by_name);
    vrs_arena_deinit(&ranges->arena);
}

bool vrs_ranges_find_or_add(struct vrs_ranges *ranges, struct vrs_memories *memories,
                            const char *name, struct vrs_range **out)
{
    struct vrs_digest key = vrs_digest_text((struct vrs_digest){0}, name);
    *out = vrs_map_get_pointer(&ranges->by_name, key.low, key.high);
    if (*out || ranges->list.count == VRS_MAX_RANGES)
        return true;
    struct vrs_range range = {vrs_arena_string(&ranges->arena, name), ranges->list.count};
    vrs_array_each(memory, &memories->list)
        if (!vrs_array_extend(&(*memory)->by_range, range.index + 1))
            return false;
    *out = vrs_arena_copy(&ranges->arena, &range, sizeof range);
    return !ranges->arena.exhausted && vrs_array_push(&ranges->list, *out) &&
           vrs_map_put(&ranges->by_name, key.low, key.high, (uintptr_t)*out);
}

/* Credits the open ranges with the highest level since the last of them opened or closed. */
static void settle(const struct vrs_ranges *ranges, struct vrs_memory *memory)
{
    if (memory->has_risen)
        vrs_array_each(range, &ranges->open) {
            struct vrs_range_use *use = &memory->by_range.items[(*range)->index];
            use->peak_bytes = vrs_max(use->peak_bytes, memory->recent_peak_bytes);
        }
    memory->recent_peak_bytes = memory->level.allocated_bytes;
    memory->has_risen = false;
}

static void cross(const struct vrs_ranges *ranges, struct vrs_memories *memories,
                  const struct vrs_range *range, bool opens)
{
    vrs_array_each(memory, &memories->list) {
        settle(ranges, *memory);
        struct vrs_range_use *use = &(*memory)->by_range.items[range->index];
        uint64_t bytes = (*memory)->level.allocated_bytes;
        use->peak_bytes = vrs_max(use->peak_bytes, bytes);
        use->net_bytes += opens ? -bytes : bytes;
    }
}

static bool begin(struct vrs_ranges *ranges, struct vrs_ledger *ledger, const vrs_event *event,
                  const struct vrs_range **crossed)
{
    struct vrs_range *range;
    if (!vrs_ranges_find_or_add(ranges, &ledger->memories, event->text, &range) ||
        !vrs_phases_begin(&ledger->phases, event, range))
        return false;
    ++*(range ? &range->entries : &ranges->omitted_entries);
    if (!range || range->open_visits++)
        return true;
    cross(ranges, &ledger->memories, range, true);
    *crossed = range;
    return vrs_array_push(&ranges->open, range);
}

static const struct vrs_range *end(struct vrs_ranges *ranges, struct vrs_ledger *ledger,
                                   const vrs_event *event)
{
    struct vrs_range *range = vrs_phases_end(&ledger->phases, event);
    if (!range || --range->open_visits)
        return NULL;
    cross(ranges, &ledger->memories, range, false);
    struct vrs_range **last = &ranges->open.items[--ranges->open.count], **at = last;
    while (*at != range)
        at--;
    *at = *last;
    return range;
}

bool vrs_ranges_apply(struct vrs_ranges *ranges, struct vrs_ledger *ledger, const vrs_event *event,
                      const struct vrs_range **crossed)
{
    *crossed = event->type == VRS_EVENT_RANGE_END ? end(ranges, ledger, event) : NULL;
    return event->type == VRS_EVENT_RANGE_END || vrs_phases_is_repeat(&ledger->phases, event) ||
           begin(ranges, ledger, event, crossed);
}

void vrs_ranges_close(const struct vrs_ranges *ranges, struct vrs_ledger *ledger)
{
    vrs_array_each(range, &ranges->open)
        cross(ranges, &ledger->memories, *range, false);
}

static int by_peak(const void *a, const void *b)
{
    const struct vrs_range_report *left = a, *right = b;
    return vrs_order(right->peak_allocated_bytes, left->peak_allocated_bytes)
               ?: (right->net_bytes > left->net_bytes) - (right->net_bytes < left->net_bytes)
               ?: strverscmp(left->name ?: "", right->name ?: "");
}

void vrs_ranges_summarise(const struct vrs_ranges *ranges, const struct vrs_memory *memory,
                          struct vrs_arena *arena, struct vrs_memory_report *out)
{
    out->ranges.items = vrs_arena_new(arena, struct vrs_range_report, ranges->list.count);
    for (size_t i = 0; out->ranges.items && i < ranges->list.count; i++) {
        const struct vrs_range *range = ranges->list.items[i];
        const struct vrs_range_use *use = &memory->by_range.items[i];
        out->ranges.items[out->ranges.count++] =
            (struct vrs_range_report){vrs_arena_string(arena, range->name), range->entries,
                                      use->peak_bytes, (int64_t)use->net_bytes};
    }
    vrs_sort(out->ranges.items, out->ranges.count, sizeof *out->ranges.items, by_peak);
}
