/* The inside of the model of PyTorch's caching allocator, at its default settings. */
#pragma once

#include "plan/replay/allocator.h"
#include "plan/replay/pieces.h"

enum {
    VRS_TORCH_UNIT_BYTES = 512,
    VRS_TORCH_SMALL_BYTES = 1 << 20, /* the largest request of the small pool */
    VRS_TORCH_SMALL_PAGE_BYTES = 2 << 20,
    VRS_TORCH_LARGE_PAGE_BYTES = 20 << 20,
    VRS_TORCH_OWN_SEGMENT_BYTES = 10 << 20, /* from here on, a segment is made to measure */
};

struct vrs_address_range {
    uint64_t base, bytes;
};

struct vrs_torch_model {
    struct vrs_model_device *device;
    enum vrs_segment_order order;
    bool is_expandable;
    struct vrs_segment_pieces pieces;
    VRS_ARRAY(struct vrs_address_range) ranges; /* of the expandable segments, in order */
};

/* Whether the rest of a piece is worth cutting off. If not, the block keeps it. */
static inline bool vrs_torch_splits(const struct vrs_torch_model *torch, bool is_small,
                                    uint64_t rest_bytes)
{
    return is_small || torch->is_expandable ? rest_bytes >= VRS_TORCH_UNIT_BYTES
                                            : rest_bytes > VRS_TORCH_SMALL_BYTES;
}

/* A new expandable segment, as one unmapped piece that can hold `like`. NULL when out of memory. */
struct vrs_segment_piece *vrs_torch_add_range(struct vrs_torch_model *torch,
                                              struct vrs_segment_piece like);

void vrs_torch_inherit(void *model, const struct vrs_inheritance *inheritance, void **places);
