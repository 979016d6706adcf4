/* A model as its readers build it. */
#pragma once

#include "base/array.h"
#include "base/observed.h"
#include "residency/model/setting.h"

#include <vramscope/model.h>

struct vrs_model {
    vrs_model_info info;
    VRS_ARRAY(vrs_layer) layers;
    VRS_ARRAY(vrs_weight_group) groups;
    vrs_observed weight_bytes;
    const char *uncounted; /* why the weights are not known, though the layers may be */
    struct vrs_arena arena;
};

/* Each reader fills in a zeroed model, and leaves its trouble in the config. */
void vrs_model_read_json(vrs_model *model, struct vrs_config *config);
void vrs_model_read_gguf(vrs_model *model, struct vrs_config *config);

void vrs_model_add_layer(vrs_model *model, vrs_layer layer);

/* The first reason stands. */
VRS_PRINTF(2) void vrs_model_set_unknown(vrs_model *model, const char *format, ...);

/* A number of layers, which must be there and within the limit. */
size_t vrs_needed_layers(struct vrs_section section, const char *key);

static inline void vrs_model_destroy_at(vrs_model **model)
{
    vrs_model_destroy(*model);
}

/* Whether a layer is the last of each `period`. None is, if that is 0. */
static inline bool vrs_ends_period(size_t index, uint64_t period)
{
    return period && (index + 1) % period == 0;
}
