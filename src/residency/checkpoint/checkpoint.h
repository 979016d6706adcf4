/* A checkpoint while it is being read. */
#pragma once

#include "base/arena.h"
#include "base/array.h"
#include "base/map.h"

#include <vramscope/checkpoint.h>

enum {
    VRS_MAX_TENSORS = 1 << 20,
    VRS_MAX_SHARDS = 1 << 16,
    VRS_MAX_TENSOR_RANK = 32,
    VRS_MAX_TENSOR_NAME_BYTES = 1024,
};

struct vrs_checkpoint {
    vrs_checkpoint_info info;
    VRS_ARRAY(vrs_checkpoint_tensor) tensors;
    VRS_ARRAY(vrs_checkpoint_shard) shards;
    VRS_ARRAY(vrs_metadata) metadata;
    VRS_ARRAY(const char *) notes;
    struct vrs_map tensor_by_name; /* to its index plus one */
    struct vrs_arena arena;
};

static inline void vrs_checkpoint_close_at(vrs_checkpoint **checkpoint)
{
    vrs_checkpoint_close(*checkpoint);
}

static inline struct vrs_digest vrs_name_digest(const char *name)
{
    return vrs_digest_text((struct vrs_digest){0}, name);
}

/* Makes vrs_checkpoint_find_tensor work: of several tensors with one name it finds the last. */
vrs_status vrs_checkpoint_map_names(vrs_checkpoint *checkpoint);

static inline bool vrs_checkpoint_names_differ(const vrs_checkpoint *checkpoint)
{
    return checkpoint->tensor_by_name.count == checkpoint->tensors.count;
}

/* Text that lasts as long as the checkpoint. If memory runs out it is empty, and opening fails. */
VRS_PRINTF(2) const char *vrs_checkpoint_text(vrs_checkpoint *checkpoint, const char *format, ...);
VRS_PRINTF(2) void vrs_checkpoint_note(vrs_checkpoint *checkpoint, const char *format, ...);

/* The path of `name` in the folder that holds `path`. Links are not followed, since a snapshot's
 * files lead to blobs that have no neighbours. */
const char *vrs_checkpoint_beside(vrs_checkpoint *checkpoint, const char *path, const char *name);
