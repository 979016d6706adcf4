/* Where a memory's blocks lay in its segments at one moment. */
#pragma once

#include "page/blocks.h"

enum vrs_segment_kind {
    VRS_SEGMENT_POOL,
    VRS_SEGMENT_BLOCK,
    VRS_SEGMENT_OPAQUE,
};

/* One block, or several neighbours and the holes between them. */
struct vrs_map_piece {
    uint64_t offset, span_bytes;
    struct vrs_tally tally;
    size_t site; /* of its largest block */
    uint64_t largest_bytes;
};

struct vrs_map_segment {
    enum vrs_segment_kind kind;
    uint64_t address, bytes, stream, serial;
    bool has_address, is_mapped;
    bool has_unplaced; /* then its pieces and its holes mean nothing */
    const char *heap;
    const vrs_stack *stack;
    struct vrs_tally allocated;
    uint64_t largest_hole_bytes;
    VRS_ARRAY(struct vrs_map_piece) pieces;
};

/* A zeroed one has not been drawn. */
struct vrs_segment_map {
    bool is_drawn;
    uint64_t time_ns;
    struct vrs_level level;
    VRS_ARRAY(struct vrs_map_segment) segments;
    struct vrs_tally omitted; /* segments */
    uint64_t omitted_allocated_bytes, unplaced_bytes, hidden_bytes, grain_bytes;
};

void vrs_segment_map_deinit(struct vrs_segment_map *map);

/* Draws the cue's memory. False when out of memory. */
VRS_MUST_CHECK bool vrs_segment_map_draw(struct vrs_segment_map *map,
                                         const struct vrs_findings *findings,
                                         const struct vrs_seen_blocks *blocks,
                                         const struct vrs_cue *cue);

/* In pieces, of which a segment is worth several. */
size_t vrs_segment_map_size(const struct vrs_segment_map *map);
void vrs_segment_map_thin(struct vrs_segment_map *map, size_t size_limit);
