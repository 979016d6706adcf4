/* One fast pass: whichever buffer can rest lowest goes next, and a priority breaks ties. */
#pragma once

#include "plan/pack/problem.h"

struct vrs_skyline {
    const struct vrs_pack_problem *problem;
    double *priorities; /* above 0, for each item; the caller sets them before a pass */
    uint64_t *offsets;  /* of the latest pass */
    uint64_t steps;     /* the work of all passes so far */

    uint32_t *leaves; /* the place of each item in `waiting` */
    struct vrs_skyline_node *waiting;
    struct vrs_skyline_ledge *ledges;
    uint32_t *lowest;
};

/* The problem has an item or more. All memory comes from the arena. */
vrs_status vrs_skyline_init(struct vrs_skyline *skyline, const struct vrs_pack_problem *problem,
                            struct vrs_arena *arena);

void vrs_skyline_pass(struct vrs_skyline *skyline);
