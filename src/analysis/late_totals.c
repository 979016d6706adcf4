#include "analysis/late_totals.h"

bool vrs_late_totals_add(struct vrs_late_totals *late, const vrs_event *event)
{
    struct vrs_late_total total = {event->totals, late->list.count};
    late->has_overflowed |= late->list.count == VRS_MAX_LATE_TOTALS;
    return late->has_overflowed || vrs_array_push(&late->list, total);
}

static vrs_status read_ahead(struct vrs_retimed_source *retimed)
{
    while (!retimed->is_ahead) {
        vrs_status status = retimed->inner->next(retimed->inner, &retimed->ahead);
        if (status != VRS_OK)
            return status;
        const vrs_event *event = retimed->ahead;
        bool was_moved = event && event->type == VRS_EVENT_HEAP_TOTALS &&
                         vrs_totals_are_late(event) && retimed->skipped < retimed->late->list.count;
        retimed->skipped += was_moved;
        retimed->is_ahead = !was_moved;
    }
    return VRS_OK;
}

static vrs_status next_event(struct vrs_source *source, const vrs_event **out)
{
    struct vrs_retimed_source *retimed = (struct vrs_retimed_source *)source;
    vrs_status status = read_ahead(retimed);
    if (status != VRS_OK)
        return status;
    if (retimed->given < retimed->late->list.count) {
        const vrs_heap_totals_event *totals = &retimed->late->list.items[retimed->given].totals;
        uint64_t horizon_ns = retimed->late->horizon_ns;
        if (!retimed->ahead ||
            vrs_max(totals->as_of_ns, horizon_ns + 1) <= retimed->ahead->time_ns) {
            retimed->given++;
            retimed->moved = (vrs_event){VRS_EVENT_HEAP_TOTALS,
                                         vrs_max(totals->as_of_ns, horizon_ns), .totals = *totals};
            *out = &retimed->moved;
            return VRS_OK;
        }
    }
    *out = retimed->ahead;
    retimed->is_ahead = false;
    return VRS_OK;
}

static int by_time(const void *a, const void *b)
{
    const struct vrs_late_total *left = a, *right = b;
    return vrs_order(left->totals.as_of_ns, right->totals.as_of_ns)
               ?: vrs_order(left->arrival, right->arrival);
}

struct vrs_source *vrs_retime(struct vrs_source *inner, struct vrs_late_totals *late,
                              struct vrs_retimed_source *storage)
{
    vrs_array_sort(&late->list, by_time);
    *storage = (struct vrs_retimed_source){{.next = next_event}, inner, late};
    return late->list.count ? &storage->source : inner;
}
