/*
 * Folds a process's oldest events into a few: the blocks that are live, the ranges that are open,
 * and VRS_EVENT_SUMMARY rows of all that a report has learnt so far. That *folded part*, followed
 * by the later events, reads as the whole trace would. Its size does not grow with the run's
 * length.
 */
#pragma once

#include "trace/follower.h"

struct vrs_fold;

/* `trace` gives the definitions and the process's pid, and must outlive the fold. It may gain
 * definitions between any two calls. Its source of events is never used. */
vrs_status vrs_fold_create(vrs_trace *trace, struct vrs_fold **out);

/* Takes NULL. */
void vrs_fold_destroy(struct vrs_fold *fold);

static inline void vrs_fold_destroy_at(struct vrs_fold **fold)
{
    vrs_fold_destroy(*fold);
}

/* A vrs_event_fn, for the next event in time order as a reader gives it. To resume from a folded
 * part, begin with that part's events. After false (out of memory), only destroy the fold. */
VRS_MUST_CHECK bool vrs_fold_add(void *fold, const vrs_event *event);

/*
 * Gives `write` the folded part of all that was added, and may be called any number of times. The
 * events are ready for one lane: in time order, none later than the last one added, and with a
 * thread event first and wherever the thread changes.
 *
 * A reader must meet all of them before any later event. Lanes have no order among equal times, so
 * fold either all the events of one time or none. False if `write` was, or when out of memory.
 */
VRS_MUST_CHECK bool vrs_fold_write(struct vrs_fold *fold, vrs_event_fn *write, void *context);

/* For a reader that has no ledger. False unless this is the summary's row that counts the calls. */
bool vrs_summary_counts_calls(const vrs_event *event, uint64_t *out_calls);
