/* Arithmetic on shapes and strides. */
#pragma once

#include "base/common.h"

#include <vramscope/plan.h>

/* Of a tensor, or spanned by its strides. It leaves room to add and scale offsets unchecked. */
#define VRS_MAX_TENSOR_BITS (UINT64_C(1) << 61)

/* False if the tensor is too large. */
bool vrs_layout_count(const vrs_layout *layout, uint64_t *element_count);

void vrs_contiguous_strides(size_t rank, const uint64_t *shape, int64_t *out);

/* For one shape: both put every element in the same place. */
bool vrs_strides_agree(const vrs_layout *layout, const int64_t *strides);

/* Widens the shape, whose axes are at the end of `shape`, to take `other` too. */
bool vrs_broadcast_together(size_t other_rank, const uint64_t *other, size_t *rank,
                            uint64_t shape[VRS_TENSOR_MAX_RANK]);

/* Strides that show the elements of `from`, in order, in a shape of the same count. False if there
 * are none. */
bool vrs_reshaped_strides(const vrs_layout *from, size_t rank, const uint64_t *shape, int64_t *out);

/* A temporary: use its `text` within the statement. */
struct vrs_layout_label {
    char text[1024];
};

struct vrs_layout_label vrs_layout_label(const vrs_layout *layout); /* "f32[8,1024]" */
struct vrs_layout_label vrs_tensor_label(const vrs_tensor *tensor); /* "'x' (f32[8,1024])" */

#define LAYOUT(layout) (vrs_layout_label(layout).text)
#define TENSOR(tensor) (vrs_tensor_label(tensor).text)
