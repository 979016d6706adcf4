/* The exact search: depth first, in runs that start afresh and remember where the trouble was. */
#pragma once

#include "base/hash.h"
#include "plan/pack/bounds.h"

#include <vramscope/pack.h>

struct vrs_pack_decision {
    struct vrs_digest state;
    struct vrs_pack_part part;
    size_t change_count; /* before it */
    uint32_t item;
    bool is_reversed; /* placing the item has failed, and that is now ruled out */
};

struct vrs_pack_search {
    struct vrs_pack_bounds bounds;
    uint64_t nodes, runs, random;
    VRS_ARRAY(struct vrs_pack_decision) decisions;
    double *priorities; /* of each item, in this run */
    double *trouble;    /* of each section: how often it failed, lately */
    uint64_t *offsets;
    struct vrs_digest *failed; /* a cache of states, made by the first run */
    size_t failed_count;
};

/* Call vrs_pack_search_deinit whatever this returns. */
vrs_status vrs_pack_search_init(struct vrs_pack_search *search,
                                const struct vrs_pack_problem *problem, struct vrs_arena *arena);
void vrs_pack_search_deinit(struct vrs_pack_search *search);

/* One more run, which sets `offsets` if it finds a packing. It ends as VRS_PACK_TIMED_OUT at a
 * limit, or after its share of dead ends. The shares grow, so some run gives an answer. */
vrs_status vrs_pack_search_run(struct vrs_pack_search *search, struct vrs_pack_limits limits,
                               vrs_pack_outcome *out);
