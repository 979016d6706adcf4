/* Plays one memory's requests to several allocators at once, each on a device of its own. */
#pragma once

#include "plan/replay/survey.h"

enum {
    VRS_MAX_TRIALS = 2 * VRS_ALLOCATORS
};

/* The first request that did not fit. */
struct vrs_misfit {
    uint64_t number; /* among the history's requests, from 1; 0 for what was there before it */
    uint64_t time_ns, bytes;
    uint64_t live_bytes, reserved_bytes; /* without it */
    bool was_recorded;                   /* it failed in the recorded run too */
    vrs_id stack;
};

struct vrs_trial {
    const struct vrs_allocator *allocator;
    enum vrs_segment_order order;
    bool inherits; /* the recorded segments */
    /* It gets what the recorded run got, and nothing else: a request that succeeded may pass the
     * limit, and one that failed fails. */
    bool is_check;
    struct vrs_model_device device; /* give it a size and a limit */

    bool has_failed;
    struct vrs_misfit misfit;
    uint64_t agreements; /* requests after which it had reserved just what the recorded run had */
};

struct vrs_trials {
    struct vrs_trial items[VRS_MAX_TRIALS];
    size_t count;
    uint64_t requests, failed_requests; /* in the history; the first includes the second */
    uint64_t beside_peak_bytes;         /* of the blocks that went straight to the device */
};

vrs_status vrs_trials_run(const struct vrs_survey *survey, struct vrs_trials *trials);
