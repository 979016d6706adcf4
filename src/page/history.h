/* One memory over time, by site, and the ways to make that smaller. Each keeps only real moments,
 * and the highest among them. */
#pragma once

#include "page/segment_map.h"

enum {
    VRS_MAX_BANDS = 12
};

/* A run of changes, shown by the first of its highest moments. */
struct vrs_history_column {
    uint64_t start_ns;
    uint64_t step, time_ns; /* this and the next two lines are the moment's */
    struct vrs_level level;
    uint64_t band_bytes[VRS_MAX_BANDS];
    uint64_t low_bytes, high_reserved_bytes;
    bool is_pinned; /* it is never merged, and keeps its snapshot */
};

struct vrs_site_update {
    size_t site;
    struct vrs_tally live;
};

/* What was live at a column's moment, as the sites that differ from the snapshot before. */
struct vrs_column_sites {
    size_t column, changes_end;
};

struct vrs_site_history {
    const vrs_stack *stack; /* NULL for the sum of the omitted sites */
    uint64_t peak_bytes;
    struct vrs_tally at_peak, at_end, total;
};

struct vrs_marked_failure {
    size_t index;  /* in the report */
    uint64_t step; /* of the memory's last change before it; 0 if there was none */
    struct vrs_segment_map map;
};

/* A zeroed one is empty. */
struct vrs_history {
    uint64_t change_count, peak_step, end_step;
    uint64_t totals_step; /* of a pool's first totals, if blocks came before them; otherwise 0 */
    VRS_ARRAY(struct vrs_site_history) sites;
    size_t sites_omitted;
    size_t bands[VRS_MAX_BANDS], band_count; /* a band's site may since have been omitted */
    VRS_ARRAY(struct vrs_history_column) columns;
    VRS_ARRAY(struct vrs_column_sites) snapshots;
    VRS_ARRAY(struct vrs_site_update) changes;
    size_t snapshot_stride; /* columns; 0 while each has its snapshot */
    struct vrs_segment_map peak_map;
    VRS_ARRAY(struct vrs_marked_failure) failures; /* in time order */
};

void vrs_history_deinit(struct vrs_history *history);

static inline size_t vrs_named_sites(const struct vrs_history *history)
{
    return history->sites.count - (history->sites_omitted > 0);
}

/* The first column whose moment is not before `step`. */
size_t vrs_column_at(const struct vrs_history *history, uint64_t step);

/* How far runs may stretch. They are bounded in time as well as in number, so that a burst can be
 * zoomed into and a level that held for long is never drawn as the spike before it. */
struct vrs_stride {
    uint64_t count, length_ns;
};

/* One that leaves at most `limit` of `count` columns, besides those around the pinned ones. */
struct vrs_stride vrs_stride_for(uint64_t count, uint64_t span_ns, size_t limit);

/* Whether a run of `count` may take in `next`, which lasts until `until_ns`. */
bool vrs_run_takes(const struct vrs_history_column *run, uint64_t count,
                   const struct vrs_history_column *next, uint64_t until_ns,
                   struct vrs_stride stride);

/* Returns whether the run now shows the moment of `next`. */
bool vrs_run_extend(struct vrs_history_column *run, const struct vrs_history_column *next);

/* These are false when out of memory. */
VRS_MUST_CHECK bool vrs_thin_columns(struct vrs_history *history, size_t limit);
VRS_MUST_CHECK bool vrs_thin_snapshots(struct vrs_history *history, size_t change_limit);
VRS_MUST_CHECK bool vrs_thin_sites(struct vrs_history *history, size_t limit);

/* Keeps the latest failures, and recoveries only if there is room. */
void vrs_thin_failures(struct vrs_history *history, const struct vrs_memory_report *memory,
                       size_t limit);

/* Tallies wrap around, so this may pass through negative sums. */
static inline void vrs_tally_move(struct vrs_tally *sum, struct vrs_tally from, struct vrs_tally to)
{
    sum->bytes += to.bytes - from.bytes;
    sum->blocks += to.blocks - from.blocks;
}

static inline bool vrs_same_tally(struct vrs_tally a, struct vrs_tally b)
{
    return a.bytes == b.bytes && a.blocks == b.blocks;
}
