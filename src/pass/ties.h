/*
 * Ties each copy to the blocks that were live when it was called.
 *
 * Its record comes later, when those may have been freed and their addresses reused. So what
 * happens to blocks is held back in a window, and merged with the copies in the order of the calls.
 */
#pragma once

#include "pass/locator.h"
#include "pass/playback.h"

enum {
    /* How many allocations, frees and copies may come between a call and its record, at the least
     */
    VRS_TIES_KEPT = 1 << 16
};

enum vrs_end {
    VRS_SOURCE,
    VRS_DESTINATION,
    VRS_ENDS,
};

struct vrs_copy {
    uint64_t number;             /* among all of the process's activities, from 1 */
    uint64_t bytes, duration_ns; /* 0 when unknown */
    uint32_t name, stack;
    vrs_direction direction;
    vrs_endpoint kinds[VRS_ENDS];
    uint64_t addresses[VRS_ENDS];
    const struct vrs_block_facts *blocks[VRS_ENDS]; /* NULL where none is known */
    bool is_followed;   /* an upload whose block is known, as the next two then are */
    bool is_repeat;     /* an upload just like its block's last one */
    bool is_round_trip; /* an upload from where its block was last downloaded to */
    bool came_too_late; /* to be tied */
};

/* A copy as its own record tells of it. */
struct vrs_copy vrs_copy_from(const vrs_activity_event *record);

/* That of its host end, if it is between the host and a device. */
vrs_endpoint vrs_host_memory_of(const struct vrs_copy *copy);

/* For each copy of a pass, so that a later one can tie it. False when out of memory. */
VRS_MUST_CHECK bool vrs_ties_foresee(struct vrs_hindsight *hindsight,
                                     const vrs_activity_event *record);

static inline bool vrs_has_copies_to_tie(const struct vrs_hindsight *hindsight)
{
    return hindsight->copying_stacks.count;
}

/* Plays the process back, and shows every copy to `take`, whose error ends it. */
vrs_status vrs_tie_copies(const struct vrs_findings *findings,
                          vrs_status (*take)(void *context, const struct vrs_copy *copy),
                          void *context);
