/* What training keeps for each parameter, and how data-parallel ranks share it. */
#pragma once

#include "residency/fit/weights.h"

/* Sizes are bytes for each parameter. */
struct vrs_precision {
    const char *name, *weight_type;
    unsigned gradient_bytes, master_bytes, moment_bytes;
};

struct vrs_optimizer {
    const char *name;
    unsigned moment_count;
    bool has_8_bit_moments;
};

/* NULL past the last. The first is the default. */
const struct vrs_precision *vrs_precision_at(size_t index);
const struct vrs_optimizer *vrs_optimizer_at(size_t index);

/* ZeRO's stages. Each shards what the one before it does, too. */
enum vrs_sharding {
    VRS_SHARD_NOTHING,
    VRS_SHARD_OPTIMIZER,
    VRS_SHARD_GRADIENTS,
    VRS_SHARD_WEIGHTS,
};

struct vrs_training {
    const struct vrs_precision *precision;
    const struct vrs_optimizer *optimizer;
    enum vrs_sharding sharding;
    uint64_t adapter_parameters; /* if not 0, these are added and the model is frozen, as in LoRA */
};

/* Of one rank. */
struct vrs_training_bytes {
    uint64_t weights, gradients;
    uint64_t optimizer; /* with the master copy of the weights */
    uint64_t gathered;  /* whole layers, which a rank holds while it computes with sharded ones */
};

struct vrs_training_bytes vrs_training_bytes(const struct vrs_training *training,
                                             const struct vrs_model_weights *weights,
                                             uint64_t tensor_ranks, uint64_t data_ranks);
