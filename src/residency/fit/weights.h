/* A model's weights, summed by type, by part and by layer. */
#pragma once

#include "base/array.h"
#include "base/observed.h"

#include <vramscope/model.h>

/* Weights that are placed together. */
struct vrs_weight_slice {
    uint64_t bytes, parameters;
    uint64_t unsplit_bytes,
        unsplit_parameters; /* of those, what every tensor-parallel rank holds */
};

/* Largest first. */
struct vrs_weight_shares {
    struct vrs_weight_share {
        const char *name;
        uint64_t bytes;
    } * items;
    size_t count, capacity;
};

struct vrs_model_weights {
    vrs_observed bytes, parameters;
    vrs_observed detail; /* how the figures below are known; it has no value of its own */
    struct vrs_weight_shares types, parts;
    /* What comes before the layers, then each layer, then the head. */
    VRS_ARRAY(struct vrs_weight_slice) slices;
};

/* From the best that there is: the headers, an index's total, or the config. With a `type`, as they
 * would be after conversion to it. Texts live as long as the checkpoint and the model. */
vrs_status vrs_model_weights_init(struct vrs_model_weights *weights,
                                  const vrs_checkpoint *checkpoint, const vrs_model *model,
                                  const vrs_number_type *type);
void vrs_model_weights_deinit(struct vrs_model_weights *weights);

/* What one of `ranks` tensor-parallel ranks holds. */
static inline struct vrs_weight_slice vrs_slice_of_rank(struct vrs_weight_slice slice,
                                                        uint64_t ranks)
{
    slice.bytes = slice.unsplit_bytes + vrs_divide_up(slice.bytes - slice.unsplit_bytes, ranks);
    slice.parameters = slice.unsplit_parameters +
                       vrs_divide_up(slice.parameters - slice.unsplit_parameters, ranks);
    return slice;
}
