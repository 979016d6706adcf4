/* Where a schedule's memory goes, step by step. */
#pragma once

#include "plan/graph/schedule.h"

struct vrs_live_tensor {
    const vrs_tensor
        *tensor; /* the last that was written there, or the one that a workspace makes */
    bool is_workspace;
    uint64_t bytes;
    size_t first_step, last_step; /* of its storage, which it may have taken over in place */
};

struct vrs_plan_profile {
    uint64_t *live_bytes; /* by step: its held_bytes, less dead buffers that await reuse */
    size_t peak_step;
    VRS_ARRAY(struct vrs_live_tensor) at_peak; /* largest first */
};

/* Free it. NULL when out of memory. */
uint64_t *vrs_live_bytes_by_step(const struct vrs_schedule *schedule, bool counts_caches);

/* Fills a zeroed profile. Call vrs_plan_profile_deinit whatever this returns. */
vrs_status vrs_plan_profile_init(struct vrs_plan_profile *profile,
                                 const struct vrs_schedule *schedule);
void vrs_plan_profile_deinit(struct vrs_plan_profile *profile);
