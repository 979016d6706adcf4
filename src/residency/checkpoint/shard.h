/* Reading one file of weights into a checkpoint. */
#pragma once

#include "residency/checkpoint/checkpoint.h"
#include "residency/checkpoint/model_file.h"

struct vrs_shard_reader {
    vrs_checkpoint *checkpoint;
    struct vrs_model_file file;
    uint64_t data_offset_bytes; /* what the header's offsets count from; its reader sets this */
    /* What a GGUF file says of its split set; 0 where it is silent. */
    struct vrs_split {
        uint64_t number, count, tensor_count; /* the first file's number is 1 */
    } split;
};

/* By its content, or failing that by its name. VRS_CHECKPOINT_CONFIG if it is neither format. */
vrs_checkpoint_format vrs_shard_format(const struct vrs_model_file *file);

/* Adds a shard and its tensors. `path` must last as long as the checkpoint. */
vrs_status vrs_read_shard(vrs_checkpoint *checkpoint, const char *path, struct vrs_split *out);

/* For a format's reader. Takes the name, type, shape and offset, and works out the rest in place.
 */
vrs_status vrs_shard_add_tensor(struct vrs_shard_reader *reader, vrs_checkpoint_tensor *tensor);

vrs_status vrs_read_safetensors_header(struct vrs_shard_reader *reader);
vrs_status vrs_read_gguf_header(struct vrs_shard_reader *reader);
