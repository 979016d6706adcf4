/*
 * Keeps what growing.h needs to tell whose live bytes, or blocks, keep rising.
 *
 * The run is cut into windows of equally many allocations, so that neither a slow start nor the
 * frees at exit distort it. For each stack and window we keep the *floor*: the least that was live.
 * Temporaries do not raise that, however large they are beside what leaks.
 */
#pragma once

#include "analysis/ledger.h"
#include "analysis/series.h"
#include "analysis/steps.h"

/* One charge's past. A charge that never holds anything for a whole window has none. */
struct vrs_charge_history {
    vrs_series floors, at_steps;
};

/* Moments of the run, at which something is noted of every stack. */
struct vrs_marks {
    struct vrs_mark {
        uint64_t serial, time_ns;
    } items[VRS_WINDOWS];
    size_t count;
    unsigned halvings; /* they are 2^halvings allocations, or steps, apart */
};

/* A zeroed one is empty. */
struct vrs_growth {
    uint64_t due_serial;      /* the allocation before which the open window closes, less one */
    struct vrs_marks windows; /* where each began; the last is still open */
    struct vrs_steps steps;
    struct vrs_marks step_starts;
    uint64_t step; /* the number of the next, among those of the chosen family */
    VRS_ARRAY(struct vrs_charge_history *) histories;
};

void vrs_growth_deinit(struct vrs_growth *growth);

/* Before an allocation, if the ledger's last serial is `due_serial`. False when out of memory. */
VRS_MUST_CHECK bool vrs_growth_next_window(struct vrs_growth *growth, struct vrs_ledger *ledger,
                                           const vrs_event *event);

/* For VRS_EVENT_RANGE_BEGIN. False when out of memory. */
VRS_MUST_CHECK bool vrs_growth_note_range(struct vrs_growth *growth, struct vrs_ledger *ledger,
                                          const vrs_event *event);

/* For a charge that has none. False when out of memory. */
VRS_MUST_CHECK bool vrs_growth_begin_history(struct vrs_growth *growth, struct vrs_ledger *ledger,
                                             struct vrs_charge *charge);
