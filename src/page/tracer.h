/*
 * Makes one memory's history from two playbacks. The first, the survey, finds the sites, the number
 * of changes and the moments that matter. The second cuts the changes into columns.
 */
#pragma once

#include "page/history.h"

struct vrs_traced_site {
    struct vrs_tally live;
    struct vrs_tally at_moment; /* if `epoch` is the tracer's; else it has not changed since */
    struct vrs_tally in_snapshot;
    uint64_t epoch;
    bool is_touched;
    uint64_t since_ns; /* this and the next are for the survey */
    double byte_ns;
};

/* A zeroed one with the first three fields set is ready for the survey. */
struct vrs_tracer {
    struct vrs_history *history;
    const struct vrs_memory_report *report;
    size_t change_limit;
    bool is_surveyed, out_of_memory;
    struct vrs_map places; /* by stack: its site, plus one */
    VRS_ARRAY(struct vrs_traced_site) sites;
    VRS_ARRAY(size_t) touched; /* the sites that may differ from the last snapshot */
    uint64_t epoch;

    /* The latest change. It is dealt with when the next one shows how long it lasted. */
    uint64_t step, time_ns;
    struct vrs_level level;
    bool is_teardown, moves_blocks;

    uint64_t first_ns;
    struct vrs_level peak;
    bool is_torn_down, has_totals;

    struct vrs_stride stride;
    struct vrs_history_column run;
    uint64_t run_count;
};

void vrs_tracer_deinit(struct vrs_tracer *tracer);

/* For allocated blocks. The first returns the block's site. */
size_t vrs_tracer_add_block(struct vrs_tracer *tracer, const struct vrs_cue *cue,
                            const vrs_stack *stack);
void vrs_tracer_remove_block(struct vrs_tracer *tracer, const struct vrs_cue *cue, size_t site,
                             uint64_t bytes, enum vrs_fate fate);

/* Changes a part of what a stack holds, and returns its site. */
size_t vrs_tracer_move(struct vrs_tracer *tracer, const struct vrs_cue *cue, const vrs_stack *stack,
                       struct vrs_tally from, struct vrs_tally to);

void vrs_tracer_note_level(struct vrs_tracer *tracer, const struct vrs_cue *cue);

void vrs_tracer_end_survey(struct vrs_tracer *tracer, uint64_t end_ns, size_t site_limit,
                           size_t column_limit);
void vrs_tracer_finish(struct vrs_tracer *tracer);
