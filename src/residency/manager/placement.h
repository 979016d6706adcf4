/* Units and budgets, and what the units' places come to. */
#pragma once

#include "base/arena.h"

#include <vramscope/residency.h>

struct vrs_placement {
    struct vrs_arena arena;
    vrs_budgets budgets; /* with at least one device */
    vrs_placement_info summary;
    vrs_unit *units;
    const vrs_unit **by_id;
    vrs_device_share *shares;
    bool is_chosen; /* then every unit must be able to reach a device */

    /* The windowed units in order. A window is a run of these, and wraps round. */
    size_t *sequence;
    size_t sequence_length;
    size_t short_device; /* if `summary.short_tier` is the device's */
};

static inline void vrs_placement_destroy_at(vrs_placement **placement)
{
    vrs_placement_destroy(*placement);
}

/* Copies and checks all but where the units are. */
vrs_status vrs_placement_begin(const char *function, const vrs_budgets *budgets,
                               const vrs_unit *units, size_t unit_count, vrs_placement **out);

/* Brings the summary, the shares and the sequence up to date with the units. True if all fits. */
bool vrs_placement_measure(vrs_placement *placement);

static inline bool vrs_placement_is_unified(const vrs_placement *placement)
{
    return placement->budgets.physical_semantics == VRS_PHYSICAL_UNIFIED;
}

/* What a device's budget must hold, as last measured. */
uint64_t vrs_placement_device_need(const vrs_placement *placement, size_t device);

static inline size_t vrs_placement_window_length(const vrs_placement *placement)
{
    return vrs_min(placement->budgets.window_units, placement->sequence_length);
}
