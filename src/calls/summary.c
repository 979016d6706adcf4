#include "calls/summary.h"

void vrs_call_summary_deinit(struct vrs_call_summary *summary)
{
    vrs_array_deinit(&summary->functions);
    vrs_map_deinit(&summary->places);
    vrs_arena_deinit(&summary->arena);
}

static struct vrs_function_tally *tally_of(struct vrs_call_summary *summary, const char *function)
{
    struct vrs_digest key = vrs_digest_text((struct vrs_digest){0}, function);
    size_t place = vrs_map_get(&summary->places, key.low, key.high);
    if (place)
        return &summary->functions.items[place - 1];
    struct vrs_function_tally tally = {vrs_arena_string(&summary->arena, function),
                                       .min_ns = UINT64_MAX};
    return tally.name && vrs_array_push(&summary->functions, tally) &&
                   vrs_map_put(&summary->places, key.low, key.high, summary->functions.count)
               ? &summary->functions.items[summary->functions.count - 1]
               : NULL;
}

bool vrs_call_summary_add(struct vrs_call_summary *summary, const char *function,
                          const struct vrs_call *call)
{
    struct vrs_function_tally *tally = tally_of(summary, function);
    if (!tally)
        return false;
    uint64_t ns = vrs_excess(call->end_ns, call->event.start_ns);
    tally->count++;
    tally->failures += (call->event.flags & VRS_CALL_FAILED) != 0;
    tally->has_results |= vrs_call_has_outcome(call);
    tally->total_ns = vrs_saturating_add(tally->total_ns, ns);
    tally->min_ns = vrs_min(tally->min_ns, ns);
    tally->max_ns = vrs_max(tally->max_ns, ns);
    return true;
}

static int by_most_time(const void *a, const void *b)
{
    const struct vrs_function_tally *left = a, *right = b;
    return vrs_order(right->total_ns, left->total_ns) ?: strcmp(left->name, right->name);
}

void vrs_call_summary_sort(struct vrs_call_summary *summary)
{
    vrs_array_sort(&summary->functions, by_most_time);
}
