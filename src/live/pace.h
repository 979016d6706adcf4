/* How fast a count has risen in the last few seconds of a trace. A zeroed one is empty. */
#pragma once

#include "base/system.h"

enum {
    VRS_PACE_SLOTS = 8,
    VRS_PACE_SLOT_NS = 500 * 1000 * 1000,
};

struct vrs_pace {
    uint64_t total, last_slot;
    uint64_t slots[VRS_PACE_SLOTS];
};

static inline void vrs_pace_add(struct vrs_pace *pace, uint64_t time_ns, uint64_t amount)
{
    uint64_t slot = vrs_max(time_ns / VRS_PACE_SLOT_NS, pace->last_slot);
    for (uint64_t i = 0; i < vrs_min(slot - pace->last_slot, VRS_PACE_SLOTS); i++)
        pace->slots[(slot - i) % VRS_PACE_SLOTS] = 0;
    pace->last_slot = slot;
    pace->slots[slot % VRS_PACE_SLOTS] += amount;
    pace->total += amount;
}

/* A second, of late; or if it `has_ended`, since the counting began at `from_ns`. */
static inline double vrs_pace_rate(struct vrs_pace pace, uint64_t from_ns, uint64_t now_ns,
                                   bool has_ended)
{
    uint64_t amount = pace.total;
    if (!has_ended) {
        vrs_pace_add(&pace, now_ns, 0);
        amount = 0;
        for (size_t i = 0; i < VRS_PACE_SLOTS; i++)
            amount += pace.slots[i];
        from_ns =
            vrs_max(from_ns, vrs_excess(pace.last_slot, VRS_PACE_SLOTS - 1) * VRS_PACE_SLOT_NS);
    }
    uint64_t span_ns = vrs_excess(now_ns, from_ns);
    return span_ns ? (double)amount * VRS_NS_PER_SECOND / (double)span_ns : 0;
}
