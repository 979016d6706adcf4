/*
 * A partial packing, and what follows from it for the buffers that are still to be placed.
 *
 * Any packing can be let down until each buffer rests on the floor or on another, so only those are
 * considered. They are built from the bottom: a buffer that waits ends up above every placed one
 * that it meets in time.
 */
#pragma once

#include "base/array.h"
#include "plan/pack/problem.h"

struct vrs_pack_bound {
    uint64_t support; /* where it would rest on what is placed */
    uint64_t least;   /* its lowest possible offset. If above `support`, it needs a new support */
    bool is_placed;   /* at `least` */
};

struct vrs_pack_limits {
    uint64_t capacity_bytes;
    uint64_t deadline_ns; /* by CLOCK_MONOTONIC */
    uint64_t steps;       /* in all */
};

/* Items from `first` up to `end`. Those that wait meet no other that waits. */
struct vrs_pack_part {
    uint32_t first, end;
};

struct vrs_pack_change {
    struct vrs_pack_bound before;
    uint32_t item;
};

struct vrs_pack_bounds {
    const struct vrs_pack_problem *problem;
    struct vrs_pack_limits limits;
    struct vrs_pack_bound *of; /* each item */
    VRS_ARRAY(struct vrs_pack_change) changes;
    uint64_t steps;  /* the work so far */
    bool is_stopped; /* by a limit or for lack of memory, so the latest check shows nothing */
    bool exhausted;

    uint64_t clock_steps, granule_bytes;
    uint32_t *by_least;
    struct vrs_pack_pile *piles; /* of each section */
};

/* Call vrs_pack_bounds_deinit whatever this returns. */
vrs_status vrs_pack_bounds_init(struct vrs_pack_bounds *bounds,
                                const struct vrs_pack_problem *problem, struct vrs_arena *arena);
void vrs_pack_bounds_deinit(struct vrs_pack_bounds *bounds);

/* Goes back to when there were this many changes. */
void vrs_pack_undo(struct vrs_pack_bounds *bounds, size_t change_count);

/* Puts a buffer on its support. None that it meets may have a lower `least`. */
void vrs_pack_place(struct vrs_pack_bounds *bounds, struct vrs_pack_part part, uint32_t item);

/* Notes that no packing has this buffer on its present support. */
void vrs_pack_rule_out(struct vrs_pack_bounds *bounds, struct vrs_pack_part part, uint32_t item);

/* Tightens the bounds. False if the part cannot be completed, with the section that shows it. */
bool vrs_pack_check(struct vrs_pack_bounds *bounds, struct vrs_pack_part part,
                    uint32_t *out_section);

static inline bool vrs_pack_can_rest(const struct vrs_pack_bound *bound)
{
    return !bound->is_placed && bound->least == bound->support;
}
