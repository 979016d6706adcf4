#include "plan/pack/problem.h"

#include "base/array.h"
#include "base/error.h"

struct ending {
    uint64_t time;
    struct vrs_pack_item *item;
};

/* The index comes last, so that the order of the rows only tells identical buffers apart. */
static int compare_items(const void *left, const void *right)
{
    const struct vrs_pack_item *a = left, *b = right;
    int order = vrs_order(a->lower, b->lower) ?: vrs_order(b->upper, a->upper);
    order = order ?: vrs_order(b->size_bytes, a->size_bytes);
    order = order ?: vrs_order(b->alignment_bytes, a->alignment_bytes);
    return order ?: vrs_order(a->index, b->index);
}

static int compare_endings(const void *left, const void *right)
{
    const struct ending *a = left, *b = right;
    return vrs_order(a->time, b->time);
}

vrs_status vrs_pack_problem_init(struct vrs_pack_problem *problem, struct vrs_pack_item *items,
                                 size_t count, struct vrs_arena *arena)
{
    *problem = (struct vrs_pack_problem){.items = items, .item_count = (uint32_t)count};
    problem->load_bytes = vrs_arena_new(arena, uint64_t, count);
    struct ending *endings = vrs_arena_new(arena, struct ending, count);
    if (arena->exhausted)
        return vrs_out_of_memory();
    vrs_sort(items, count, sizeof *items, compare_items);
    for (size_t i = 0; i < count; i++)
        endings[i] = (struct ending){items[i].upper, &items[i]};
    vrs_sort(endings, count, sizeof *endings, compare_endings);

    uint64_t live_bytes = 0;
    for (size_t ended = 0, begun = 0; ended < count; ended++) {
        size_t before = begun;
        for (; begun < count && items[begun].lower < endings[ended].time; begun++) {
            items[begun].first = problem->section_count;
            live_bytes += items[begun].size_bytes;
        }
        if (begun > before)
            problem->load_bytes[problem->section_count++] = live_bytes;
        problem->lower_bound_bytes = vrs_max(problem->lower_bound_bytes, live_bytes);
        endings[ended].item->end = problem->section_count;
        live_bytes -= endings[ended].item->size_bytes;
    }
    return VRS_OK;
}

void vrs_pack_keep_lower(const struct vrs_pack_problem *problem, const uint64_t *offsets,
                         struct vrs_pack_layout *best)
{
    uint64_t height_bytes = 0;
    for (uint32_t i = 0; i < problem->item_count; i++)
        height_bytes = vrs_max(height_bytes, offsets[i] + problem->items[i].size_bytes);
    if (height_bytes < best->height_bytes) {
        memcpy(best->offsets, offsets, problem->item_count * sizeof *offsets);
        best->height_bytes = height_bytes;
    }
}
