/* One way to run a model, what it needs, and where that goes.
 *
 * Devices form stages, which hold consecutive layers. The devices of a stage are its ranks, and
 * each holds the same amount, so figures are those of one rank unless they say otherwise. */
#pragma once

#include "residency/fit/hardware.h"
#include "residency/fit/training.h"

struct vrs_scenario {
    const vrs_model *model;
    const struct vrs_model_weights *weights;
    const struct vrs_hardware *hardware;
    vrs_state_options state;
    const struct vrs_training *training;         /* NULL for inference */
    struct vrs_stated_bytes kv_cache;            /* of the whole model, in place of its own rule */
    struct vrs_stated_bytes activations, margin; /* on each device */
    uint64_t disk_bytes;
    bool may_offload;
    bool ignores_others; /* all of a memory counts, and not only what is free now */
};

enum vrs_need {
    VRS_NEED_WEIGHTS,
    VRS_NEED_KV_CACHE,
    VRS_NEED_RECURRENT,
    VRS_NEED_GRADIENTS,
    VRS_NEED_OPTIMIZER,
    VRS_NEED_GATHERED,
    VRS_NEED_ACTIVATIONS,
    VRS_NEED_COUNT,
};

struct vrs_stage {
    uint64_t room_bytes; /* of its smallest device */
    uint64_t margin_bytes;
    size_t first_layer, layer_count, streamed_layer_count;
    uint64_t weight_bytes, window_bytes;
    uint64_t state_bytes; /* the cache, or what training adds */
    uint64_t used_bytes;  /* those three, and activations */
};

struct vrs_spread {
    vrs_strategy strategy;
    size_t rank_count, idle_stage_count;
    VRS_ARRAY(struct vrs_stage) stages;
    vrs_observed needs[VRS_NEED_COUNT]; /* with nothing offloaded */
    uint64_t margin_bytes, room_bytes;  /* of all stages */
    uint64_t required_bytes;            /* the needs that are known, and the margin */
    uint64_t host_bytes, disk_bytes;    /* of all ranks */
    vrs_static_memory static_memory;
};

/* Call vrs_spread_deinit whatever this returns. */
vrs_status vrs_spread_init(struct vrs_spread *spread, const struct vrs_scenario *scenario);
void vrs_spread_deinit(struct vrs_spread *spread);

/* The whole model's state, however many ranks share it. */
vrs_status vrs_scenario_state(const struct vrs_scenario *scenario, vrs_state *out);
