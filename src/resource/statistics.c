#include "resource/resource.h"

#include <vramscope/adaptors.h>

struct level {
    vrs_statistics counters;
    struct level *below;
};

struct statistics {
    vrs_resource *upstream;
    pthread_mutex_t mutex;
    struct level top;
};

static int64_t saturating_sum(int64_t a, int64_t b)
{
    int64_t sum;
    if (__builtin_add_overflow(a, b, &sum))
        return b < 0 ? INT64_MIN : INT64_MAX;
    return sum;
}

static void fold(vrs_counter *parent, vrs_counter child)
{
    int64_t peak = saturating_sum(parent->value, child.peak);
    if (peak > parent->peak)
        parent->peak = peak;
    parent->value = saturating_sum(parent->value, child.value);
    parent->total = saturating_sum(parent->total, child.total);
}

/* `sign` is 1 for an allocation, and -1 for a free. */
static void count(struct statistics *statistics, size_t size, int64_t sign)
{
    int64_t bytes = (int64_t)vrs_min(size, INT64_MAX), rise = sign > 0;
    VRS_HOLD(&statistics->mutex);
    fold(&statistics->top.counters.bytes, (vrs_counter){sign * bytes, rise * bytes, rise * bytes});
    fold(&statistics->top.counters.blocks, (vrs_counter){sign, rise, rise});
}

static vrs_status allocate(void *state, size_t bytes, vrs_stream stream, void **out)
{
    struct statistics *statistics = state;
    vrs_status status = vrs_allocate(statistics->upstream, bytes, stream, out);
    if (status == VRS_OK && *out)
        count(statistics, bytes, 1);
    return status;
}

static void deallocate(void *state, void *ptr, size_t bytes, vrs_stream stream)
{
    struct statistics *statistics = state;
    count(statistics, bytes, -1);
    vrs_deallocate(statistics->upstream, ptr, bytes, stream);
}

/* False if there is only the first level. */
static bool pop(struct statistics *statistics)
{
    VRS_AUTO_FREE struct level *parent = statistics->top.below;
    if (!parent)
        return false;
    fold(&parent->counters.bytes, statistics->top.counters.bytes);
    fold(&parent->counters.blocks, statistics->top.counters.blocks);
    statistics->top = *parent;
    return true;
}

static void destroy(void *state)
{
    while (pop(state))
        continue;
    free(state);
}

static const vrs_resource_ops ops = {sizeof ops, allocate, deallocate, destroy};

vrs_status vrs_statistics_create(vrs_resource *upstream, vrs_resource **out)
{
    vrs_status status = vrs_check_stacking(__func__, upstream, out);
    if (status != VRS_OK)
        return status;
    struct statistics *state =
        VRS_NEW(struct statistics, upstream, PTHREAD_MUTEX_INITIALIZER, {{sizeof(vrs_statistics)}});
    return vrs_adaptor_adopt("statistics adaptor", &ops, state, upstream, out);
}

vrs_status vrs_statistics_get(vrs_resource *statistics, vrs_statistics *out)
{
    struct statistics *state = vrs_state_for(__func__, statistics, &ops);
    if (!state)
        return VRS_ERROR_INVALID_ARGUMENT;
    VRS_HOLD(&state->mutex);
    return vrs_give_sized(__func__, &state->top.counters, out);
}

vrs_status vrs_statistics_push(vrs_resource *statistics)
{
    struct statistics *state = vrs_state_for(__func__, statistics, &ops);
    if (!state)
        return VRS_ERROR_INVALID_ARGUMENT;
    VRS_HOLD(&state->mutex);
    struct level *below = vrs_duplicate(&state->top, sizeof state->top);
    if (!below)
        return vrs_out_of_memory();
    state->top = (struct level){{sizeof(vrs_statistics)}, below};
    return VRS_OK;
}

vrs_status vrs_statistics_pop(vrs_resource *statistics, vrs_statistics *out)
{
    struct statistics *state = vrs_state_for(__func__, statistics, &ops);
    if (!state)
        return VRS_ERROR_INVALID_ARGUMENT;
    VRS_HOLD(&state->mutex);
    vrs_status status = out ? vrs_give_sized(__func__, &state->top.counters, out) : VRS_OK;
    if (status == VRS_OK && !pop(state))
        return vrs_fail(VRS_ERROR_INVALID_ARGUMENT, "%s has no push to match it", __func__);
    return status;
}
