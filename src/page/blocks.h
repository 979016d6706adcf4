/* The blocks that are live at a point of a playback. A zeroed table is empty. */
#pragma once

#include "pass/playback.h"

struct vrs_mapping {
    uint64_t address, bytes;
};

struct vrs_seen_block {
    struct vrs_birth birth;
    vrs_alloc_event alloc;
    size_t memory, site; /* the site is for an allocated one */
    VRS_ARRAY(struct vrs_mapping) mappings;
    struct vrs_seen_block *next_spare;
};

struct vrs_seen_blocks {
    struct vrs_map by_serial;
    struct vrs_seen_block *spares;
    struct vrs_arena arena;
};

void vrs_seen_blocks_deinit(struct vrs_seen_blocks *blocks);

/* NULL when out of memory. */
struct vrs_seen_block *vrs_seen_blocks_add(struct vrs_seen_blocks *blocks,
                                           const struct vrs_cue *cue,
                                           const struct vrs_birth *birth);

/* NULL if there is none such. The result is good until the next one is added. */
const struct vrs_seen_block *vrs_seen_blocks_take(struct vrs_seen_blocks *blocks, uint64_t serial);

/* For VRS_EVENT_MAP and VRS_EVENT_UNMAP. False when out of memory. */
VRS_MUST_CHECK bool vrs_seen_blocks_map(struct vrs_seen_blocks *blocks, uint64_t serial,
                                        const vrs_event *event);
