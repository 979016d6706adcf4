#include "resource/reservoir.h"

#include <vramscope/suballocators.h>

static vrs_status allocate(void *state, size_t bytes, vrs_stream stream, void **out)
{
    struct vrs_reservoir *pool = state;
    if (unlikely(!bytes || bytes > VRS_MOST_BYTES))
        return bytes ? vrs_too_large(pool->self, bytes) : VRS_OK;
    return vrs_reservoir_allocate(pool, vrs_round_up(bytes, VRS_ALIGNMENT), bytes, stream, out);
}

static vrs_status get_usage(void *state, vrs_resource_usage *out)
{
    struct vrs_reservoir *pool = state;
    *out = vrs_book_usage(&pool->book, NULL, 0);
    return VRS_OK;
}

vrs_status vrs_pool_create(vrs_resource *upstream, const vrs_pool_options *options,
                           vrs_resource **out)
{
    static const vrs_resource_ops ops = {
        sizeof ops, allocate,          vrs_reservoir_deallocate, vrs_reservoir_destroy,
        get_usage,  vrs_reservoir_trim};
    vrs_pool_options given = {0};
    vrs_status status = vrs_check_stacking(__func__, upstream, out)
                            ?: vrs_take_options(__func__, &given, sizeof given, options);
    if (status != VRS_OK)
        return status;
    struct vrs_growth_rule rule = {VRS_ALIGNMENT, 0, VRS_MOST_BYTES, given.max_bytes};
    return vrs_reservoir_adopt(
        (vrs_resource_options){.ops = &ops,
                               .state = vrs_reservoir_create(sizeof(struct vrs_reservoir), upstream,
                                                             VRS_BEST_FIT, rule),
                               .name = given.name ?: "pool",
                               .upstream = upstream},
        given.initial_bytes, out);
}
