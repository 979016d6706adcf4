/* Goes through a trace's calls in order, each with its device work, in bounded memory. */
#pragma once

#include "calls/watch.h"

struct vrs_walked_call {
    struct vrs_call call;
    vrs_id number; /* as in a vrs_calls */
    struct vrs_sighting sighting;
};

/* A status other than VRS_OK ends the walk. */
typedef vrs_status vrs_call_fn(void *context, struct vrs_explainer *explainer,
                               const struct vrs_walked_call *call);

/* Without `wants_work` no call has any, and one pass is always enough. `watch` may be NULL. */
vrs_status vrs_walk_calls(vrs_trace *trace, bool wants_work, struct vrs_watch *watch,
                          vrs_call_fn *visit, void *context);
