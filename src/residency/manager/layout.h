/* Where a unit's tensors are in the shards, and where they go in its block. */
#pragma once

#include "base/arena.h"

#include <vramscope/checkpoint.h>
#include <vramscope/residency.h>

struct vrs_tensor_extent {
    const char *name;
    uint32_t shard;
    uint64_t file_offset, block_offset, bytes;
};

struct vrs_unit_layout {
    struct vrs_tensor_extent *extents; /* in the order of the files */
    struct vrs_tensor_extent *by_name;
    size_t count;
};

/* It borrows the unit's names, and nothing of the checkpoint. */
vrs_status vrs_lay_out_unit(const vrs_checkpoint *checkpoint, const vrs_unit *unit,
                            struct vrs_arena *arena, struct vrs_unit_layout *out);

/* NULL if there is none. */
const struct vrs_tensor_extent *vrs_find_extent(const struct vrs_unit_layout *layout,
                                                const char *name);
