/* Will this model fit? The whole answer, for a renderer to show. */
#pragma once

#include "base/arena.h"
#include "residency/fit/spread.h"

enum {
    VRS_FIT_DEFAULT_CONTEXT = 4096
};

#define VRS_FIT_MAX_CONTEXT (UINT64_C(1) << 32)
#define VRS_FIT_MODEL_CONTEXT UINT64_MAX /* asks for the longest that the model takes */

struct vrs_fit_options {
    struct vrs_hardware_options hardware;
    vrs_state_options state; /* a context of 0 is the default one, and all else is filled in */
    const vrs_number_type *weight_type; /* NULL for as they are stored */
    struct vrs_stated_bytes kv_cache, activations, margin;
    bool accepts_offload;
    bool trains;
    struct vrs_training training;
};

enum vrs_fit_verdict {
    VRS_FITS,
    VRS_FITS_OFFLOADED,
    VRS_DOES_NOT_FIT,
    VRS_FIT_UNKNOWN, /* what is known fits, and the rest may not */
};

/* One change that alone would make it fit. */
struct vrs_fit_remedy {
    const char *option, *effect;
};

/* Layers that keep their state by the same rule. */
struct vrs_layer_group {
    vrs_layer_kind kind;
    uint64_t window_tokens;
    size_t count;
    vrs_observed state_bytes;
};

/* It points into itself, so it cannot be copied. */
struct vrs_fit {
    const char *name;
    const struct vrs_fit_options *options;
    vrs_checkpoint *checkpoint;
    vrs_model *model;
    struct vrs_model_weights weights;
    struct vrs_hardware hardware;
    struct vrs_scenario scenario;
    vrs_state state;                                /* of the whole model */
    VRS_ARRAY(struct vrs_layer_group) layer_groups; /* none unless the state comes from them */
    struct vrs_spread spread;                       /* with offloading, if nothing else fits */

    enum vrs_fit_verdict verdict;
    vrs_admission admission;
    vrs_observed largest_context;
    bool context_is_model_limit; /* and not memory's */
    VRS_ARRAY(struct vrs_fit_remedy) remedies;
    VRS_ARRAY(const char *) left_out, notes;
    struct vrs_arena texts;
};

/* Keeps `model` and `options`. Call vrs_fit_deinit whatever this returns. */
vrs_status vrs_fit_init(struct vrs_fit *fit, const char *model,
                        const struct vrs_fit_options *options);
void vrs_fit_deinit(struct vrs_fit *fit);

/* The steps of vrs_fit_init that come after the verdict. If memory runs out, `texts` says so. */
void vrs_fit_find_largest_context(struct vrs_fit *fit);
void vrs_fit_find_remedies(struct vrs_fit *fit);
void vrs_fit_list_caveats(struct vrs_fit *fit);

/* With no more offloading than it allows. What cannot even be worked out does not fit. */
bool vrs_scenario_fits(const struct vrs_scenario *scenario);

/* How the weights of each device and tier are known, or why they are not. It has no value. */
vrs_observed vrs_fit_placed(const struct vrs_fit *fit);

/* So much of the margin, with where that comes from. */
vrs_observed vrs_fit_margin(const struct vrs_fit *fit, uint64_t bytes);

/* What the spread's figures are of, such as " on each device"; "" if it has one rank. */
const char *vrs_fit_scope(const struct vrs_fit *fit);
