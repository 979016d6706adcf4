/* Passes of the skyline, each with priorities that have learnt from the one before. */
#pragma once

#include "plan/pack/skyline.h"

struct vrs_pack_heuristic {
    struct vrs_skyline skyline;
    uint64_t passes, random;
};

/* Makes one more pass, and lowers `best` if it can. `goal_bytes` is the height to aim for. */
void vrs_pack_heuristic_pass(struct vrs_pack_heuristic *heuristic, uint64_t goal_bytes,
                             struct vrs_pack_layout *best);
