/* An index of shards, such as model.safetensors.index.json. */
#pragma once

#include "residency/checkpoint/checkpoint.h"

struct vrs_shard_index {
    const char *path;
    bool has_weight_map; /* without one it is some other JSON object, such as a config */
    uint64_t total_bytes;
    VRS_ARRAY(const char *) shards; /* their paths, in the checkpoint's arena */
    struct vrs_map shard_by_name;   /* to its index plus one */
};

/* Call vrs_shard_index_deinit whatever this returns. */
vrs_status vrs_shard_index_init(struct vrs_shard_index *index, vrs_checkpoint *checkpoint,
                                const char *path);
void vrs_shard_index_deinit(struct vrs_shard_index *index);

/* `name` is relative to the index's folder. */
bool vrs_shard_index_lists(const struct vrs_shard_index *index, const char *name);

/* Whether any shard is there, in a format that can be read. */
bool vrs_shard_index_has_weights(const struct vrs_shard_index *index);

/* Once its shards are read: checks that they have every tensor that it lists. Of a tensor that
 * several have, only the copy that it points to is kept. */
vrs_status vrs_shard_index_check(struct vrs_shard_index *index, vrs_checkpoint *checkpoint);
