/* Counts a model's weights as its tensors are named, and what they take as its config stores them.
 */
#pragma once

#include "residency/model/model.h"

/* A quantized matrix is its values, and a scale for each block of them. */
struct vrs_quantization {
    const char *name; /* NULL if there is none */
    uint64_t value_bits, scale_bits;
    uint64_t block_rows, block_columns; /* 0 for all of them */
    uint64_t column_bytes;              /* GPTQ's table of each column's block */
    unsigned parts;                     /* a bit for each part that it applies to */
};

struct vrs_weight_tally {
    vrs_model *model;
    const vrs_number_type *type;
    struct vrs_quantization quantization;
    const char *unknown_method;
    int32_t layer;
    vrs_part part;
};

/* Reads the type and the method from `root`, or else from `text`. */
struct vrs_weight_tally vrs_tally_begin(vrs_model *model, struct vrs_section root,
                                        struct vrs_section text);
void vrs_tally_end(struct vrs_weight_tally *tally, struct vrs_section root);

/* Each adds to the current part and layer. Only what comes through `linear` may be quantized. */
void vrs_tally_linear(struct vrs_weight_tally *tally, uint64_t copies, uint64_t inputs,
                      uint64_t outputs, bool has_bias);
void vrs_tally_table(struct vrs_weight_tally *tally, uint64_t rows, uint64_t columns);
void vrs_tally_vector(struct vrs_weight_tally *tally, uint64_t values);

/* Of a tower, it adds to the tower's part. */
void vrs_tally_norm(struct vrs_weight_tally *tally, uint64_t values);

void vrs_tally_mlp(struct vrs_weight_tally *tally, uint64_t copies, uint64_t hidden, uint64_t inner,
                   bool is_gated, bool has_bias);
