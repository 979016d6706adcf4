/*
 * Sorts any number of time intervals by their start, in bounded memory. Each full batch is sorted
 * and packed into a temporary file, and the batches are merged as they are read back. Traces are
 * nearly in order, so few batches overlap, and only those have a buffer.
 */
#pragma once

#include "base/array.h"

#include <stdio.h>

enum {
    VRS_SPOOL_BATCH = 1 << 16
};

struct vrs_spooled {
    uint64_t start_ns, length_ns;
    uint64_t track; /* the caller's; small numbers take less room */
};

/* A zeroed one is empty. */
struct vrs_spool {
    VRS_ARRAY(struct vrs_spooled) batch;
    VRS_ARRAY(struct vrs_spool_run) runs;
    FILE *file;
    uint64_t file_bytes;
    int error; /* the first errno that it met. It does nothing after that */
};

void vrs_spool_deinit(struct vrs_spool *spool);
void vrs_spool_add(struct vrs_spool *spool, struct vrs_spooled item);

/* Visits every item, in order of `start_ns`. Call it once, and then look at `error`. */
void vrs_spool_drain(struct vrs_spool *spool,
                     void (*visit)(void *context, const struct vrs_spooled *item), void *context);
