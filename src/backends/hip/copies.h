/* What a copy that is described by a struct moves, and which way any copy goes. */
#pragma once

#include "call.h"

static inline uint64_t volume_of(struct hip_extent extent)
{
    return saturating_product(saturating_product(extent.width, extent.height), extent.depth);
}

/* Each takes NULL too. */
struct transfer copy_3d(const struct hip_copy_3d *copy);
struct transfer peer_copy_3d(const struct hip_peer_copy_3d *copy);
struct transfer driver_copy_2d(const struct hip_driver_copy_2d *copy);
struct transfer driver_copy_3d(const void *copy);
struct transfer batch_of_copies(void *const *destinations, void *const *sources,
                                const size_t *sizes, size_t count);

vrs_direction direction_of(const struct transfer *transfer);
