/*
 * Resources that carve blocks out of segments from any upstream. They keep no books inside that
 * memory. A block that was freed on one stream reaches another only behind an event. Each answers
 * vrs_resource_get_usage and vrs_resource_trim. resource.h says who owns a resource; all here is
 * thread-safe.
 */
#ifndef VRAMSCOPE_SUBALLOCATORS_H
#define VRAMSCOPE_SUBALLOCATORS_H

#include <vramscope/resource.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct vrs_pool_options {
    size_t struct_size;
    const char *name;     /* in recordings and messages; copied */
    size_t initial_bytes; /* reserved at once */
    size_t max_bytes;     /* the most that it reserves; 0 for no cap */
} vrs_pool_options;

/* For any sizes: a coalescing best fit, with sizes rounded up to VRS_ALIGNMENT. */
VRS_API vrs_status vrs_pool_create(vrs_resource *upstream, const vrs_pool_options *options,
                                   vrs_resource **out);

typedef struct vrs_arena_options {
    size_t struct_size;
    const char *name;
    size_t initial_bytes;
    size_t max_bytes;
    size_t superblock_bytes; /* what an arena takes at a time; 1 MiB by default */
} vrs_arena_options;

/* For many threads or streams: each has an arena of its own, and takes the first fit by address.
 * Blocks of more than half a superblock come from a reserve that they share. */
VRS_API vrs_status vrs_arena_create(vrs_resource *upstream, const vrs_arena_options *options,
                                    vrs_resource **out);

typedef struct vrs_fixed_size_options {
    size_t struct_size;
    const char *name;
    size_t block_bytes; /* 1 MiB by default. A larger request is VRS_ERROR_INVALID_ARGUMENT */
    size_t blocks_per_segment; /* 128 by default */
} vrs_fixed_size_options;

VRS_API vrs_status vrs_fixed_size_create(vrs_resource *upstream,
                                         const vrs_fixed_size_options *options, vrs_resource **out);

typedef struct vrs_binning_options {
    size_t struct_size;
    const char *name;
    const size_t *bin_bytes; /* in any order; by default the powers of two from 256 B to 1 MiB */
    size_t bin_count;
} vrs_binning_options;

/* Each request goes to the smallest bin of a fixed size that fits, or else to the upstream.
 * Bins are rounded up to VRS_ALIGNMENT. If the upstream has no memory for that bin, a free block of
 * a larger one is used. */
VRS_API vrs_status vrs_binning_create(vrs_resource *upstream, const vrs_binning_options *options,
                                      vrs_resource **out);

#ifdef __cplusplus
}
#endif

#endif
