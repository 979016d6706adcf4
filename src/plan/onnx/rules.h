/* What the table of operators is made of. A rule finds shapes; a folder, small results' elements.
 */
#pragma once

#include "plan/onnx/call.h"

/* rules_layout.c */
onnx_rule onnx_rule_reshape, onnx_rule_flatten, onnx_rule_squeeze, onnx_rule_unsqueeze,
    onnx_rule_transpose, onnx_rule_concat, onnx_rule_split, onnx_rule_slice, onnx_rule_gather,
    onnx_rule_gather_nd, onnx_rule_expand, onnx_rule_tile, onnx_rule_pad, onnx_rule_top_k,
    onnx_rule_one_hot, onnx_rule_range, onnx_rule_constant, onnx_rule_filled, onnx_rule_shape,
    onnx_rule_scalar, onnx_rule_data_dependent;

/* rules_math.c */
onnx_rule onnx_rule_same, onnx_rule_cast, onnx_rule_dropout, onnx_rule_broadcast,
    onnx_rule_quantised_pair, onnx_rule_quantise, onnx_rule_dynamic_quantise, onnx_rule_matmul,
    onnx_rule_quantised_gemm, onnx_rule_packed_matmul, onnx_rule_einsum, onnx_rule_reduce,
    onnx_rule_arg_reduce, onnx_rule_global_pool, onnx_rule_determinant, onnx_rule_loss,
    onnx_rule_batch_norm, onnx_rule_layer_norm, onnx_rule_skip_layer_norm, onnx_rule_halved;

/* rules_image.c */
onnx_rule onnx_rule_conv, onnx_rule_pool, onnx_rule_conv_transpose, onnx_rule_unpool,
    onnx_rule_resize, onnx_rule_crop_or_pad, onnx_rule_depth_to_space, onnx_rule_space_to_depth,
    onnx_rule_grid_sample, onnx_rule_affine_grid, onnx_rule_roi_align, onnx_rule_columns_to_image;

/* rules_sequence.c */
onnx_rule onnx_rule_recurrent, onnx_rule_attention, onnx_rule_multi_head_attention,
    onnx_rule_group_query_attention, onnx_rule_fused_attention, onnx_rule_embed_layer_norm;

/* folds.c */
onnx_folder onnx_fold_unary, onnx_fold_binary, onnx_fold_where, onnx_fold_clip, onnx_fold_reduce,
    onnx_fold_expand, onnx_fold_tile, onnx_fold_transpose, onnx_fold_slice, onnx_fold_split,
    onnx_fold_concat, onnx_fold_gather, onnx_fold_range, onnx_fold_constant, onnx_fold_filled,
    onnx_fold_shape, onnx_fold_size;

/* What rules share with each other and with their folders. A set of axes has a bit for each. */
unsigned onnx_axis_set(struct onnx_call *call, struct onnx_list axes, int rank);
unsigned onnx_reduced_axes(struct onnx_call *call);

/* No `axes` means all of them, in order. */
int onnx_nth_axis(struct onnx_call *call, struct onnx_list axes, size_t index, int rank);

/* The input's axis that becomes this one. */
int onnx_transposed_axis(struct onnx_call *call, int axis);

/* The start or end of Shape. */
int onnx_shape_bound(struct onnx_call *call, const char *name, int64_t fallback);

struct onnx_slice {
    struct onnx_shape shape;
    int64_t starts[ONNX_MAX_RANK], steps[ONNX_MAX_RANK];
};

struct onnx_slice onnx_slice_of(struct onnx_call *call);
