/* Collects failed allocations with the figures of their moment. The driver's failures under one
 * request to a pool become one failure, of the pool's size. */
#pragma once

#include "analysis/evidence.h"

enum {
    VRS_MAX_FAILURES = 10000, /* for a process; beyond them only the latest are kept */
    VRS_MAX_OPEN_FAILURES = 64,
    VRS_POOL_ROUNDING_BYTES = 64 << 20, /* how far a pool may round a request up */
};

struct vrs_failure {
    vrs_failure_event event;
    uint64_t number; /* of its event among the failures, from 1 */
    uint64_t thread;
    uint64_t last_serial; /* of the allocations before it */
    const struct vrs_heap_state *heap;
    struct vrs_moment moment;
    struct vrs_evidence evidence;
    struct vrs_reading reading; /* the latest of any kind */
    vrs_heap_totals_event totals;
    struct vrs_whereabouts *whereabouts;
    const struct vrs_opaque_pool
        *asking_pool; /* the library's pool whose request it was, or NULL */
    const struct vrs_opaque_pool *largest_pool; /* of the opaque ones that held anything, or NULL */
    size_t opaque_pools;                        /* how many did */
    bool asked_upstream;         /* a failure of the heap beneath was folded into it */
    uint64_t upstream_bytes;     /* the least that such failures asked for; 0 when unknown */
    unsigned attempts;           /* of an opaque pool's, how many it stands for */
    bool is_folded;              /* into a later one of the same recovery */
    uint64_t omitted;            /* how many before it, on its memory, there was no room for */
    uint64_t omitted_recoveries; /* among those */
};

/* A zeroed one is empty. */
struct vrs_failures {
    VRS_ARRAY(struct vrs_failure) list;
    /* Those that a pool above may yet claim: their thread has allocated no block since. */
    size_t open[VRS_MAX_OPEN_FAILURES];
    size_t open_count;
    uint64_t events;
};

void vrs_failures_deinit(struct vrs_failures *failures);

/* False when out of memory. */
VRS_MUST_CHECK bool vrs_failures_add(struct vrs_failures *failures, struct vrs_ledger *ledger,
                                     const vrs_event *event);

/* For each allocation while `open_count` is not 0. */
void vrs_failures_note_alloc(struct vrs_failures *failures, const vrs_trace *trace,
                             const vrs_event *event, const struct vrs_block *block,
                             const struct vrs_block *segment);

/* `block` may be NULL. */
void vrs_failures_note_map(struct vrs_failures *failures, const vrs_event *event,
                           const struct vrs_block *block);

bool vrs_failures_is_open(const struct vrs_failures *failures, size_t index);
