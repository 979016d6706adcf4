/* A process's named ranges, and what each memory held while they were open. All the visits to a
 * name count together: it is open while any thread is inside it. */
#pragma once

#include "analysis/ledger.h"

struct vrs_range {
    const char *name;
    size_t index; /* in the order of first entry */
    uint64_t entries, open_visits;
    uint64_t folded_entries; /* those of them that had ended by the horizon */
    uint64_t launched_ns,
        overrun_ns; /* device work, and its part after the launching visit ended */
};

/* A zeroed one is empty. */
struct vrs_ranges {
    VRS_ARRAY(struct vrs_range *) list, open;
    struct vrs_map by_name;
    uint64_t omitted_entries; /* to names beyond the first VRS_MAX_RANGES */
    struct vrs_arena arena;
};

void vrs_ranges_deinit(struct vrs_ranges *ranges);

/* Sets `*out` to NULL for a new name that there is no room for. False when out of memory. */
VRS_MUST_CHECK bool vrs_ranges_find_or_add(struct vrs_ranges *ranges, struct vrs_memories *memories,
                                           const char *name, struct vrs_range **out);

/* For VRS_EVENT_RANGE_BEGIN and VRS_EVENT_RANGE_END. Sets `*crossed` to the range that the event
 * opens or closes, or NULL. False when out of memory. */
VRS_MUST_CHECK bool vrs_ranges_apply(struct vrs_ranges *ranges, struct vrs_ledger *ledger,
                                     const vrs_event *event, const struct vrs_range **crossed);

/* After the last event: settles the figures of the ranges that are still open. */
void vrs_ranges_close(const struct vrs_ranges *ranges, struct vrs_ledger *ledger);

/* Fills in `out->ranges`. */
void vrs_ranges_summarise(const struct vrs_ranges *ranges, const struct vrs_memory *memory,
                          struct vrs_arena *arena, struct vrs_memory_report *out);
