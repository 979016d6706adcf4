#include "resource/resource.h"

#include <vramscope/adaptors.h>

struct limiting {
    vrs_resource *upstream, *self;
    size_t alignment;
    atomic_size_t limit_bytes, used_bytes;
};

/* A free with too large a size must not wrap the count, which would refuse everything. */
static void discount(struct limiting *limiting, size_t bytes)
{
    size_t used_bytes = limiting->used_bytes;
    while (!atomic_compare_exchange_weak(&limiting->used_bytes, &used_bytes,
                                         vrs_excess(used_bytes, bytes)))
        continue;
}

/* Bytes are claimed before the upstream is asked, so that threads cannot pass the limit together.
 */
static vrs_status allocate(void *state, size_t bytes, vrs_stream stream, void **out)
{
    struct limiting *limiting = state;
    size_t limit_bytes = limiting->limit_bytes, used_bytes = limiting->used_bytes;
    size_t counted_bytes = vrs_round_up(bytes, limiting->alignment);
    do {
        if (counted_bytes < bytes || counted_bytes > vrs_excess(limit_bytes, used_bytes))
            return vrs_resource_refuse(limiting->self, bytes, limit_bytes);
    } while (!atomic_compare_exchange_weak(&limiting->used_bytes, &used_bytes,
                                           used_bytes + counted_bytes));
    vrs_status status = vrs_allocate(limiting->upstream, bytes, stream, out);
    if (status != VRS_OK)
        discount(limiting, counted_bytes);
    return status;
}

static void deallocate(void *state, void *ptr, size_t bytes, vrs_stream stream)
{
    struct limiting *limiting = state;
    vrs_deallocate(limiting->upstream, ptr, bytes, stream);
    discount(limiting, vrs_round_up(bytes, limiting->alignment));
}

static const vrs_resource_ops ops = {sizeof ops, allocate, deallocate, free};

vrs_status vrs_limiting_create(vrs_resource *upstream, size_t limit_bytes,
                               const vrs_limiting_options *options, vrs_resource **out)
{
    vrs_limiting_options given = {0};
    vrs_status status = vrs_check_stacking(__func__, upstream, out)
                            ?: vrs_take_options(__func__, &given, sizeof given, options);
    if (status != VRS_OK)
        return status;
    size_t alignment = given.alignment ?: VRS_ALIGNMENT;
    if (!vrs_is_power_of_two(alignment))
        return vrs_fail(VRS_ERROR_INVALID_ARGUMENT, "an alignment of %zu is not a power of two",
                        alignment);
    struct limiting *limiting = VRS_NEW(struct limiting, upstream, NULL, alignment, limit_bytes);
    status = vrs_adaptor_adopt("limiting adaptor", &ops, limiting, upstream, out);
    if (status == VRS_OK)
        limiting->self = *out;
    return status;
}

size_t vrs_limiting_used_bytes(const vrs_resource *limiting)
{
    const struct limiting *state = vrs_state_for(__func__, limiting, &ops);
    return state ? state->used_bytes : 0;
}

size_t vrs_limiting_limit_bytes(const vrs_resource *limiting)
{
    const struct limiting *state = vrs_state_for(__func__, limiting, &ops);
    return state ? state->limit_bytes : 0;
}

vrs_status vrs_limiting_set_limit(vrs_resource *limiting, size_t limit_bytes)
{
    struct limiting *state = vrs_state_for(__func__, limiting, &ops);
    if (!state)
        return VRS_ERROR_INVALID_ARGUMENT;
    state->limit_bytes = limit_bytes;
    return VRS_OK;
}
