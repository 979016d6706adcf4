/* Events that came in any order, kept in a few bytes each until they can be read in order. */
#pragma once

#include "base/arena.h"
#include "base/array.h"
#include "trace/model.h"

struct vrs_stored {
    uint64_t time_ns;
    uint64_t offset; /* into `bytes` */
};

/* A zeroed one is empty. */
struct vrs_store {
    VRS_ARRAY(struct vrs_stored) index;
    VRS_ARRAY(uint8_t) bytes;
    uint64_t earliest_ns; /* of all the times but 0 */
    bool is_unordered;
};

void vrs_store_deinit(struct vrs_store *store);

/* False when out of memory. */
VRS_MUST_CHECK bool vrs_store_add(struct vrs_store *store, const vrs_event *event);

/* Moves the events into a source, where the earliest time is 0. NULL when out of memory. */
struct vrs_source *vrs_store_play(struct vrs_store *store);
