/* Buffers to pack, with time cut into sections: one for each largest set that is live at once. */
#pragma once

#include "base/arena.h"

#include <vramscope/status.h>

struct vrs_pack_item {
    uint64_t lower, upper, size_bytes, alignment_bytes; /* neither empty, nor aligned to 0 */
    uint32_t index;                                     /* among all the buffers */
    uint32_t first, end;                                /* its sections */
};

struct vrs_pack_problem {
    struct vrs_pack_item *items; /* by `first` */
    uint32_t item_count, section_count;
    uint64_t *load_bytes; /* of each section */
    uint64_t lower_bound_bytes;
};

/* Offsets, in the order of a problem's items. */
struct vrs_pack_layout {
    uint64_t *offsets;
    uint64_t height_bytes;
};

/* Sorts `items`, gives them their sections, and keeps them. The rest comes from the arena. */
vrs_status vrs_pack_problem_init(struct vrs_pack_problem *problem, struct vrs_pack_item *items,
                                 size_t count, struct vrs_arena *arena);

/* Makes `best` a copy of `offsets`, if they are lower. */
void vrs_pack_keep_lower(const struct vrs_pack_problem *problem, const uint64_t *offsets,
                         struct vrs_pack_layout *best);

/* The first offset from `floor` up that the item may have. */
static inline uint64_t vrs_pack_align(const struct vrs_pack_item *item, uint64_t floor)
{
    uint64_t unit = item->alignment_bytes;
    return unit & (unit - 1) ? (floor + unit - 1) / unit * unit : vrs_round_up(floor, unit);
}

/* From 0 up to 1. The sequence is fixed, so that results repeat. */
static inline double vrs_pack_random(uint64_t *state)
{
    *state = *state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (double)(*state >> 40) / (1 << 24);
}
