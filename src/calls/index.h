/* The inside of a vrs_calls: every call and every activity, packed into a few dozen bytes each. */
#pragma once

#include "calls/call.h"
#include "trace/follower.h"

struct vrs_work_entry {
    uint64_t correlation;
    size_t offset;
};

struct vrs_calls {
    struct vrs_explainer explainer;
    VRS_ARRAY(uint8_t) bytes;
    VRS_ARRAY(size_t) offsets;              /* of the calls */
    VRS_ARRAY(struct vrs_work_entry) works; /* by correlation, then by arrival */
    size_t sorted_works;
    uint64_t folded; /* calls that are not in the index */
    uint64_t passed; /* by the reading, folded or not; it begins again when a ring overtakes it */

    /* For a trace that was being written when it was opened. */
    struct vrs_follower follower;
    struct vrs_bookmark bookmark;
    char descriptor_path[32];
    bool has_ended;
};

/* Sets the error for NULL and for a number that no call has. */
vrs_status vrs_calls_fetch(vrs_calls *calls, vrs_id number, struct vrs_call *out);
