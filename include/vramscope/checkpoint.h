/*
 * A model's weights as they are stored: safetensors or GGUF, in one file or many. Only headers are
 * read. Link with -lvramscope-analysis -lvramscope.
 *
 * An open checkpoint holds no file open and never changes, so any thread may read it. All that it
 * hands out lives until it is closed.
 */
#ifndef VRAMSCOPE_CHECKPOINT_H
#define VRAMSCOPE_CHECKPOINT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <vramscope/status.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Number types -----------------------------------------------------------------------------*/

/* How values are stored. There is one constant for each type, so pointers to them can be compared.
 * A plain type has blocks of one value. */
typedef struct vrs_number_type {
    const char *name; /* "bf16", "f8_e4m3", "q4_k" */
    uint32_t block_values, block_bytes;
} vrs_number_type;

/* By its name in safetensors, GGUF or PyTorch, in either case: "BF16", "bfloat16", "fp8", "Q4_K".
 * NULL if there is none. */
VRS_API const vrs_number_type *vrs_number_type_find(const char *name);

/* Every type in turn, and then NULL. */
VRS_API const vrs_number_type *vrs_number_type_at(size_t index);

/* The bytes of so many values, in whole blocks. UINT64_MAX if that overflows. */
VRS_API uint64_t vrs_number_type_bytes(const vrs_number_type *type, uint64_t value_count);

/* ---- Parts of a model -------------------------------------------------------------------------*/

typedef enum vrs_part {
    VRS_PART_OTHER = 0,
    VRS_PART_EMBEDDING = 1,
    VRS_PART_ATTENTION = 2, /* and what takes its place: state-space and linear-attention mixers */
    VRS_PART_MLP = 3,       /* with routers and shared experts, which every token uses */
    VRS_PART_EXPERTS = 4,   /* routed experts */
    VRS_PART_NORM = 5,
    VRS_PART_HEAD = 6,
    VRS_PART_VISION = 7, /* a vision tower and its projector, whole */
} vrs_part;

enum {
    VRS_NO_LAYER = -1
};

/* "embedding", "attention", "mlp", ... NULL for what is not a part. */
VRS_API const char *vrs_part_name(vrs_part part);

/* ---- Checkpoints ------------------------------------------------------------------------------*/

typedef struct vrs_checkpoint vrs_checkpoint;

typedef enum vrs_checkpoint_format {
    VRS_CHECKPOINT_CONFIG = 0, /* no weights were read: there is a config.json, an index, or both */
    VRS_CHECKPOINT_SAFETENSORS = 1,
    VRS_CHECKPOINT_GGUF = 2,
} vrs_checkpoint_format;

typedef struct vrs_checkpoint_info {
    vrs_checkpoint_format format;
    const char *path;        /* the file that the name led to: weights, an index or a config */
    const char *config_path; /* the config.json that goes with it. NULL if none, and for GGUF */
    const char *index_path;  /* NULL if none */
    size_t tensor_count, shard_count;
    uint32_t layer_count;       /* one more than the highest layer of any tensor */
    uint64_t weight_bytes;      /* the sum of the tensors' bytes */
    uint64_t value_count;       /* the sum of their values */
    uint64_t index_total_bytes; /* the index's total_size; 0 if none is stated */
    bool is_big_endian;         /* the values in the shards are */
    /* Sentences for the user, about files that were passed over or are absent. */
    size_t note_count;
    const char *const *notes;
} vrs_checkpoint_info;

typedef struct vrs_checkpoint_tensor {
    const char *name;
    const vrs_number_type *type;
    const uint64_t *shape; /* the last axis changes fastest, so GGUF's order is reversed */
    uint32_t rank;
    uint32_t shard;
    uint64_t value_count, bytes;
    uint64_t offset_bytes; /* from the start of the shard's file */
    vrs_part part;         /* this and the layer are inferred from the name */
    /* Or VRS_NO_LAYER. Stacks are numbered on: a decoder's layers follow its encoder's. */
    int32_t layer;
} vrs_checkpoint_tensor;

typedef struct vrs_checkpoint_shard {
    const char *path;
    uint64_t file_bytes;
} vrs_checkpoint_shard;

/* `model` is a safetensors file, an index of shards, a GGUF file or any member of a split set, a
 * config.json, a folder with one of those, or "owner/name[@revision]" in the local Hugging Face
 * cache. ":TEXT" after a folder or a name picks among its models, as in "owner/name:Q4_K_M".
 *
 * VRS_ERROR_NOT_FOUND if it or a shard is missing, VRS_ERROR_FORMAT if a file is damaged or
 * incomplete, and VRS_ERROR_INVALID_ARGUMENT if there are several models to pick from. */
VRS_API vrs_status vrs_checkpoint_open(const char *model, vrs_checkpoint **out);

/* Takes NULL. */
VRS_API void vrs_checkpoint_close(vrs_checkpoint *checkpoint);

VRS_API const vrs_checkpoint_info *vrs_checkpoint_describe(const vrs_checkpoint *checkpoint);

/* NULL past the last. Tensors are in order of shard, and then of offset. */
VRS_API const vrs_checkpoint_tensor *vrs_checkpoint_tensor_at(const vrs_checkpoint *checkpoint,
                                                              size_t index);
VRS_API const vrs_checkpoint_shard *vrs_checkpoint_shard_at(const vrs_checkpoint *checkpoint,
                                                            size_t index);

/* NULL if there is none of that name. */
VRS_API const vrs_checkpoint_tensor *vrs_checkpoint_find_tensor(const vrs_checkpoint *checkpoint,
                                                                const char *name);

/* ---- GGUF metadata ----------------------------------------------------------------------------*/

enum {
    VRS_METADATA_MAX_NUMBERS = 4096,
    VRS_METADATA_MAX_TEXT_BYTES = 4096,
};

/* One value, or an array. Of what is longer than the limits above, and of arrays of text or of
 * arrays, only the count is kept. */
typedef struct vrs_metadata {
    const char *key;
    bool is_array;
    uint64_t count;        /* of an array's items; 1 otherwise */
    const char *text;      /* NULL unless it is one text */
    const double *numbers; /* `count` of them, with 0 and 1 for booleans; else NULL */
} vrs_metadata;

/* NULL past the last, or if there is no such key. A split set has those of its first file. */
VRS_API const vrs_metadata *vrs_checkpoint_metadata_at(const vrs_checkpoint *checkpoint,
                                                       size_t index);
VRS_API const vrs_metadata *vrs_checkpoint_find_metadata(const vrs_checkpoint *checkpoint,
                                                         const char *key);

#ifdef __cplusplus
}
#endif
#endif
