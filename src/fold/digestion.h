/* The analyses that a fold runs: those of a report whose state is bounded, and can be written. */
#pragma once

#include "fold/summary.h"

enum {
    VRS_DIGEST_RECENT_FREES = 4096
};

/* A zeroed one may be deinitialised. It must not move. */
struct vrs_digestion {
    struct vrs_ledger ledger;
    struct vrs_failures failures;
    struct vrs_ranges ranges;
    struct vrs_growth growth;
    uint64_t time_ns; /* of the last event */
    uint64_t open_ranges;
    struct {
        uint64_t count;
        bool has_uncounted;
    } lost[VRS_EVENT_SUMMARY + 1]; /* by type */
    /* There is no second pass to watch an address in, so a double free is told by these. */
    struct vrs_recent_free {
        const struct vrs_book *book;
        uint64_t id, bytes;
        vrs_id stack;
    } recent_frees[VRS_DIGEST_RECENT_FREES];
};

/* Call vrs_digestion_deinit whatever this returns. This and the rest are false when out of memory.
 */
VRS_MUST_CHECK bool vrs_digestion_init(struct vrs_digestion *digestion, vrs_trace *trace,
                                       struct vrs_hindsight *hindsight);
void vrs_digestion_deinit(struct vrs_digestion *digestion);

/* `later_failures` is how many failure events are known to follow. */
VRS_MUST_CHECK bool vrs_digestion_add(struct vrs_digestion *digestion, const vrs_event *event,
                                      size_t later_failures);

void vrs_digestion_write(struct vrs_digestion *digestion, struct vrs_scribe *scribe);
