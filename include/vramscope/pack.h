/*
 * Gives offsets in one arena to buffers whose lifetimes are known, so that no two overlap while
 * both are live. Link with -lvramscope-analysis -lvramscope.
 *
 * Use each packer from one thread at a time. The same buffers, in the same order and with the same
 * options, get the same offsets on every machine, unless the timeout is reached.
 */
#ifndef VRAMSCOPE_PACK_H
#define VRAMSCOPE_PACK_H

#include <stddef.h>
#include <stdint.h>
#include <vramscope/status.h>

#ifdef __cplusplus
extern "C" {
#endif

#define VRS_PACK_MAX_BUFFERS 10000000
#define VRS_PACK_MAX_BYTES (UINT64_C(1) << 62) /* of all sizes and alignments together */

typedef struct vrs_packer vrs_packer;

/* How much work goes into a low arena. It is counted in steps, not in time. */
typedef enum vrs_pack_effort {
    VRS_PACK_THOROUGH = 0, /* up to a few seconds */
    VRS_PACK_QUICK = 1,    /* two passes, or as many as take a few hundredths of a second */
} vrs_pack_effort;

typedef struct vrs_pack_options {
    size_t struct_size;
    uint64_t capacity_bytes; /* search until a packing fits this, or none can; 0 for no capacity */
    uint64_t timeout_ns;     /* 0 for none. The first pass is always finished */
    vrs_pack_effort effort;  /* when there is no capacity */
} vrs_pack_options;

typedef enum vrs_pack_outcome {
    VRS_PACK_FOUND = 0,      /* always, when there is no capacity */
    VRS_PACK_IMPOSSIBLE = 1, /* it is proved that no packing fits the capacity */
    VRS_PACK_TIMED_OUT = 2,  /* one may fit, or not */
} vrs_pack_outcome;

/* The lowest packing that was seen. It is valid even if it exceeds the capacity. */
typedef struct vrs_packing {
    vrs_pack_outcome outcome;
    size_t buffer_count;
    const uint64_t *offsets;    /* in bytes, in the order in which the buffers were added */
    uint64_t height_bytes;      /* the arena's size: the highest offset plus size */
    uint64_t lower_bound_bytes; /* the largest sum of sizes that are live at once */
    uint64_t search_nodes;      /* the states that the exact search visited */
} vrs_packing;

VRS_API vrs_status vrs_packer_create(vrs_packer **out);

/* Takes NULL. */
VRS_API void vrs_packer_destroy(vrs_packer *packer);

/* Adds a buffer that is live from `lower` up to but not including `upper`, in any unit of time.
 * Its offset will be a multiple of `alignment_bytes`, which is any number, or 0 for none. One with
 * no bytes or an empty lifetime overlaps nothing, and gets offset 0 and takes no room.
 * VRS_ERROR_INVALID_ARGUMENT if `upper` is below `lower`, or a limit above is passed. */
VRS_API vrs_status vrs_packer_add(vrs_packer *packer, uint64_t lower, uint64_t upper,
                                  uint64_t bytes, uint64_t alignment_bytes);

/* `options` may be NULL. A capacity that is not met is an outcome, and not an error. The result
 * lives until the packer packs again or is destroyed. */
VRS_API vrs_status vrs_packer_pack(vrs_packer *packer, const vrs_pack_options *options,
                                   const vrs_packing **out);

#ifdef __cplusplus
}
#endif
#endif
