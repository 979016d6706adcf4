/*
 * Lays one memory out as PyTorch would have it: segments that do not overlap, and every allocated
 * block inside them. The two always add up to the ledger's reserved and allocated bytes.
 *
 * The segments are the outermost blocks. Where that cannot be, as when a pool's blocks have no
 * addresses, each block gets a segment of its own. Whatever else is reserved is one more segment,
 * the cache, which grows and shrinks at its end. What has no usable address gets a made-up one.
 */
#pragma once

#include "pass/playback.h"

struct vrs_piece {
    uint64_t address, bytes, stream;
    const vrs_stack *stack; /* NULL for the cache */
};

enum vrs_move {
    VRS_MOVE_ALLOC,
    VRS_MOVE_FREE,
    VRS_MOVE_SEGMENT_ALLOC,
    VRS_MOVE_SEGMENT_FREE,
    VRS_MOVE_SEGMENT_MAP, /* this and the next: neighbours merge, and may be parted anywhere */
    VRS_MOVE_SEGMENT_UNMAP,
};

struct vrs_layout_listener {
    vrs_status (*moved)(struct vrs_layout_listener *listener, enum vrs_move move,
                        const struct vrs_piece *piece, uint64_t time_ns);
    /* For each failure event of the process. */
    vrs_status (*failed)(struct vrs_layout_listener *listener, uint64_t time_ns);
};

/* A zeroed one with `memory` set is ready to be planned. */
struct vrs_segment_layout {
    size_t memory;      /* its place in the report */
    bool is_regrouped;  /* each block has a segment of its own */
    bool is_expandable; /* a block spans segments, so all that touch are merged */
    bool has_made_up_blocks;
    VRS_ARRAY(struct vrs_piece) segments, blocks; /* at the end, by address */
};

void vrs_segment_layout_deinit(struct vrs_segment_layout *layout);

vrs_status vrs_segment_layout_plan(struct vrs_segment_layout *layout,
                                   const struct vrs_findings *findings);

/* Tells of each move on the way to the planned end. */
vrs_status vrs_segment_layout_play(const struct vrs_segment_layout *layout,
                                   const struct vrs_findings *findings,
                                   struct vrs_layout_listener *listener);
