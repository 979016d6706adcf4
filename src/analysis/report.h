/* The findings for a set of traces, as plain data for the renderers. The report owns all of it. */
#pragma once

#include "analysis/timeline.h"
#include "base/arena.h"
#include "base/array.h"
#include "base/observed.h"
#include "base/progress.h"

#include <vramscope/trace.h>

#define VRS_LIST(type) \
    struct {           \
        type *items;   \
        size_t count;  \
    }

enum {
    VRS_CHURN_LIFETIME_NS = 10 * 1000 * 1000, /* a block freed sooner than this is short-lived */
    VRS_CHURN_MIN_BLOCKS = 10,                /* and a site with this many of them churns */
    VRS_MAX_RANGES = 1000,                    /* distinct names; a program may name every step */
    VRS_MAX_EXPLAINED_FAILURES = 20,          /* a memory's latest that list who held it */
    VRS_MAX_HELD_SITES = 20,                  /* and how many sites each lists */
};

#define VRS_DIRECTIONS (VRS_DIRECTION_WITHIN_HOST + 1)

#define VRS_THE_PROGRAM "the program"

struct vrs_tally {
    uint64_t bytes, blocks;
};

static inline void vrs_tally_add(struct vrs_tally *tally, uint64_t bytes)
{
    tally->bytes += bytes;
    tally->blocks++;
}

struct vrs_site {
    struct vrs_tally tally;
    const vrs_stack *stack;
};

/* Largest first. */
struct vrs_sites {
    struct vrs_site *items;
    size_t count;
    struct vrs_tally total;
};

/* What a library or the program held, besides tensors. */
struct vrs_share {
    const char *name;
    uint64_t bytes;
    bool is_pool; /* one that we cannot see into */
};

/* A memory at one moment. If `unexplained` is known, the terms that are known add up to `total`. */
struct vrs_account {
    uint64_t time_ns;
    struct vrs_observed tensors, cached, others, opaque, unexplained;
    struct vrs_observed total;         /* the driver's, for the process */
    VRS_LIST(struct vrs_share) shares; /* of `others` and `opaque`, largest first */
};

enum vrs_verdict {
    VRS_VERDICT_RECOVERED,
    VRS_VERDICT_LIMIT,
    VRS_VERDICT_FRAGMENTATION,
    VRS_VERDICT_OTHER_PROCESS,
    VRS_VERDICT_CAPACITY,
    VRS_VERDICT_UNKNOWN,
};

struct vrs_failure_report {
    uint64_t number; /* of its event among the process's failure events, from 1 */
    uint64_t time_ns;
    uint64_t requested_bytes; /* 0 when unknown */
    uint64_t allocated_bytes;
    struct vrs_observed cached_bytes, free_bytes, largest_piece_bytes, other_processes_bytes;
    struct vrs_account account;
    bool knows_held;       /* the next two */
    struct vrs_sites held; /* the largest; its total is of all */
    size_t held_sites_omitted;
    const char *heap, *error; /* `error` may be NULL */
    const char *range;        /* "outer > inner"; NULL outside any */
    enum vrs_verdict verdict;
    const char *explanation, *remedy;
    const vrs_stack *stack;
};

struct vrs_rate {
    bool is_known;
    double bytes, blocks;
};

/* All that keeps rising under one line of the user's. */
struct vrs_growing_site {
    struct vrs_site site;  /* what was held at the top of the rise, and the stack that held most */
    const vrs_frame *line; /* NULL if there is no stack */
    uint64_t since_ns;
    struct vrs_rate per_second, per_step;
};

/* What a memory held while a named range was open. */
struct vrs_range_report {
    const char *name;
    uint64_t entries, peak_allocated_bytes;
    int64_t net_bytes;
};

/* A pool that we cannot see into. Its bytes are reserved, and neither allocated nor cached. */
struct vrs_opaque_report {
    const char *library, *remedy;
    uint64_t peak_bytes, final_bytes;
};

/* For a verdict of fragmentation. A visitor fills it in, since the analyses do not replay. */
struct vrs_replay_citation {
    const char *command; /* NULL if there is none */
    bool has_tried_expandable, expandable_fits;
};

struct vrs_memory_report {
    vrs_space space;
    const char *runtime;    /* NULL when unknown or mixed */
    vrs_device_info device; /* its ordinal is -1 and its texts NULL where they are unknown */
    bool has_history;       /* if not, the trace is of one moment, and the next two are unknown */
    uint64_t allocations, frees;
    struct vrs_observed peak_allocated, peak_reserved, final_allocated, final_reserved, unexplained;
    struct vrs_account account_at_peak, account_at_end;
    bool peak_may_be_higher; /* the trace shows only a part of what was allocated */
    bool is_rounded;         /* some sizes include an allocator's rounding */
    uint64_t peak_time_ns;
    const char *peak_range; /* "outer > inner"; NULL outside any */
    struct vrs_sites at_peak, outstanding, churn;
    struct vrs_sites outstanding_segments; /* the outermost ones that pools still hold */
    struct vrs_sites double_frees;         /* by where the block was allocated */
    struct vrs_tally reclaimed;            /* part of `outstanding` */
    struct vrs_tally borrowed;             /* over the whole run, and in no other figure */
    uint64_t borrowed_peak_bytes;
    uint64_t unknown_frees;
    uint64_t untracked_frees; /* of blocks from before a fork, or whose allocation was lost */
    VRS_LIST(struct vrs_failure_report) failures;
    uint64_t failures_omitted;
    struct vrs_replay_citation replay;
    VRS_LIST(struct vrs_growing_site) growth; /* largest first */
    const char *step_name;                    /* of the ranges that mark steps; NULL if none do */
    uint64_t recoveries, recoveries_omitted;  /* among all the failures, and among those omitted */
    VRS_LIST(struct vrs_range_report) ranges; /* highest peak first */
    VRS_LIST(struct vrs_opaque_report) opaque_pools; /* largest first */
    uint64_t final_opaque_bytes;
    const struct vrs_timeline *timeline;
    size_t ledger_index; /* for a playback to know it by */
};

