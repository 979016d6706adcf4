/* A pool whose requests and segments are all multiples of one size, so that it cannot fragment. */
#include "resource/reservoir.h"

#include <vramscope/suballocators.h>

enum {
    USUAL_BLOCK_BYTES = 1 << 20,
    USUAL_BLOCKS_PER_SEGMENT = 128,
};

struct fixed_size {
    struct vrs_reservoir reservoir;
    size_t block_bytes; /* before rounding */
};

static vrs_status allocate(void *state, size_t bytes, vrs_stream stream, void **out)
{
    struct fixed_size *fixed = state;
    struct vrs_reservoir *reservoir = &fixed->reservoir;
    if (unlikely(bytes > fixed->block_bytes))
        return vrs_fail(VRS_ERROR_INVALID_ARGUMENT,
                        "%zu bytes do not fit the %s's blocks of %zu. A pool takes any size", bytes,
                        reservoir->self->info.name, fixed->block_bytes);
    return bytes ? vrs_reservoir_allocate(reservoir, reservoir->rule.unit_bytes, bytes, stream, out)
                 : VRS_OK;
}

static vrs_status get_usage(void *state, vrs_resource_usage *out)
{
    struct fixed_size *fixed = state;
    *out = vrs_book_usage(&fixed->reservoir.book, NULL, 0);
    out->largest_free_bytes = vrs_min(out->largest_free_bytes, fixed->block_bytes);
    return VRS_OK;
}

vrs_status vrs_fixed_size_create(vrs_resource *upstream, const vrs_fixed_size_options *options,
                                 vrs_resource **out)
{
    static const vrs_resource_ops ops = {
        sizeof ops, allocate,          vrs_reservoir_deallocate, vrs_reservoir_destroy,
        get_usage,  vrs_reservoir_trim};
    vrs_fixed_size_options given = {0};
    vrs_status status = vrs_check_stacking(__func__, upstream, out)
                            ?: vrs_take_options(__func__, &given, sizeof given, options);
    if (status != VRS_OK)
        return status;
    size_t block_bytes = given.block_bytes ?: USUAL_BLOCK_BYTES;
    size_t count = given.blocks_per_segment ?: USUAL_BLOCKS_PER_SEGMENT;
    size_t unit_bytes = vrs_round_up(block_bytes, VRS_ALIGNMENT);
    if (block_bytes > VRS_MOST_BYTES || count > VRS_MOST_BYTES / unit_bytes)
        return vrs_fail(VRS_ERROR_INVALID_ARGUMENT,
                        "a segment of %zu blocks of %zu bytes is more than any memory has", count,
                        block_bytes);
    struct vrs_growth_rule rule = {unit_bytes, count * unit_bytes, count * unit_bytes};
    struct fixed_size *fixed = vrs_reservoir_create(sizeof *fixed, upstream, VRS_BEST_FIT, rule);
    if (fixed)
        fixed->block_bytes = block_bytes;
    return vrs_reservoir_adopt((vrs_resource_options){.ops = &ops,
                                                      .state = fixed,
                                                      .name = given.name ?: "fixed-size pool",
                                                      .upstream = upstream},
                               0, out);
}
