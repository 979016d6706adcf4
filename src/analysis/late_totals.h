/* A pool's totals may arrive seconds after they held. One pass collects those, and the next gets
 * them at their own times. */
#pragma once

#include "trace/model.h"

enum {
    VRS_MAX_LATE_TOTALS = 1 << 18 /* further ones count when they arrive */
};

struct vrs_late_total {
    vrs_heap_totals_event totals;
    size_t arrival; /* its number, which orders those of one time */
};

/* A zeroed one is empty. */
struct vrs_late_totals {
    VRS_ARRAY(struct vrs_late_total) list;
    bool has_overflowed;
    uint64_t horizon_ns; /* none can be moved to before the end of a folded part */
};

static inline bool vrs_totals_are_late(const vrs_event *event)
{
    return event->totals.as_of_ns && event->totals.as_of_ns < event->time_ns;
}

/* For each late one, in the first pass. False when out of memory. */
VRS_MUST_CHECK bool vrs_late_totals_add(struct vrs_late_totals *late, const vrs_event *event);

/* Another source's events, with the collected totals moved. It serves one pass and owns nothing. */
struct vrs_retimed_source {
    struct vrs_source source, *inner;
    const struct vrs_late_totals *late;
    size_t given, skipped;
    bool is_ahead; /* `ahead` has been read from `inner`, and not yet passed on */
    const vrs_event *ahead;
    vrs_event moved;
};

/* Returns the source to read: `inner` itself if nothing was late. */
struct vrs_source *vrs_retime(struct vrs_source *inner, struct vrs_late_totals *late,
                              struct vrs_retimed_source *storage);