/* All the runs of one kernel, or all the copies or memsets of one function and direction. */
struct vrs_work_report {
    const char *name; /* may be NULL */
    vrs_direction direction;
    uint64_t count, total_ns, bytes;
    const vrs_stack *stack; /* the call that launched the most of that time */
};

/* Longest first. */
struct vrs_works {
    struct vrs_work_report *items;
    size_t count;
    uint64_t runs;
};

struct vrs_activity_report {
    vrs_device_info device;
    vrs_id device_id;                 /* for a playback to know it by */
    bool knows_kernels, knows_copies; /* they were traced; copies include memsets */
    struct vrs_works kernels, copies, memsets;
    uint64_t span_ns, useful_ns, communication_ns, idle_ns;
    uint64_t collective_ns; /* the part of useful time in which NCCL or RCCL ran */
};

/* Some copies together. */
struct vrs_traffic {
    uint64_t copies, bytes, total_ns;
    uint64_t unsized, untimed;      /* copies that the two sums leave out */
    uint64_t rated_bytes, rated_ns; /* of those that have both a size and a time */
};

/* For traffic with `rated_ns`. */
static inline double vrs_bytes_per_second(const struct vrs_traffic *traffic)
{
    return (double)traffic->rated_bytes * 1e9 / (double)traffic->rated_ns;
}

/* The blocks from one site that were at one end of some copies. */
struct vrs_copied_blocks {
    const struct vrs_memory_report *memory;
    const vrs_stack *stack; /* that allocated them */
    struct vrs_traffic traffic;
    uint64_t repeats, round_trips;
};

/* Most bytes first. */
struct vrs_copy_ends {
    struct vrs_copied_blocks *items;
    size_t count;
};

/* One site's copies of one name, direction and kind of host memory. */
struct vrs_transfer {
    const vrs_stack *stack;
    const char *name; /* may be NULL */
    vrs_direction direction;
    vrs_endpoint host_memory; /* never the device's */
    struct vrs_traffic all;
    bool knows_habits; /* the next two: some uploads were tied to a block */
    struct vrs_traffic repeats, round_trips;
    struct vrs_copy_ends sources, destinations;
};

/* What a trace holds only a summary of. */
struct vrs_folded_past {
    bool is_folded;
    uint64_t horizon_ns; /* single events are there from then on */
    uint64_t events, calls, failed_calls, activities, failure_events;
};

struct vrs_process_report {
    const char *path;
    vrs_process_info info;
    bool is_complete;
    uint64_t events, end_ns;
    uint64_t calls, failed_calls;
    struct vrs_folded_past folded;
    bool lost_memory_events;        /* some that were lost may have been allocations or frees */
    uint64_t omitted_range_entries; /* to names beyond the first VRS_MAX_RANGES */
    VRS_LIST(struct vrs_memory_report) memories;
    VRS_LIST(struct vrs_activity_report) activity;
    VRS_LIST(struct vrs_transfer) transfers; /* most bytes first */
    VRS_LIST(const char *) warnings;
};

/* The efficiency of a run or of a range, and what it was computed from. */
struct vrs_rating {
    struct vrs_observed device_offload, parallel, load_balance, communication, orchestration;
    bool knows_time, knows_host, knows_devices; /* for each of the next three lines */
    bool knows_copies;                          /* for communication_ns and max_busy_ns, too */
    uint64_t elapsed_ns;
    uint64_t host_ns, runtime_ns;                                     /* summed over processes */
    uint64_t useful_ns, communication_ns, max_useful_ns, max_busy_ns; /* over devices */
};

struct vrs_range_rating {
    const char *name;
    uint64_t entries;
    struct vrs_rating rating;
    struct vrs_observed overrun; /* the share of the work that it launched which ran after it */
};

struct vrs_efficiency {
    bool is_of_interest; /* calls or device work were traced */
    size_t devices;
    struct vrs_rating run;
    VRS_LIST(struct vrs_range_rating) ranges; /* longest first */
    uint64_t omitted_entries;                 /* to names beyond the first VRS_MAX_RANGES */
};

struct vrs_report {
    VRS_ARRAY(struct vrs_process_report) processes;
    VRS_ARRAY(const char *) warnings; /* about files that could not be read at all */
    struct vrs_efficiency efficiency;
    const struct vrs_job_report *job; /* see job/job.h; NULL if there is nothing to compare */
    struct vrs_arena arena;
};

struct vrs_report_options {
    bool all_frames;               /* fold nothing away */
    struct vrs_progress *progress; /* may be NULL */
    bool rates_efficiency;         /* which takes time, and for long traces a temporary file */
    bool lists_transfers;          /* which takes another pass if copies have addresses */
    bool omits_asides;             /* the warnings that do not bear on the blocks */
    struct vrs_visitor *visitor;   /* see pass/playback.h; may be NULL */
    size_t threads; /* at most; above 1, the visitor must bear being called from several */
};

void vrs_report_deinit(struct vrs_report *report);

/* The order of a report's processes. */
int vrs_compare_processes(const struct vrs_process_report *left,
                          const struct vrs_process_report *right);

const char *vrs_space_name(vrs_space space);
bool vrs_space_named(const char *name, vrs_space *out);  /* `name` may be NULL */
const char *vrs_direction_name(vrs_direction direction); /* NULL when unknown */
const char *vrs_endpoint_name(vrs_endpoint kind);        /* NULL when unknown */
const char *vrs_verdict_name(enum vrs_verdict verdict);
