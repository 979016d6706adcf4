#include "plan/pack/bounds.h"

#include "base/error.h"
#include "base/system.h"

enum {
    STEPS_PER_CLOCK = 1 << 18,
    MAX_CHANGES = 8000000,
};

/* Sizes are rounded up to the granule, which divides every offset. The buffer on top is spared
 * that, and it may be the one with the most padding. */
struct vrs_pack_pile {
    uint64_t bytes, padding_bytes;
};

static uint64_t common_divisor(uint64_t a, uint64_t b)
{
    while (b) {
        uint64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

vrs_status vrs_pack_bounds_init(struct vrs_pack_bounds *bounds,
                                const struct vrs_pack_problem *problem, struct vrs_arena *arena)
{
    *bounds = (struct vrs_pack_bounds){
        .problem = problem,
        .of = vrs_arena_new(arena, struct vrs_pack_bound, problem->item_count),
        .piles = vrs_arena_new(arena, struct vrs_pack_pile, problem->section_count),
        .by_least = vrs_arena_new(arena, uint32_t, problem->item_count),
    };
    if (arena->exhausted)
        return vrs_out_of_memory();
    for (uint32_t i = 0; i < problem->item_count; i++) {
        bounds->by_least[i] = i;
        bounds->granule_bytes =
            common_divisor(bounds->granule_bytes, problem->items[i].alignment_bytes);
    }
    return VRS_OK;
}

void vrs_pack_bounds_deinit(struct vrs_pack_bounds *bounds)
{
    vrs_array_deinit(&bounds->changes);
}

/* One check of a large problem is long, so the limits are watched within it. */
static bool spend(struct vrs_pack_bounds *bounds, uint64_t steps)
{
    bounds->steps += steps;
    if (bounds->steps >= bounds->clock_steps) {
        bounds->clock_steps = bounds->steps + STEPS_PER_CLOCK;
        bounds->is_stopped |= bounds->steps >= bounds->limits.steps ||
                              vrs_clock_ns(CLOCK_MONOTONIC) >= bounds->limits.deadline_ns;
    }
    return !bounds->is_stopped;
}

static struct vrs_pack_bound *change(struct vrs_pack_bounds *bounds, uint32_t item)
{
    struct vrs_pack_change entry = {bounds->of[item], item};
    bounds->exhausted |= !vrs_array_push(&bounds->changes, entry);
    bounds->is_stopped |= bounds->exhausted || bounds->changes.count > MAX_CHANGES;
    return &bounds->of[item];
}

void vrs_pack_undo(struct vrs_pack_bounds *bounds, size_t change_count)
{
    while (bounds->changes.count > change_count) {
        const struct vrs_pack_change *last = &bounds->changes.items[--bounds->changes.count];
        bounds->of[last->item] = last->before;
    }
}

static bool is_waiting_neighbour(const struct vrs_pack_bounds *bounds, uint32_t item,
                                 uint32_t other)
{
    const struct vrs_pack_item *a = &bounds->problem->items[item];
    const struct vrs_pack_item *b = &bounds->problem->items[other];
    return other != item && !bounds->of[other].is_placed && a->first < b->end && b->first < a->end;
}

void vrs_pack_place(struct vrs_pack_bounds *bounds, struct vrs_pack_part part, uint32_t item)
{
    const struct vrs_pack_item *items = bounds->problem->items;
    change(bounds, item)->is_placed = true;
    uint64_t top = bounds->of[item].least + items[item].size_bytes;
    for (uint32_t i = part.first; i < part.end && items[i].first < items[item].end; i++)
        if (is_waiting_neighbour(bounds, item, i) && bounds->of[i].support < top) {
            struct vrs_pack_bound *bound = change(bounds, i);
            bound->support = vrs_pack_align(&items[i], top);
            bound->least = vrs_max(bound->least, bound->support);
        }
}

static bool are_alike(const struct vrs_pack_item *a, const struct vrs_pack_item *b)
{
    return a->first == b->first && a->end == b->end && a->alignment_bytes == b->alignment_bytes;
}

/* What holds for a buffer holds for its twins. */
void vrs_pack_rule_out(struct vrs_pack_bounds *bounds, struct vrs_pack_part part, uint32_t item)
{
    const struct vrs_pack_item *items = bounds->problem->items;
    for (uint32_t i = part.first; i < part.end; i++)
        if (are_alike(&items[i], &items[item]) && items[i].size_bytes == items[item].size_bytes &&
            vrs_pack_can_rest(&bounds->of[i]))
            change(bounds, i)->least++;
}

/* Raises a buffer that needs a new support to the lowest that it could get. False if there can be
 * none, or if it would leave a hole that it fits itself. */
static bool lift(struct vrs_pack_bounds *bounds, struct vrs_pack_part part, uint32_t item,
                 uint64_t lowest_top)
{
    const struct vrs_pack_item *items = bounds->problem->items;
    uint64_t bottom = UINT64_MAX, top = UINT64_MAX;
    for (uint32_t i = part.first; i < part.end && items[i].first < items[item].end; i++)
        if (is_waiting_neighbour(bounds, item, i)) {
            bottom = vrs_min(bottom, bounds->of[i].least);
            top = vrs_min(top, bounds->of[i].least + items[i].size_bytes);
        }
    if (!spend(bounds, part.end - part.first) ||
        bounds->of[item].support + items[item].size_bytes <= bottom || lowest_top == UINT64_MAX)
        return false;
    uint64_t least = vrs_pack_align(&items[item], vrs_max(top, lowest_top));
    if (least > bounds->of[item].least)
        change(bounds, item)->least = least;
    return true;
}

/* An insertion sort, highest first, since little changes from one check to the next. */
static void sort_by_least(struct vrs_pack_bounds *bounds)
{
    uint32_t *order = bounds->by_least;
    for (uint32_t i = 1; i < bounds->problem->item_count; i++) {
        uint32_t item = order[i], at = i;
        for (; at && bounds->of[order[at - 1]].least < bounds->of[item].least; at--)
            order[at] = order[at - 1];
        order[at] = item;
        if (!spend(bounds, 1 + i - at))
            return;
    }
}

/* In each section, the buffers that cannot go below some height must fit above it. */
static bool stack_sections(struct vrs_pack_bounds *bounds, struct vrs_pack_part part,
                           uint32_t *out_section)
{
    const struct vrs_pack_problem *problem = bounds->problem;
    sort_by_least(bounds);
    memset(bounds->piles, 0, problem->section_count * sizeof *bounds->piles);
    for (uint32_t i = 0; i < problem->item_count; i++) {
        uint32_t index = bounds->by_least[i];
        struct vrs_pack_bound bound = bounds->of[index];
        if (index < part.first || index >= part.end || bound.is_placed)
            continue;
        struct vrs_pack_item item = problem->items[index];
        uint64_t room_bytes = vrs_excess(bounds->limits.capacity_bytes, bound.least);
        uint64_t granule = bounds->granule_bytes;
        uint64_t padding_bytes = granule > 1 ? granule - 1 - (item.size_bytes - 1) % granule : 0;
        if (!spend(bounds, item.end - item.first))
            return false;
        for (uint32_t at = item.first; at < item.end; at++) {
            struct vrs_pack_pile *pile = &bounds->piles[at];
            pile->bytes += item.size_bytes + padding_bytes;
            pile->padding_bytes = vrs_max(pile->padding_bytes, padding_bytes);
            if (pile->bytes - pile->padding_bytes > room_bytes) {
                *out_section = at;
                return false;
            }
        }
    }
    return true;
}

bool vrs_pack_check(struct vrs_pack_bounds *bounds, struct vrs_pack_part part,
                    uint32_t *out_section)
{
    const struct vrs_pack_item *items = bounds->problem->items;
    /* Every chain of supports begins at a buffer that can rest now. */
    uint64_t lowest_top = UINT64_MAX;
    for (uint32_t i = part.first; i < part.end; i++)
        if (vrs_pack_can_rest(&bounds->of[i]))
            lowest_top = vrs_min(lowest_top, bounds->of[i].least + items[i].size_bytes);
    for (uint32_t i = part.first; i < part.end; i++)
        if (bounds->of[i].least > bounds->of[i].support && !lift(bounds, part, i, lowest_top)) {
            *out_section = items[i].first;
            return false;
        }
    return stack_sections(bounds, part, out_section);
}
