/* What differs between the ranks of a job. It points into its report, which owns it. */
#pragma once

#include "analysis/report.h"

enum vrs_rank_measure {
    VRS_RANK_PEAK,
    VRS_RANK_GROWTH,
    VRS_RANK_LEFTOVER, /* only of ranks that exited */
    VRS_RANK_MEASURES,
};

struct vrs_rank {
    const struct vrs_process_report *main; /* the rest of its processes are helpers */
    const struct vrs_process_report *first;
    size_t process_count;
};

struct vrs_rank_failure {
    const struct vrs_process_report *process;
    const struct vrs_failure_report *allocation; /* NULL if it was killed or crashed */
    uint64_t unix_ns;                            /* 0 when unknown */
    bool was_stopped; /* by SIGTERM, when another rank had failed for a cause of its own */
};

/* One line's bytes in an outlier, and in the median rank. */
struct vrs_site_excess {
    const vrs_stack *stack;
    uint64_t bytes, typical_bytes;
};

struct vrs_outlier {
    const struct vrs_process_report *process;
    uint64_t bytes;
    VRS_LIST(struct vrs_site_excess) sites; /* largest excess first */
};

struct vrs_rank_spread {
    const struct vrs_process_report *median; /* NULL if no rank has this measure */
    uint64_t min_bytes, median_bytes, max_bytes;
    VRS_LIST(struct vrs_outlier) outliers; /* largest first */
};

struct vrs_device_user {
    const struct vrs_process_report *process;
    const struct vrs_memory_report *memory;
};

struct vrs_shared_device {
    struct vrs_device_user *items;
    size_t count;
};

struct vrs_rank_span {
    int64_t first, last;
};

/* In order, and none touches the next. */
struct vrs_rank_spans {
    struct vrs_rank_span *items;
    size_t count;
};

struct vrs_job_report {
    VRS_LIST(struct vrs_rank) ranks; /* in order; none if fewer than two have traces */
    size_t hosts;
    bool is_on_devices; /* if not, the measures count every kind of memory */
    struct vrs_rank_spans missing;
    struct vrs_rank_spans lossy; /* whose main process's trace lacks allocations or frees */
    VRS_LIST(struct vrs_rank_failure) failures; /* at most one a rank; the earliest first */
    const char *order_doubt;                    /* why another may have been first, or NULL */
    struct vrs_rank_spread spreads[VRS_RANK_MEASURES];
    VRS_LIST(struct vrs_shared_device) shared_devices;
};

/* Sets `report->job`, if there is anything to compare. The processes must be in order. This and
 * its parts below return false when out of memory. */
VRS_MUST_CHECK bool vrs_compare_ranks(struct vrs_report *report);

VRS_MUST_CHECK bool vrs_find_outliers(struct vrs_job_report *job, enum vrs_rank_measure measure,
                                      struct vrs_arena *arena);
VRS_MUST_CHECK bool vrs_find_shared_devices(struct vrs_job_report *job, struct vrs_report *report);

/* The sum of the peaks of a process's memories. */
uint64_t vrs_summed_peak_bytes(const struct vrs_process_report *process, bool devices_only);
