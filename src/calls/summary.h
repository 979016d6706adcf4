/* Counts and times of calls, by their function's name. A zeroed summary is empty. */
#pragma once

#include "calls/call.h"

struct vrs_function_tally {
    const char *name;
    uint64_t count, failures;
    bool has_results; /* otherwise `failures` is not known */
    uint64_t total_ns, min_ns, max_ns;
};

struct vrs_call_summary {
    VRS_ARRAY(struct vrs_function_tally) functions;
    struct vrs_map places; /* a digest of a name -> its place, from 1 */
    struct vrs_arena arena;
};

void vrs_call_summary_deinit(struct vrs_call_summary *summary);

/* False when out of memory. */
VRS_MUST_CHECK bool vrs_call_summary_add(struct vrs_call_summary *summary, const char *function,
                                         const struct vrs_call *call);

/* Puts the most time first. Nothing may be added after it. */
void vrs_call_summary_sort(struct vrs_call_summary *summary);
