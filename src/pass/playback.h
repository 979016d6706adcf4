/*
 * Goes through a process's events once more, after its report is done, and tells an observer what
 * the ledger makes of each. The ledger has the report's hindsight, so the two agree to the byte.
 */
#pragma once

#include "analysis/ledger.h"
#include "analysis/sites.h"

/* One analysed process. Good only during a visit. */
struct vrs_findings {
    vrs_trace *trace;
    const struct vrs_process_report *report;
    struct vrs_stack_book *stacks; /* which gave the report its stacks */
    struct vrs_hindsight *hindsight;
    struct vrs_progress *progress; /* may be NULL */
};

/* Is shown each process while its trace is still open, and may play it back many times. */
struct vrs_visitor {
    vrs_status (*visit)(struct vrs_visitor *visitor, const struct vrs_findings *findings);
};

/* Where a playback stands. */
struct vrs_cue {
    const vrs_event *event;
    uint64_t step; /* the event's number, from 1: it orders those that have one time */
    size_t memory; /* this and the next are for blocks and levels: its place in the report */
    struct vrs_level level; /* after the event; for a block's end, after that */
};

enum vrs_role {
    VRS_ROLE_ALLOCATED,
    VRS_ROLE_SEGMENT,
    VRS_ROLE_OPAQUE, /* a segment of a pool that we cannot see into */
    VRS_ROLE_BORROWED,
};

/* The cue's event is its allocation. */
struct vrs_birth {
    uint64_t serial;         /* names the block from here on */
    uint64_t segment_serial; /* of the youngest block that it lies in; 0 if none is known */
    enum vrs_role role;
    bool is_outermost; /* and so counts as reserved */
    bool has_address;  /* its id is one */
};

enum vrs_fate {
    VRS_FATE_FREED,
    VRS_FATE_RECLAIMED, /* by a teardown, or with its segment */
    VRS_FATE_REPLACED,  /* by another block of the same id */
};

/* Any function may be NULL. */
struct vrs_observer {
    void (*block_began)(struct vrs_observer *observer, const struct vrs_cue *cue,
                        const struct vrs_birth *birth);
    /* A segment ends after the blocks that begin inside it. */
    void (*block_ended)(struct vrs_observer *observer, const struct vrs_cue *cue, uint64_t serial,
                        enum vrs_fate fate);
    /* The program has freed a block that had ended with its segment, so it is not outstanding. */
    void (*freed_late)(struct vrs_observer *observer, uint64_t serial);
    /* For VRS_EVENT_MAP and VRS_EVENT_UNMAP. */
    void (*block_mapped)(struct vrs_observer *observer, const struct vrs_cue *cue, uint64_t serial);
    /* After what the event did to blocks. */
    void (*level_changed)(struct vrs_observer *observer, const struct vrs_cue *cue);
    /* For a range's beginning and its end, if it has one. Visits count from 1. */
    void (*range_crossed)(struct vrs_observer *observer, const struct vrs_cue *cue, uint64_t visit);
    /* For failures, samples, calls and all else that the ledger has no use for. */
    void (*other_event)(struct vrs_observer *observer, const struct vrs_cue *cue);
    /* After the last event, for each heap that the report has the memory of. */
    void (*heap_listed)(struct vrs_observer *observer, vrs_id heap, size_t memory);
    vrs_status status;    /* set it to stop the playback, which then returns it */
    bool has_seen_enough; /* or this, to stop it with no error */
};

vrs_status vrs_play_back(const struct vrs_findings *findings, struct vrs_observer *observer);
